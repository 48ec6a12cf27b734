/* A source of queries, whatever it was read from. The main thread opens it and makes a cursor for
 * each pair; from then on only that pair touches the cursor, and never waits on it. */
#pragma once

#include "dnstide/base/clock.h"
#include "dnstide/dns/compose.h"

typedef struct {
    const uint8_t *bytes; /* valid until the cursor's next item */
    uint16_t size;
    /* In a timed workload only: */
    duration_ns_t offset_ns; /* when it is due, from the start of any warm-up; never decreasing */
    uint64_t client_key;     /* equal for the queries of one client */
} workload_item_t;

typedef enum {
    WORKLOAD_ITEM,
    WORKLOAD_WAIT, /* the input has nothing yet; ask again soon */
    WORKLOAD_END
} workload_status_t;

typedef struct workload_cursor workload_cursor_t;
struct workload_cursor {
    workload_status_t (*next)(workload_cursor_t *cursor, workload_item_t *item);
    /* Called once, when any warm-up is over. Passes count from here; before it the input loops. */
    void (*begin_passes)(workload_cursor_t *cursor);
};

/* Item n of the endlessly repeated input, counted from `first_item`, belongs to shard
 * n % shard_count, and there to pair (n / shard_count) % pair_count. A timed workload is divided
 * by client instead, and is read once. */
typedef struct {
    uint32_t shard_index, shard_count, pair_count;
    uint64_t passes; /* 0 for no limit */
    uint64_t first_item;
} workload_split_t;

typedef struct workload workload_t;
struct workload {
    dns_form_t form;
    bool timed;      /* items bring their own times and clients */
    bool repeatable; /* can be started again after a stop */
    uint64_t count;  /* items in one pass; 0 when not known beforehand */
    uint64_t hash;   /* equal for the same queries, however saved; 0 when not known beforehand */
    uint32_t first_clients; /* if timed, set by `start`: about how many appear at the very start */

    /* Fills in `split->pair_count` cursors, which last until `stop`. */
    bool (*start)(workload_t *workload, const workload_split_t *split, workload_cursor_t **cursors,
                  err_t *err);
    /* Call when the pairs have ended. Tells `warnings` what qualifies the run, such as input that
     * was skipped. False if reading failed on the way, which ended the cursors early. */
    bool (*stop)(workload_t *workload, const remarks_t *warnings, err_t *err);
    void (*close)(workload_t *workload);
};

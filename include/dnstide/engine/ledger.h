/* One pair's open intervals, and their hand-over to the reporter. A finished block goes through one
 * ring and comes back clean through another. If the reporter is slow, blocks queue up on the pair's
 * side: nobody waits, and nothing is lost. */
#pragma once

#include "dnstide/base/ring.h"
#include "dnstide/stats/interval.h"

typedef struct ledger_block {
    struct ledger_block *next;
    time_ns_t until_ns; /* monotonic */
    uint64_t pending;   /* queries without an outcome */
    bool last;          /* none follows from this pair */
    interval_t stats;
} ledger_block_t;

/* Each kind of time moves forward at its own pace, so each has its own place in the blocks. */
typedef enum {
    LEDGER_DUE,     /* of queries */
    LEDGER_PRESENT, /* of handshakes and unexpected replies */
    LEDGER_COSTS,   /* of the generator's own use of CPU and buffers */
    LEDGER_CURSORS
} ledger_cursor_t;

typedef struct {
    ring_t *finished, *clean;
    ledger_block_t *oldest; /* NULL once the last has gone */
    ledger_block_t *warmup; /* takes all that comes before the start, and is never reported */
    ledger_block_t *cursors[LEDGER_CURSORS];
    time_ns_t start_ns, end_ns;
    duration_ns_t interval_ns, wall_offset_ns;
    uint64_t blocks, max_blocks;
    bool exhausted; /* a block could not be had; counts go to the newest */
} ledger_t;

/* Without a warm-up, what precedes the start (the first handshakes) is in the first interval. */
bool ledger_init(ledger_t *ledger, duration_ns_t interval, bool has_warmup, uint64_t max_blocks);
void ledger_free(ledger_t *ledger);
void ledger_start(ledger_t *ledger, time_ns_t start, duration_ns_t wall_offset);

/* No interval but the first begins at or after `end`; later times fall into the last. It may only
 * move earlier, and not to before a query's due time or a horizon passed to ledger_hand_over. */
void ledger_end_at(ledger_t *ledger, time_ns_t end);

ledger_block_t *ledger_seek(ledger_t *ledger, ledger_cursor_t cursor, time_ns_t time);

/* The block that holds `time`. A time earlier than the cursor's block gets that block. */
static inline ledger_block_t *ledger_block(ledger_t *ledger, ledger_cursor_t cursor, time_ns_t time)
{
    ledger_block_t *block = ledger->cursors[cursor];
    return time < block->until_ns ? block : ledger_seek(ledger, cursor, time);
}

/* Passes on the blocks that end before `horizon` and have no pending query. The caller promises
 * that sending lasts until `horizon`, and that no later query is due before it. */
void ledger_hand_over(ledger_t *ledger, time_ns_t horizon);

/* Passes on the rest, once nothing is pending. False if the ring is full: call again. */
bool ledger_close(ledger_t *ledger);

/* For the reporter's thread: the next finished block or NULL, and its way back. */
ledger_block_t *ledger_collect(ledger_t *ledger);
void ledger_recycle(ledger_t *ledger, ledger_block_t *block);

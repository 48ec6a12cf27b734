/* What becomes of each query on any transport: answered now, dropped, or held until it is due.
 * Each thread has a responder of its own. The time is an argument, so tests need no clock. */
#pragma once

#include "dnstide/base/random.h"
#include "dnstide/server/answer.h"

#include <stdatomic.h>

/* What all threads must agree on about a stall. All zeros at first. */
typedef struct {
    _Atomic time_ns_t first_query_ns;
    atomic_uint_fast64_t client_count;
    atomic_uchar clients[UINT16_MAX + 1]; /* by port, scrambled with the address */
} stall_state_t;

/* Where an answer goes. */
typedef struct {
    address_t peer;
    struct connection *connection; /* NULL for UDP */
    union {
        struct in6_addr local; /* UDP on a wildcard: the address asked; IPv4 in the first bytes */
        int32_t http_stream;
    };
} recipient_t;

typedef struct held_answer {
    struct held_answer *next;
    time_ns_t due_ns;
    recipient_t to;
    uint16_t size;
    uint8_t bytes[];
} held_answer_t;

typedef struct {
    held_answer_t *first, *last;
} held_queue_t;

typedef struct {
    server_faults_t faults;
    stall_state_t *stall;
    random_t random;
    time_ns_t now_ns; /* the caller sets it to when the queries at hand arrived */
    uint64_t received;
    held_queue_t delayed, stalled; /* apart, so that each is in order of due time */
    size_t held_bytes;
} responder_t;

typedef enum {
    FATE_NO_QUERY,
    FATE_DROPPED,
    FATE_HELD,
    FATE_ANSWER
} fate_t;

/* Counts the query and decides. For FATE_ANSWER, the caller writes and sends `answer`. */
fate_t responder_take(responder_t *responder, const uint8_t *query, size_t size,
                      const recipient_t *to, answer_t *answer);

/* Of the earliest held answer, or TIME_NEVER. */
time_ns_t responder_next_due(const responder_t *responder);

/* The earliest answer that is due by `now`, which the caller frees; or NULL. */
held_answer_t *responder_release(responder_t *responder, time_ns_t now);

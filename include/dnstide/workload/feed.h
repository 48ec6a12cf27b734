/* Hands items from one reader thread to the pairs' cursors, through a bounded queue for each pair.
 * A cursor takes no lock and never waits; the reader waits for room. One feed serves one run. */
#pragma once

#include "dnstide/workload/workload.h"

typedef struct feed feed_t;

/* Runs on the feed's thread and calls feed_put. Once it has returned, each cursor ends after its
 * last item, and sees all that the reader wrote. False if reading failed. */
typedef bool feed_reader_t(feed_t *feed, void *context, err_t *err);

/* Starts the reader. Each queue holds at least `queue_bytes`; an item takes some 24 bytes extra. */
feed_t *feed_start(uint32_t pair_count, size_t queue_bytes, feed_reader_t *reader, void *context,
                   err_t *err);

/* Lasts until feed_finish. Its `begin_passes` does nothing. */
workload_cursor_t *feed_cursor(feed_t *feed, uint32_t pair);

/* For the reader: copies the item, waiting for room. False once feed_finish has been called. */
MUST_CHECK bool feed_put(feed_t *feed, uint32_t pair, const workload_item_t *item);

/* Waits until a queue is full, the reader has returned, a signal came or the monotonic `deadline`
 * has passed, so that a run need not begin with empty queues. */
void feed_wait_primed(feed_t *feed, time_ns_t deadline);

/* Joins the reader, frees the feed and returns the reader's result. The caller first wakes a reader
 * that may be waiting for input, as with input_stop. */
MUST_CHECK bool feed_finish(feed_t *feed, err_t *err);

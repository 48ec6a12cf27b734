/* Carries notices from a pair to the reporter, packed in batches. When the reporter cannot keep up,
 * as with `-v` into a slow pipe, notices are dropped and counted: the pair never waits. */
#pragma once

#include "dnstide/base/ring.h"
#include "dnstide/stats/notice.h"

typedef struct notice_batch notice_batch_t;

typedef struct {
    ring_t *full, *empty;
    notice_batch_t *filling, *spare;
    uint32_t away; /* batches that the reporter has not given back */
    uint64_t dropped;
} notice_queue_t;

bool notice_queue_init(notice_queue_t *queue);
void notice_queue_free(notice_queue_t *queue);

/* For the pair's thread. Without `force`, a batch goes only to a reporter that is idle. */
void notice_queue_add(notice_queue_t *queue, const notice_t *notice);
void notice_queue_flush(notice_queue_t *queue, bool force);

/* For the reporter's thread. All zeros at first. */
typedef struct {
    notice_batch_t *batch;
    size_t offset;
} notice_reader_t;

/* Up to `max` of the oldest notices. Read until it returns 0 before freeing the queue. */
size_t notice_queue_read(notice_queue_t *queue, notice_reader_t *reader, notice_t *out, size_t max);

#include "dnstide/engine/notices.h"

#include <stdlib.h>
#include <string.h>

#define BATCH_BYTES 65536
#define MAX_BATCHES 128
#define FIXED_BYTES offsetof(notice_t, name)

struct notice_batch {
    notice_batch_t *next;
    size_t size;
    char bytes[BATCH_BYTES];
};

bool notice_queue_init(notice_queue_t *queue)
{
    *queue = (notice_queue_t){.full = ring_new(MAX_BATCHES), .empty = ring_new(MAX_BATCHES)};
    return queue->full && queue->empty;
}

static void take_back(notice_queue_t *queue, ring_t *ring)
{
    for (notice_batch_t *batch = NULL; ring && (batch = ring_pop(ring));) {
        batch->next = queue->spare;
        queue->spare = batch;
        queue->away--;
    }
}

void notice_queue_free(notice_queue_t *queue)
{
    take_back(queue, queue->full);
    take_back(queue, queue->empty);
    while (queue->spare) {
        notice_batch_t *batch = queue->spare;
        queue->spare = batch->next;
        free(batch);
    }
    free(queue->filling);
    ring_free(queue->full);
    ring_free(queue->empty);
}

void notice_queue_flush(notice_queue_t *queue, bool force)
{
    if (!queue->filling) {
        return;
    }
    take_back(queue, queue->empty);
    if (force || queue->away == 0) {
        ring_push(queue->full, queue->filling); /* it holds all the batches that there can be */
        queue->filling = NULL;
        queue->away++;
    }
}

static notice_batch_t *fresh_batch(notice_queue_t *queue)
{
    take_back(queue, queue->empty);
    notice_batch_t *batch = queue->spare;
    if (batch) {
        queue->spare = batch->next;
    } else if (queue->away < MAX_BATCHES) {
        batch = malloc(sizeof *batch);
    }
    if (batch) {
        batch->size = 0;
    }
    return batch;
}

void notice_queue_add(notice_queue_t *queue, const notice_t *notice)
{
    size_t size = FIXED_BYTES + strlen(notice->name) + 1;
    if (queue->filling && queue->filling->size + size > BATCH_BYTES) {
        notice_queue_flush(queue, true);
    }
    if (!queue->filling && !(queue->filling = fresh_batch(queue))) {
        queue->dropped++;
        return;
    }
    memcpy(queue->filling->bytes + queue->filling->size, notice, size);
    queue->filling->size += size;
}

size_t notice_queue_read(notice_queue_t *queue, notice_reader_t *reader, notice_t *out, size_t max)
{
    size_t count = 0;
    while (count < max && (reader->batch || (reader->batch = ring_pop(queue->full)))) {
        const char *packed = reader->batch->bytes + reader->offset;
        size_t size = FIXED_BYTES + strlen(packed + FIXED_BYTES) + 1;
        memcpy(&out[count++], packed, size);
        reader->offset += size;
        if (reader->offset == reader->batch->size) {
            ring_push(queue->empty, reader->batch);
            *reader = (notice_reader_t){0};
        }
    }
    return count;
}

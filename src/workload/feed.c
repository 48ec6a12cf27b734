#include "dnstide/workload/feed.h"

#include "dnstide/base/interrupt.h"
#include "dnstide/base/macros.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define FULL_QUEUE_PAUSE_NS NS_PER_MS

/* In a queue, each item's bytes follow one of these. */
typedef struct {
    duration_ns_t offset_ns;
    uint64_t client_key;
    uint16_t size;
} entry_t;

/* An entry that starts near the end of a ring runs on past it, so that none is split. */
#define ENTRY_MAX_BYTES (sizeof(entry_t) + UINT16_MAX)

/* Positions count bytes and never wrap. Each side keeps what it last saw of the other's, and looks
 * again only when that is used up. */
typedef struct {
    workload_cursor_t cursor;
    feed_t *feed;
    uint8_t *ring;
    size_t mask;

    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t released;
    uint64_t taken, seen_written;

    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t written;
    uint64_t seen_released;
} queue_t;

struct feed {
    feed_reader_t *reader;
    void *context;
    pthread_t thread;
    atomic_bool primed, finishing, ended;
    bool succeeded;
    err_t failure;
    uint32_t queue_count;
    queue_t queues[];
};

static workload_status_t queue_next(workload_cursor_t *cursor, workload_item_t *item)
{
    queue_t *queue = (queue_t *)cursor;
    /* Only now is the previous item out of use. */
    atomic_store_explicit(&queue->released, queue->taken, memory_order_release);
    if (queue->taken == queue->seen_written) {
        /* In this order, or the reader's last item could slip in between the two. */
        bool ended = atomic_load_explicit(&queue->feed->ended, memory_order_acquire);
        queue->seen_written = atomic_load_explicit(&queue->written, memory_order_acquire);
        if (queue->taken == queue->seen_written) {
            return ended ? WORKLOAD_END : WORKLOAD_WAIT;
        }
    }
    const uint8_t *at = queue->ring + (queue->taken & queue->mask);
    entry_t entry;
    memcpy(&entry, at, sizeof entry);
    *item = (workload_item_t){.bytes = at + sizeof entry,
                              .size = entry.size,
                              .offset_ns = entry.offset_ns,
                              .client_key = entry.client_key};
    queue->taken += sizeof entry + entry.size;
    return WORKLOAD_ITEM;
}

static void queue_begin_passes(workload_cursor_t *cursor)
{
    (void)cursor;
}

bool feed_put(feed_t *feed, uint32_t pair, const workload_item_t *item)
{
    queue_t *queue = &feed->queues[pair];
    uint64_t start = atomic_load_explicit(&queue->written, memory_order_relaxed);
    uint64_t end = start + sizeof(entry_t) + item->size;
    for (bool looked = false; end - queue->seen_released > queue->mask; looked = true) {
        if (feed->finishing) {
            return false;
        }
        if (looked) {
            feed->primed = true;
            clock_sleep_until(clock_now_ns() + FULL_QUEUE_PAUSE_NS);
        }
        queue->seen_released = atomic_load_explicit(&queue->released, memory_order_acquire);
    }
    entry_t entry = {
        .offset_ns = item->offset_ns, .client_key = item->client_key, .size = item->size};
    uint8_t *at = queue->ring + (start & queue->mask);
    memcpy(at, &entry, sizeof entry);
    if (item->size > 0) {
        memcpy(at + sizeof entry, item->bytes, item->size);
    }
    atomic_store_explicit(&queue->written, end, memory_order_release);
    return !feed->finishing;
}

static void *run_reader(void *argument)
{
    feed_t *feed = argument;
    feed->succeeded = feed->reader(feed, feed->context, &feed->failure);
    feed->ended = true;
    return NULL;
}

static void feed_free(feed_t *feed)
{
    for (uint32_t i = 0; feed && i < feed->queue_count; i++) {
        free(feed->queues[i].ring);
    }
    free(feed);
}

static feed_t *feed_new(uint32_t pair_count, size_t queue_bytes)
{
    size_t ring_bytes = 1;
    while (ring_bytes < MAX(queue_bytes, 2 * ENTRY_MAX_BYTES)) {
        ring_bytes *= 2;
    }
    size_t size = sizeof(feed_t) + pair_count * sizeof(queue_t);
    feed_t *feed = aligned_alloc(CACHE_LINE_BYTES, size);
    if (!feed) {
        return NULL;
    }
    memset(feed, 0, size);
    feed->queue_count = pair_count;
    for (uint32_t i = 0; i < pair_count; i++) {
        queue_t *queue = &feed->queues[i];
        queue->cursor = (workload_cursor_t){queue_next, queue_begin_passes};
        queue->feed = feed;
        queue->mask = ring_bytes - 1;
        queue->ring = malloc(ring_bytes + ENTRY_MAX_BYTES);
        if (!queue->ring) {
            feed_free(feed);
            return NULL;
        }
    }
    return feed;
}

feed_t *feed_start(uint32_t pair_count, size_t queue_bytes, feed_reader_t *reader, void *context,
                   err_t *err)
{
    feed_t *feed = feed_new(pair_count, queue_bytes);
    if (!feed) {
        (void)err_memory(err);
        return NULL;
    }
    feed->reader = reader;
    feed->context = context;
    int failure = pthread_create(&feed->thread, NULL, run_reader, feed);
    if (failure != 0) {
        err_format(err, failure, "cannot start a thread to read the input");
        feed_free(feed);
        return NULL;
    }
    return feed;
}

workload_cursor_t *feed_cursor(feed_t *feed, uint32_t pair)
{
    return &feed->queues[pair].cursor;
}

void feed_wait_primed(feed_t *feed, time_ns_t deadline)
{
    while (!feed->primed && !feed->ended && clock_now_ns() < deadline &&
           interrupt_sleep_until(clock_now_ns() + FULL_QUEUE_PAUSE_NS)) {
    }
}

bool feed_finish(feed_t *feed, err_t *err)
{
    feed->finishing = true;
    pthread_join(feed->thread, NULL);
    bool succeeded = feed->succeeded;
    if (!succeeded) {
        *err = feed->failure;
    }
    feed_free(feed);
    return succeeded;
}

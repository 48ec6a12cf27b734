#include "dnstide/base/ring.h"

#include "dnstide/base/macros.h"

#include <ck_ring.h>
#include <stdlib.h>

/* Concurrency Kit orders memory with inline assembly, which ThreadSanitizer cannot see. Under it,
 * the ring's own accesses are hidden and the hand-over is declared instead. */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER
#endif
#endif

#if defined(__SANITIZE_THREAD__) || defined(UNDER_THREAD_SANITIZER)
#include <sanitizer/tsan_interface.h>
void AnnotateBenignRaceSized(const char *file, int line, const volatile void *address, size_t size,
                             const char *description);
#define HIDE_ACCESSES(address, size) AnnotateBenignRaceSized(__FILE__, __LINE__, address, size, "")
#define DECLARE_RELEASE(ring) __tsan_release(ring)
#define DECLARE_ACQUIRE(ring) __tsan_acquire(ring)
#else
#define HIDE_ACCESSES(address, size) ((void)0)
#define DECLARE_RELEASE(ring) ((void)0)
#define DECLARE_ACQUIRE(ring) ((void)0)
#endif

struct ring {
    ck_ring_t indexes;
    _Alignas(CACHE_LINE_BYTES) ck_ring_buffer_t items[];
};

ring_t *ring_new(uint32_t capacity)
{
    uint32_t slots = CACHE_LINE_BYTES / sizeof(ck_ring_buffer_t);
    while (slots <= capacity) { /* one slot always stays empty */
        slots *= 2;
    }
    size_t size = sizeof(ring_t) + slots * sizeof(ck_ring_buffer_t);
    ring_t *ring = aligned_alloc(CACHE_LINE_BYTES, size);
    if (ring) {
        ck_ring_init(&ring->indexes, slots);
        HIDE_ACCESSES(ring, size);
    }
    return ring;
}

void ring_free(ring_t *ring)
{
    free(ring);
}

bool ring_push(ring_t *ring, void *item)
{
    DECLARE_RELEASE(ring);
    return ck_ring_enqueue_spsc(&ring->indexes, ring->items, item);
}

void *ring_pop(ring_t *ring)
{
    void *item = NULL;
    if (!ck_ring_dequeue_spsc(&ring->indexes, ring->items, &item)) {
        return NULL;
    }
    DECLARE_ACQUIRE(ring);
    return item;
}

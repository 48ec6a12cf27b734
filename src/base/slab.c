#include "dnstide/base/slab.h"

#include "dnstide/base/macros.h"

#include <stdlib.h>

#define CHUNK_BYTES ((size_t)256 * 1024)

void *slab_carve(slab_t *slab, uint8_t size_class)
{
    size_t size = (size_t)1 << (size_class + SLAB_SMALLEST_BITS);
    if (slab->fresh_size < size) {
        slab_link_t *chunk = aligned_alloc(CACHE_LINE_BYTES, CACHE_LINE_BYTES + CHUNK_BYTES);
        if (!chunk) {
            return NULL;
        }
        chunk->next = slab->chunks;
        slab->chunks = chunk;
        slab->fresh = (uint8_t *)chunk + CACHE_LINE_BYTES;
        slab->fresh_size = CHUNK_BYTES;
    }
    void *block = slab->fresh;
    slab->fresh += size;
    slab->fresh_size -= size;
    return block;
}

void slab_free(slab_t *slab)
{
    while (slab->chunks) {
        slab_link_t *chunk = slab->chunks;
        slab->chunks = chunk->next;
        free(chunk);
    }
    *slab = (slab_t){0};
}

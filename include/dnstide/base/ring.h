/* A bounded queue of pointers from one producer thread to one consumer thread. Neither waits, and
 * the consumer sees all that the producer wrote before the push. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct ring ring_t;

/* Holds at least `capacity` pointers. NULL when out of memory. */
ring_t *ring_new(uint32_t capacity);
void ring_free(ring_t *ring);

/* False when full. `item` is not NULL. */
bool ring_push(ring_t *ring, void *item);

/* NULL when empty. */
void *ring_pop(ring_t *ring);

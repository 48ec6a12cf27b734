/* Seeded random numbers (SplitMix64) and hashes: the same on every host, and not for secrets. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} random_t;

/* A bijection that spreads every input bit over the output. */
static inline uint64_t random_mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

static inline uint64_t random_next(random_t *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    return random_mix(random->state);
}

/* Generators with one seed and different `stream` numbers are independent. */
random_t random_seeded(uint64_t seed, uint64_t stream);

/* From 0 to `bound` - 1. */
uint64_t random_below(random_t *random, uint64_t bound);

/* From 0 up to, but not including, 1. */
double random_unit(random_t *random);

uint64_t random_hash(uint64_t seed, const void *bytes, size_t size);

/* A fresh value from the kernel, below 2^53 so that every JSON reader keeps it exactly. */
uint64_t random_fresh_seed(void);

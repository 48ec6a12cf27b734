#include "dnstide/base/random.h"

#include "dnstide/base/clock.h"

#include <endian.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

random_t random_seeded(uint64_t seed, uint64_t stream)
{
    return (random_t){.state = random_mix(random_mix(seed + 1) + stream)};
}

uint64_t random_below(random_t *random, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)random_next(random) * bound) >> 64);
}

double random_unit(random_t *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

uint64_t random_hash(uint64_t seed, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = random_mix(seed + 1) + size;
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = random_mix(hash ^ le64toh(word));
    }
    for (word = 0; size > 0; size--) {
        word = word << 8 | at[size - 1];
    }
    return random_mix(hash ^ word);
}

uint64_t random_fresh_seed(void)
{
    uint64_t seed = 0;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed) {
        seed = random_mix((uint64_t)clock_wall_ns() ^ (uint64_t)getpid() << 40);
    }
    return seed >> 11;
}

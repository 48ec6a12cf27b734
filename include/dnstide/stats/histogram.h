/* Durations in log-linear buckets, 64 to each power of two, with exact extremes and moments. One
 * thread writes a histogram; it changes hands only through a ring. All zeros is an empty one. */
#pragma once

#include "dnstide/base/clock.h"

#include <stdbool.h>

#define HISTOGRAM_PRECISION_BITS 6
#define HISTOGRAM_VALUE_BITS 43 /* 2.4 hours */
#define HISTOGRAM_BUCKETS                                                                          \
    ((HISTOGRAM_VALUE_BITS - HISTOGRAM_PRECISION_BITS + 1) << HISTOGRAM_PRECISION_BITS)

/* Squared nanoseconds overflow 64 bits. */
typedef unsigned __int128 moment_t;

/* Only the buckets from that of `min_ns` to that of `max_ns` are ever touched, so the rest of a
 * fresh allocation costs neither time nor resident memory. */
typedef struct {
    uint64_t count;
    duration_ns_t min_ns, max_ns;
    moment_t sum, sum_of_squares;
    uint64_t buckets[HISTOGRAM_BUCKETS];
} histogram_t;

typedef struct {
    duration_ns_t low_ns, high_ns; /* inclusive */
    uint64_t count;
} histogram_bucket_t;

/* Adds one sample, which is not negative. Values past the last bucket are counted in it. */
void histogram_record(histogram_t *h, duration_ns_t value);

/* Adds `count` equal samples. */
void histogram_record_many(histogram_t *h, duration_ns_t value, uint64_t count);

void histogram_add(histogram_t *into, const histogram_t *from);
void histogram_clear(histogram_t *h);

/* The bucket that would count `value`; its `count` is 0. */
histogram_bucket_t histogram_bucket_of(duration_ns_t value);

/* Walks the non-empty buckets upwards. `position` starts at 0. */
bool histogram_next(const histogram_t *h, uint32_t *position, histogram_bucket_t *bucket);

/* The `rank`-th smallest sample, from 1 to `count`, within 1%; the first and last are exact. */
duration_ns_t histogram_at_rank(const histogram_t *h, uint64_t rank);

/* The nearest rank of `share` (0 to 1) among `count` samples: at least 1. */
uint64_t histogram_rank_of(double share, uint64_t count);

/* The value at or below which `share` of the samples lie, within 1%. 0 when empty. */
duration_ns_t histogram_quantile(const histogram_t *h, double share);

/* Exact but for rounding to a nanosecond. The deviation is the sample's (n - 1), as in dnsperf. */
duration_ns_t histogram_mean(const histogram_t *h);
duration_ns_t histogram_stddev(const histogram_t *h);

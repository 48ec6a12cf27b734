#include "dnstide/stats/histogram.h"

#include "dnstide/base/macros.h"

#include <math.h>
#include <string.h>

#define BUCKETS_PER_OCTAVE (1U << HISTOGRAM_PRECISION_BITS)
#define LARGEST_VALUE ((INT64_C(1) << HISTOGRAM_VALUE_BITS) - 1)

/* Values below two octaves' worth of buckets get one bucket each. */
static uint32_t index_of(duration_ns_t value)
{
    uint64_t bits = (uint64_t)MIN(value, LARGEST_VALUE);
    uint32_t shift =
        (uint32_t)(63 - HISTOGRAM_PRECISION_BITS - __builtin_clzll(bits | BUCKETS_PER_OCTAVE));
    return (shift << HISTOGRAM_PRECISION_BITS) + (uint32_t)(bits >> shift);
}

static histogram_bucket_t bucket_at(uint32_t index)
{
    uint32_t shift = MAX(index >> HISTOGRAM_PRECISION_BITS, 1) - 1;
    duration_ns_t low = (duration_ns_t)(index - (shift << HISTOGRAM_PRECISION_BITS)) << shift;
    return (histogram_bucket_t){.low_ns = low, .high_ns = low + (INT64_C(1) << shift) - 1};
}

static void widen(histogram_t *h, duration_ns_t min, duration_ns_t max)
{
    h->min_ns = h->count == 0 ? min : MIN(h->min_ns, min);
    h->max_ns = MAX(h->max_ns, max);
}

void histogram_record(histogram_t *h, duration_ns_t value)
{
    widen(h, value, value);
    h->count++;
    h->sum += (uint64_t)value;
    h->sum_of_squares += (moment_t)(uint64_t)value * (uint64_t)value;
    h->buckets[index_of(value)]++;
}

void histogram_record_many(histogram_t *h, duration_ns_t value, uint64_t count)
{
    if (count == 0) {
        return;
    }
    widen(h, value, value);
    h->count += count;
    h->sum += (moment_t)(uint64_t)value * count;
    h->sum_of_squares += (moment_t)(uint64_t)value * (uint64_t)value * count;
    h->buckets[index_of(value)] += count;
}

void histogram_add(histogram_t *into, const histogram_t *from)
{
    if (from->count == 0) {
        return;
    }
    widen(into, from->min_ns, from->max_ns);
    into->count += from->count;
    into->sum += from->sum;
    into->sum_of_squares += from->sum_of_squares;
    for (uint32_t i = index_of(from->min_ns), last = index_of(from->max_ns); i <= last; i++) {
        into->buckets[i] += from->buckets[i];
    }
}

void histogram_clear(histogram_t *h)
{
    if (h->count == 0) {
        return;
    }
    uint32_t first = index_of(h->min_ns);
    memset(&h->buckets[first], 0, (index_of(h->max_ns) - first + 1) * sizeof h->buckets[0]);
    h->count = 0;
    h->min_ns = h->max_ns = 0;
    h->sum = h->sum_of_squares = 0;
}

histogram_bucket_t histogram_bucket_of(duration_ns_t value)
{
    return bucket_at(index_of(value));
}

bool histogram_next(const histogram_t *h, uint32_t *position, histogram_bucket_t *bucket)
{
    uint32_t last = index_of(h->max_ns);
    for (uint32_t i = MAX(*position, index_of(h->min_ns)); h->count > 0 && i <= last; i++) {
        if (h->buckets[i] > 0) {
            *bucket = bucket_at(i);
            bucket->count = h->buckets[i];
            *position = i + 1;
            return true;
        }
    }
    return false;
}

duration_ns_t histogram_at_rank(const histogram_t *h, uint64_t rank)
{
    if (rank <= 1) {
        return h->min_ns;
    }
    uint64_t seen = 0;
    histogram_bucket_t bucket;
    for (uint32_t position = 0; rank < h->count && histogram_next(h, &position, &bucket);) {
        seen += bucket.count;
        if (seen >= rank) {
            /* A bucket is up to 1/64 wide, so only its middle is within 1% of all that it holds. */
            return (MAX(bucket.low_ns, h->min_ns) + MIN(bucket.high_ns, h->max_ns)) / 2;
        }
    }
    return h->max_ns;
}

uint64_t histogram_rank_of(double share, uint64_t count)
{
    /* 0.999 has no exact binary form: without the allowance, 999 of 1000 could round up to 1000. */
    double rank = ceil(share * (double)count * (1 - 1e-14));
    return rank >= (double)count ? MAX(count, 1) : MAX((uint64_t)rank, 1);
}

duration_ns_t histogram_quantile(const histogram_t *h, double share)
{
    return histogram_at_rank(h, histogram_rank_of(share, h->count));
}

duration_ns_t histogram_mean(const histogram_t *h)
{
    return h->count == 0 ? 0 : (duration_ns_t)((h->sum + h->count / 2) / h->count);
}

duration_ns_t histogram_stddev(const histogram_t *h)
{
    if (h->count < 2) {
        return 0;
    }
    /* Centred on the mean's whole part in integers, so that nothing cancels in floating point. */
    moment_t whole = h->sum / h->count;
    moment_t rest = h->sum % h->count;
    moment_t centre = whole * (h->sum + rest);
    if (h->sum_of_squares <= centre) {
        return 0;
    }
    double squares =
        (double)(h->sum_of_squares - centre) - (double)rest * (double)rest / (double)h->count;
    return llround(sqrt(MAX(squares, 0) / (double)(h->count - 1)));
}

#include "dnstide/output/bins.h"

#include "dnstide/base/macros.h"

#include <string.h>

bool bins_next_value(const histogram_t *h, uint32_t *position, duration_ns_t *value,
                     uint64_t *count)
{
    histogram_bucket_t bucket;
    if (!histogram_next(h, position, &bucket)) {
        return false;
    }
    *value = (MAX(bucket.low_ns, h->min_ns) + MIN(bucket.high_ns, h->max_ns)) / 2;
    *count = bucket.count;
    return true;
}

void bins_fill(const histogram_t *h, const duration_ns_t *edges, size_t edge_count,
               uint64_t *counts)
{
    memset(counts, 0, (edge_count + 1) * sizeof counts[0]);
    size_t bin = 0;
    duration_ns_t value;
    uint64_t count;
    for (uint32_t position = 0; bins_next_value(h, &position, &value, &count);) {
        while (bin < edge_count && value > edges[bin]) {
            bin++;
        }
        counts[bin] += count;
    }
}

static duration_ns_t round_edge(int per_decade, int index)
{
    static const int tenths[][6] = {
        [1] = {10}, [2] = {10, 30}, [3] = {10, 20, 50}, [6] = {10, 15, 20, 30, 50, 70}};
    duration_ns_t edge = tenths[per_decade][index % per_decade];
    for (int decade = index / per_decade; decade > 0; decade--) {
        edge *= 10;
    }
    return edge;
}

size_t bins_round_edges(int per_decade, duration_ns_t low, duration_ns_t high, duration_ns_t *edges,
                        size_t capacity)
{
    high = MIN(high, NS_PER_S * NS_PER_S);
    int index = 0;
    while (round_edge(per_decade, index + 1) < MIN(low, high)) {
        index++;
    }
    for (size_t count = 0;; index++) {
        duration_ns_t edge = round_edge(per_decade, index);
        if (count < capacity) {
            edges[count] = edge;
        }
        if (++count > 1 && edge >= high) {
            return count;
        }
    }
}

/* A histogram regrouped into coarser bins with edges of the caller's choice. */
#pragma once

#include "dnstide/stats/histogram.h"

#include <stddef.h>

/* Walks the non-empty buckets upwards, as histogram_next does. `value` stands for all the samples
 * of a bucket: it is within 1% of each, and never outside the exact extremes. */
bool bins_next_value(const histogram_t *h, uint32_t *position, duration_ns_t *value,
                     uint64_t *count);

/* Sets `edge_count` + 1 counts. The edges ascend; bin i takes what is above edge i - 1 and at most
 * edge i, and the last bin what is above them all. */
void bins_fill(const histogram_t *h, const duration_ns_t *edges, size_t edge_count,
               uint64_t *counts);

/* Round values on a log scale, `per_decade` (1, 2, 3 or 6) to each power of ten, from the last one
 * below `low` (but at least 10 ns) to the first one not below `high`. Returns how many there are,
 * and stores the first `capacity`. */
size_t bins_round_edges(int per_decade, duration_ns_t low, duration_ns_t high, duration_ns_t *edges,
                        size_t capacity);

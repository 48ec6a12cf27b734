#include "dnstide/base/macros.h"
#include "dnstide/base/random.h"
#include "dnstide/stats/interval.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define SAMPLES 20000

static int ascending(const void *a, const void *b)
{
    duration_ns_t x = *(const duration_ns_t *)a;
    duration_ns_t y = *(const duration_ns_t *)b;
    return (x > y) - (x < y);
}

/* Even over eleven decades; a narrow band far from zero; or fast with a rare stall. */
static duration_ns_t draw(random_t *random, uint64_t shape)
{
    double u = random_unit(random);
    return (duration_ns_t)(shape == 0   ? pow(10, 11 * u)
                           : shape == 1 ? 4e9 + 100 * u
                           : u < 0.99   ? 20000 + 5000 * u
                                        : 5e8 * u);
}

static void check_against_sorted(const histogram_t *h, const duration_ns_t *sorted)
{
    long double sum = 0;
    long double squares = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        sum += sorted[i];
    }
    for (size_t i = 0; i < SAMPLES; i++) {
        squares += (sorted[i] - sum / SAMPLES) * (sorted[i] - sum / SAMPLES);
    }
    assert_int_equal(h->min_ns, sorted[0]);
    assert_int_equal(h->max_ns, sorted[SAMPLES - 1]);
    assert_true(fabsl(histogram_mean(h) - sum / SAMPLES) <= 0.501);
    assert_true(fabsl(histogram_stddev(h) - sqrtl(squares / (SAMPLES - 1))) <= 0.501);
    for (size_t step = 1; step <= 10000; step++) {
        duration_ns_t truth = sorted[step * SAMPLES / 10000 - 1];
        assert_true(llabs(histogram_quantile(h, (double)step / 10000) - truth) * 100 <= truth);
    }
}

static void figures_agree_with_the_sorted_samples(void **state)
{
    (void)state;
    static duration_ns_t samples[SAMPLES];
    static histogram_t whole;
    static histogram_t part;
    for (uint64_t seed = 0; seed < 9; seed++) {
        random_t random = random_seeded(seed, 0);
        histogram_clear(&whole);
        for (size_t i = 0; i < SAMPLES; i++) {
            samples[i] = draw(&random, seed % 3);
            histogram_record(&part, samples[i]);
            if (i % 1000 == 999) {
                histogram_add(&whole, &part);
                histogram_clear(&part);
            }
        }
        qsort(samples, SAMPLES, sizeof samples[0], ascending);
        check_against_sorted(&whole, samples);
    }
}

static void buckets_tile_the_range(void **state)
{
    (void)state;
    duration_ns_t value = 0;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        histogram_bucket_t bucket = histogram_bucket_of(value);
        assert_int_equal(bucket.low_ns, value);
        assert_int_equal(histogram_bucket_of(bucket.high_ns).low_ns, value);
        value = bucket.high_ns + 1;
    }
    assert_int_equal(value, INT64_C(1) << HISTOGRAM_VALUE_BITS);
    assert_int_equal(histogram_bucket_of(TIME_NEVER).high_ns, value - 1);
}

static void the_lost_are_slower_than_any_answer(void **state)
{
    (void)state;
    interval_t *stats = interval_new();
    assert_int_equal(interval_percentile(stats, 0.5, NS_PER_S).kind, PERCENTILE_NONE);
    histogram_record_many(&stats->latency, 1000, 999);
    stats->count = (counters_t){.responses = 999, .failed = 1, .interrupted = 500};
    assert_int_equal(interval_percentile(stats, 0.999, NS_PER_S).latency_ns, 1000);
    percentile_t tail = interval_percentile(stats, 0.9991, NS_PER_S);
    assert_int_equal(tail.kind, PERCENTILE_LOST);
    assert_int_equal(tail.latency_ns, NS_PER_S);
    free(stats);
}

static void adding_keeps_the_slowest_and_the_latest_level(void **state)
{
    (void)state;
    interval_t *total = interval_new();
    interval_t *part = interval_new();
    const struct {
        time_ns_t since;
        uint64_t active, expected;
    } parts[] = {{100, 3, 3}, {100, 4, 7}, {200, 2, 2}};
    for (uint32_t i = 0; i < COUNT_OF(parts); i++) {
        interval_clear(part);
        part->since_ns = parts[i].since;
        part->until_ns = parts[i].since + 100;
        part->active_connections = parts[i].active;
        for (duration_ns_t latency = i; latency < 30; latency += 3) {
            interval_note_slow(part, &(slow_answer_t){.latency_ns = latency, .client = i});
        }
        interval_add(total, part);
        assert_int_equal(total->active_connections, parts[i].expected);
    }
    assert_int_equal(total->slowest_count, 5);
    for (uint32_t i = 0; i < 5; i++) {
        assert_int_equal(total->slowest[i].latency_ns, 29 - i);
        assert_int_equal(total->slowest[i].client, (29 - i) % 3);
    }
    free(total);
    free(part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_agree_with_the_sorted_samples),
        cmocka_unit_test(buckets_tile_the_range),
        cmocka_unit_test(the_lost_are_slower_than_any_answer),
        cmocka_unit_test(adding_keeps_the_slowest_and_the_latest_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "dnstide/results/decode.h"

#include "dnstide/base/macros.h"

#include <math.h>
#include <string.h>

#define ABSENT (-1)
#define MAX_MOMENT_DIGITS 38

typedef struct {
    duration_ns_t avg, min, max, stddev;
} figures_t;

static const field_t figure_fields[] = {
    {"avg", FIELD_LATENCY, offsetof(figures_t, avg), false},
    {"min", FIELD_LATENCY, offsetof(figures_t, min), false},
    {"max", FIELD_LATENCY, offsetof(figures_t, max), false},
    {"stddev", FIELD_LATENCY, offsetof(figures_t, stddev), false},
    {0},
};

static bool add_bucket(const json_t *bucket, const figures_t *figures, histogram_t *h, err_t *err)
{
    int64_t low = 0;
    int64_t high = 0;
    int64_t count = 0;
    if (json_array_size(bucket) != 3) {
        return err_set(err, "a bucket is not [low, high, count]");
    }
    if (!fields_whole(json_array_get(bucket, 0), "low", FIELD_MAX_LATENCY, &low, err) ||
        !fields_whole(json_array_get(bucket, 1), "high", INT64_MAX, &high, err) ||
        !fields_whole(json_array_get(bucket, 2), "count", FIELD_MAX_COUNT - (int64_t)h->count,
                      &count, err)) {
        return err_set(err, "a bucket's %s", err->text);
    }
    duration_ns_t from = MAX(low, figures->min);
    duration_ns_t to = MIN(high, figures->max == ABSENT ? FIELD_MAX_LATENCY : figures->max);
    if (count == 0) {
        return true;
    }
    if (from > to) {
        return err_set(err, "the bucket from %jd to %jd %s", (intmax_t)low, (intmax_t)high,
                       low > high ? "ends before it begins" : "lies outside 'min' to 'max'");
    }
    histogram_record_many(h, (from + to) / 2, (uint64_t)count);
    return true;
}

static bool parse_moment(const json_t *value, moment_t *moment)
{
    const char *digits = json_string_value(value);
    size_t length = json_string_length(value);
    if (length == 0 || length > MAX_MOMENT_DIGITS || strspn(digits, "0123456789") != length) {
        return false;
    }
    for (*moment = 0; *digits; digits++) {
        *moment = *moment * 10 + (unsigned)(*digits - '0');
    }
    return true;
}

/* The exact moments stand only while they agree with the rounded ones: a script that edits `avg`
 * may not know of them. */
static void restore_moments(const json_t *object, figures_t figures, histogram_t *h)
{
    figures.avg = figures.avg == ABSENT ? histogram_mean(h) : figures.avg;
    figures.stddev = figures.stddev == ABSENT ? histogram_stddev(h) : figures.stddev;
    moment_t largest = (uint64_t)h->max_ns;
    if (parse_moment(json_object_get(object, "sum"), &h->sum) &&
        parse_moment(json_object_get(object, "sum_of_squares"), &h->sum_of_squares) &&
        h->sum <= largest * h->count && h->sum_of_squares <= largest * h->sum &&
        histogram_mean(h) == figures.avg && histogram_stddev(h) == figures.stddev) {
        return;
    }
    moment_t mean = (uint64_t)figures.avg;
    moment_t deviation = (uint64_t)figures.stddev;
    h->sum = mean * h->count;
    h->sum_of_squares = mean * h->sum + deviation * deviation * (h->count - 1);
}

static bool decode_object(const json_t *object, histogram_t *h, err_t *err)
{
    figures_t figures = {ABSENT, ABSENT, ABSENT, ABSENT};
    json_t *buckets = NULL;
    if (!fields_decode(figure_fields, object, &figures, err) ||
        !fields_member(object, "buckets", JSON_ARRAY, &buckets, err)) {
        return false;
    }
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        if (!add_bucket(json_array_get(buckets, i), &figures, h, err)) {
            return false;
        }
    }
    if (h->count == 0) {
        return true;
    }
    if (figures.avg != ABSENT) {
        h->min_ns = MIN(h->min_ns, figures.avg);
        h->max_ns = MAX(h->max_ns, figures.avg);
    }
    if (h->min_ns < figures.min || (figures.max != ABSENT && h->max_ns > figures.max)) {
        return err_set(err, "'avg' lies outside 'min' to 'max'");
    }
    h->min_ns = figures.min == ABSENT ? h->min_ns : figures.min;
    h->max_ns = MAX(h->max_ns, figures.max);
    if (figures.stddev > h->max_ns) {
        return err_set(err, "'stddev' is above 'max'");
    }
    if (pow((double)h->max_ns, 2) * (double)h->count > 0x1p120) {
        return err_set(err, "too many samples to add up");
    }
    restore_moments(object, figures, h);
    return true;
}

bool decode_histogram(const json_t *object, const char *key, histogram_t *h, err_t *err)
{
    json_t *member = NULL;
    if (!fields_member(object, key, JSON_OBJECT, &member, err)) {
        return false;
    }
    return decode_object(member, h, err) || err_set(err, "%s: %s", key, err->text);
}

bool decode_wide_buckets(const json_t *histogram, buffer_t *buckets, err_t *err)
{
    const json_t *list = json_object_get(histogram, "buckets");
    buckets->size = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        double high = MIN(json_number_value(json_array_get(entry, 1)), (double)FIELD_MAX_LATENCY);
        histogram_bucket_t bucket = {(duration_ns_t)json_number_value(json_array_get(entry, 0)),
                                     (duration_ns_t)high,
                                     (uint64_t)json_number_value(json_array_get(entry, 2))};
        histogram_bucket_t ours = histogram_bucket_of(bucket.high_ns);
        if (bucket.count > 0 && bucket.high_ns - bucket.low_ns > ours.high_ns - ours.low_ns) {
            buffer_append(buckets, &bucket, sizeof bucket);
        }
    }
    return !buckets->failed || err_memory(err);
}

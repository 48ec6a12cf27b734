/* Is the difference between two sets of repeats larger than their noise? Welch's t test, with an
 * allowance for values that were rounded into the same bucket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* With two repeats, the estimate of the noise is itself little but noise. */
#define DIFFERENCE_MIN_REPEATS 3

/* One repeat's figure. Repeats in one `cell` are the same as far as the measurement can tell; the
 * truth may lie anywhere within its `width`. */
typedef struct {
    double value, width;
    uint64_t cell;
} observation_t;

typedef struct {
    const observation_t *items;
    size_t count;
} sample_t;

typedef enum {
    SCALE_LINEAR,
    SCALE_LOGARITHMIC /* for positive values whose noise grows with them, and is skewed */
} scale_t;

typedef struct {
    double change, low, high; /* from a to b, and its confidence interval, in the values' unit */
    double detectable;        /* the smallest change that would be found four times in five */
} difference_t;

/* The arithmetic or the geometric mean, of at least one observation. */
double sample_centre(sample_t sample, scale_t scale);

/* Each side has at least two observations. The interval misses the truth with a chance of at most
 * `error_rate`. */
difference_t difference_estimate(sample_t a, sample_t b, scale_t scale, double error_rate);

/* The value that Student's t with `freedom` degrees exceeds with a chance of `tail`, up to 0.5. */
double student_critical_value(double tail, double freedom);

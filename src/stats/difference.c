#include "dnstide/stats/difference.h"

#include "dnstide/base/macros.h"

#include <math.h>

#define POWER 0.8
#define FRACTION_TERMS 100
#define BISECTIONS 44

typedef struct {
    double mean;
    double mean_variance; /* the square of the mean's standard error */
    double bias;          /* how far rounding may have moved the mean */
} side_t;

/* The regularised incomplete beta function by its continued fraction, which converges quickly for
 * x below (a + 1) / (a + b + 2). */
static double beta_fraction(double x, double a, double b)
{
    double tail = 0;
    for (int m = FRACTION_TERMS; m >= 1; m--) {
        double odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1));
        double even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
        tail = even / (1 + odd / (1 + tail));
    }
    double first = -(a + b) * x / (a + 1);
    int sign = 0;
    double log_beta = lgamma_r(a, &sign) + lgamma_r(b, &sign) - lgamma_r(a + b, &sign);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * (1 + first / (1 + tail)));
}

static double student_tail(double t, double freedom)
{
    double a = freedom / 2;
    double x = freedom / (freedom + t * t);
    return (x < (a + 1) / (a + 2.5) ? beta_fraction(x, a, 0.5) : 1 - beta_fraction(1 - x, 0.5, a)) /
           2;
}

double student_critical_value(double tail, double freedom)
{
    double low = 1e-6;
    double high = 1e12;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = sqrt(low * high);
        *(student_tail(middle, freedom) > tail ? &low : &high) = middle;
    }
    return high;
}

static double scaled(const observation_t *observation, scale_t scale)
{
    return scale == SCALE_LINEAR ? observation->value : log(observation->value);
}

static double scaled_mean(sample_t sample, scale_t scale)
{
    /* Summed as distances from the first, so that equal values have exactly their own mean. */
    double first = scaled(&sample.items[0], scale);
    double sum = 0;
    for (size_t i = 1; i < sample.count; i++) {
        sum += scaled(&sample.items[i], scale) - first;
    }
    return first + sum / (double)sample.count;
}

double sample_centre(sample_t sample, scale_t scale)
{
    double mean = scaled_mean(sample, scale);
    return scale == SCALE_LINEAR ? mean
                                 : sample.items[0].value * exp(mean - log(sample.items[0].value));
}

/* The widest cell that holds more than one repeat, or 0. */
static double shared_width(sample_t sample, scale_t scale)
{
    double widest = 0;
    for (size_t i = 0; i < sample.count; i++) {
        const observation_t *one = &sample.items[i];
        double width = scale == SCALE_LINEAR ? one->width : one->width / one->value;
        for (size_t j = 0; j < i && width > widest; j++) {
            widest = sample.items[j].cell == one->cell ? width : widest;
        }
    }
    return widest;
}

/* Repeats in one cell hide noise up to the cell's own, and share one rounding error of up to half
 * its width, which no number of repeats averages away. Noise as wide as a cell does. */
static side_t summarise(sample_t sample, scale_t scale)
{
    side_t side = {.mean = scaled_mean(sample, scale)};
    double variance = 0;
    for (size_t i = 0; i < sample.count; i++) {
        variance +=
            pow(scaled(&sample.items[i], scale) - side.mean, 2) / (double)(sample.count - 1);
    }
    double width = shared_width(sample, scale);
    if (width > 0) {
        side.bias = width / 2 * MAX(0, 1 - variance / (width * width));
    }
    side.mean_variance = MAX(variance, width * width / 12) / (double)sample.count;
    return side;
}

difference_t difference_estimate(sample_t a, sample_t b, scale_t scale, double error_rate)
{
    side_t from = summarise(a, scale);
    side_t to = summarise(b, scale);
    double variance = from.mean_variance + to.mean_variance;
    double share = variance > 0 ? from.mean_variance / variance : 0.5;
    double freedom =
        1 / (pow(share, 2) / (double)(a.count - 1) + pow(1 - share, 2) / (double)(b.count - 1));
    double change = to.mean - from.mean;
    double margin =
        student_critical_value(error_rate / 2, freedom) * sqrt(variance) + from.bias + to.bias;
    double detectable = margin + student_critical_value(1 - POWER, freedom) * sqrt(variance);
    if (scale == SCALE_LINEAR) {
        return (difference_t){change, change - margin, change + margin, detectable};
    }
    double base = sample_centre(a, scale);
    return (difference_t){base * expm1(change), base * expm1(change - margin),
                          base * expm1(change + margin), base * expm1(detectable)};
}

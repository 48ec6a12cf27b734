/* Numbers as users type and read them, in every locale alike. A parser returns false for anything
 * but one whole, finite, non-negative value; the caller words the error. */
#pragma once

#include "dnstide/base/clock.h"
#include "dnstide/base/error.h"

/* `30` (seconds), `30s`, `500ms`, `200us`, `10ns`, `5m`, `2h`. */
MUST_CHECK bool units_parse_duration(const char *text, duration_ns_t *value);

/* `100000`, `0.5`, `100k`, `1.5M`, `2G`. */
MUST_CHECK bool units_parse_rate(const char *text, double *value);

/* `0.1%`, or the fraction `0.001`; from 0 to 1. */
MUST_CHECK bool units_parse_share(const char *text, double *value);

/* A whole number, with the suffixes of a rate. */
MUST_CHECK bool units_parse_count(const char *text, uint64_t *value);

/* Seconds since the epoch, or RFC 3339. */
MUST_CHECK bool units_parse_time(const char *text, time_ns_t *wall);

/* Returned by value, so that `units_duration(d).text` can be an argument of printf. */
typedef struct {
    char text[32];
} units_text_t;

/* Three significant digits: `850 us`, `1.25 ms`, `30 s`. */
units_text_t units_duration(duration_ns_t value);

/* Up to four significant digits: `0.5`, `950`, `12.5k`, `1.5M`. */
units_text_t units_rate(double value);

/* Three significant digits, `0.0123%`; only none reads `0%` and only all `100%`. */
units_text_t units_share(double value);

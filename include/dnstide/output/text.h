/* A live run as text in dnsperf's layout, from the banner to the closing warnings and gates. */
#pragma once

#include "dnstide/results/record.h"

#include <stdio.h>

typedef enum {
    SUPPRESS_TIMEOUTS = 1,
    SUPPRESS_CONGESTION = 2,
    SUPPRESS_SEND_FAILED = 4,
    SUPPRESS_SOCKET_READY = 8,
    SUPPRESS_UNEXPECTED = 16
} suppress_t;

typedef struct {
    FILE *out;      /* NULL when JSON has standard output: only warnings and gates are printed */
    FILE *warnings; /* standard error, or `out` with -W */
    bool verbose, intervals, verbose_intervals, histogram;
    unsigned suppress; /* suppress_t bits */
} text_config_t;

typedef struct text_output text_output_t;

/* The NOTICE_BITs that this configuration would print. */
unsigned text_output_notices(const text_config_t *config);

/* NULL when out of memory. */
text_output_t *text_output_new(const text_config_t *config);
void text_output_free(text_output_t *output);
sink_t text_output_sink(text_output_t *output);

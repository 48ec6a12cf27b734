/* Judges one run, live or read from a file: its gates, and whether it is a valid measurement. */
#pragma once

#include "dnstide/results/record.h"

/* The values are the program's exit codes. */
typedef enum {
    OUTCOME_OK = 0,
    OUTCOME_ERROR = 1,
    OUTCOME_FAILED = 2,
    OUTCOME_INVALID = 3
} outcome_t;

typedef struct verdict verdict_t;

/* Fails on an expression that is no gate. There may be none. The verdict's sink passes every record
 * on to `next`, and adds an event for each gate just before the sum. */
verdict_t *verdict_new(const char *const *expressions, size_t count, sink_t next, err_t *err);
void verdict_free(verdict_t *verdict);
sink_t verdict_sink(verdict_t *verdict);

/* Of the run seen last. Unless it is OUTCOME_OK, `cause` says why. */
outcome_t verdict_outcome(const verdict_t *verdict, err_t *cause);

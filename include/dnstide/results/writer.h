/* Records as JSON Lines. */
#pragma once

#include "dnstide/results/record.h"

#include <stdio.h>

/* Writes one whole line and flushes it; records that are never stored are skipped. `name` stands
 * for the file in an error. */
MUST_CHECK bool results_write(FILE *file, const char *name, const record_t *record, err_t *err);

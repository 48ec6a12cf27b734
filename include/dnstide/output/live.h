/* The live view on a terminal. */
#pragma once

#include "dnstide/results/record.h"

#include <stdio.h>

typedef struct live_view live_view_t;

/* Draws on `terminal` and passes every record on to `next`, keeping out of the way of whatever that
 * prints. NULL when out of memory. */
live_view_t *live_view_new(FILE *terminal, sink_t next);
void live_view_free(live_view_t *view);
sink_t live_view_sink(live_view_t *view);

/* The sizes of a run, from what was asked for and what this host allows. */
#pragma once

#include "dnstide/engine/pair.h"
#include "dnstide/run/run.h"

/* From this many queries in flight on a pair, unpaced UDP is sent and read in large batches. */
#define WIDE_WINDOW 256

typedef struct {
    pace_t pace;
    double rate; /* this shard's */
    uint32_t pairs, window;
    uint32_t clients; /* for a capture, the most at one time */
    uint64_t max_blocks;
    bool segment;
} plan_t;

/* Raises the limit on descriptors, and refuses what cannot fit. */
MUST_CHECK bool plan_make(const run_config_t *config, plan_t *plan, err_t *err);

/* All but the cursor and the clock. */
pair_config_t plan_pair(const plan_t *plan, const run_config_t *config, uint32_t index);

/* The tool judges its own run: a plain sentence for each thing that qualifies the numbers, with the
 * cause, the count and the flag that helps. A clean run gets none. */
#pragma once

#include "dnstide/run/mailbox.h"
#include "dnstide/run/plan.h"

typedef struct {
    const run_config_t *config;
    const plan_t *plan;
    const interval_t *total;
    const run_summary_t *summary;
    pair_hindrances_t hindrances;
    uint64_t ports_exhausted, notices_dropped;
    uint32_t widest_burst; /* queries that one client got in a row */
} evidence_t;

void judge_run(const evidence_t *evidence, mailbox_t *warnings);

/* Speaks if only some clients stalled or lost queries, beyond what chance would do. */
void judge_clients(const evidence_t *evidence, mailbox_t *warnings);

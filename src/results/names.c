#include "dnstide/results/names.h"

const char *const transport_names[] = {"udp", "tcp", "dot", "doh", NULL};
const char *const end_reason_names[] = {"end_of_file", "time_limit", "interrupted",
                                        "unreachable", "error",      NULL};
const char *const event_kind_names[] = {"command", "warning", "gate", "capacity", NULL};

const standard_percentile_t standard_percentiles[STANDARD_PERCENTILES] = {
    {"p25", "p25", 0.25},      {"p50", "p50", 0.5},         {"p75", "p75", 0.75},
    {"p90", "p90", 0.9},       {"p95", "p95", 0.95},        {"p99", "p99", 0.99},
    {"p99.9", "p99_9", 0.999}, {"p99.99", "p99_99", 0.9999}};

const char *run_name(const run_header_t *header)
{
    const experiment_step_t *step = &header->experiment;
    return step->id && step->variant && *step->variant ? step->variant : header->label;
}

double run_rate(const run_header_t *header)
{
    const experiment_step_t *step = &header->experiment;
    return step->id && step->rate > 0 ? step->rate : header->rate;
}

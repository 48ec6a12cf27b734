/* When each query is due. All pairs of all shards walk one schedule; each is a lane, and takes
 * every `lanes`-th turn, so together they send what one would. */
#pragma once

#include "dnstide/base/clock.h"
#include "dnstide/base/random.h"

#include <stdbool.h>

typedef struct {
    double rate; /* of all lanes together */
    bool poisson;
    uint64_t seed;
    uint32_t lane, lanes;
} pacer_config_t;

typedef struct {
    pacer_config_t config;
    time_ns_t start_ns;
    time_ns_t due_ns; /* of this lane's next turn */
    int64_t turn;     /* 0 at the start, negative in the warm-up */
    double fraction_ns;
    random_t random;
} pacer_t;

void pacer_start(pacer_t *pacer, const pacer_config_t *config, time_ns_t start,
                 duration_ns_t warmup);
void pacer_advance(pacer_t *pacer);

/* Passes every turn due before `time`, and returns how many that was. */
uint64_t pacer_skip(pacer_t *pacer, time_ns_t time);

/* When the whole schedule's next turn after the current one is due; for Poisson, on average. */
time_ns_t pacer_turn_end(const pacer_t *pacer);

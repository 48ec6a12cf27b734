#include "dnstide/engine/pacer.h"

#include <math.h>

/* From the turn's number, never from the one before, so that no error builds up. */
static time_ns_t uniform_due(const pacer_t *pacer, int64_t turn)
{
    return pacer->start_ns + llrint((double)turn * NS_PER_S / pacer->config.rate);
}

static void pass_turns(pacer_t *pacer, int64_t count)
{
    pacer->turn += count;
    if (!pacer->config.poisson) {
        pacer->due_ns = uniform_due(pacer, pacer->turn);
        return;
    }
    for (; count > 0; count--) {
        double gap = pacer->fraction_ns -
                     log1p(-random_unit(&pacer->random)) * NS_PER_S / pacer->config.rate;
        pacer->due_ns += (time_ns_t)gap;
        pacer->fraction_ns = gap - floor(gap);
    }
}

void pacer_start(pacer_t *pacer, const pacer_config_t *config, time_ns_t start,
                 duration_ns_t warmup)
{
    /* Whole rounds of warm-up, so that every lane stands at the same place of the input after it.
     */
    int64_t rounds = (int64_t)(clock_to_seconds(warmup) * config->rate / config->lanes + 1e-9);
    *pacer = (pacer_t){.config = *config,
                       .start_ns = start,
                       .due_ns = start - warmup,
                       .turn = -rounds * config->lanes,
                       .random = random_seeded(config->seed, UINT64_MAX)};
    pass_turns(pacer, (int64_t)config->lane + config->poisson);
}

void pacer_advance(pacer_t *pacer)
{
    pass_turns(pacer, pacer->config.lanes);
}

uint64_t pacer_skip(pacer_t *pacer, time_ns_t time)
{
    int64_t first = pacer->turn;
    int64_t lanes = pacer->config.lanes;
    double turns = clock_to_seconds(time - pacer->due_ns) * pacer->config.rate / (double)lanes;
    if (!pacer->config.poisson &&
        turns > 2) { /* most of the way at once; rounding decides the rest */
        pass_turns(pacer, ((int64_t)turns - 1) * lanes);
    }
    while (pacer->due_ns < time) {
        pacer_advance(pacer);
    }
    return (uint64_t)((pacer->turn - first) / lanes);
}

time_ns_t pacer_turn_end(const pacer_t *pacer)
{
    return pacer->config.poisson ? pacer->due_ns + llrint(NS_PER_S / pacer->config.rate)
                                 : uniform_due(pacer, pacer->turn + 1);
}

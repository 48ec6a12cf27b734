/* A pair's life, and the reading of its own costs. */
#include "dnstide/engine/pair.h"

#include "dnstide/base/macros.h"

#include <stdlib.h>

bool pair_init(pair_t *pair, const pair_config_t *config, err_t *err)
{
    sender_t *s = &pair->sender;
    pair->config = *config;
    s->composer = dns_composer_new(config->compose, config->form, config->pacer.seed,
                                   config->pacer.lane, err);
    if (!s->composer) {
        return false;
    }
    s->compose_overhead = dns_compose_overhead(config->compose, config->form);
    s->cookies = calloc(config->clients, sizeof *s->cookies);
    pair->client_stats = calloc(config->clients, sizeof *pair->client_stats);
    bool ok = s->cookies && pair->client_stats &&
              (config->pace != PACE_CAPTURE || roster_init(&s->roster, config->clients)) &&
              inflight_init(&pair->inflight, config->window, config->clients, config->timeout_ns) &&
              ledger_init(&pair->ledger, config->interval_ns, config->warmup_ns > 0,
                          config->max_blocks) &&
              notice_queue_init(&pair->notices);
    return ok || err_memory(err);
}

void pair_free(pair_t *pair)
{
    if (pair->transport) {
        pair->transport->ops->free(pair->transport);
    }
    dns_composer_free(pair->sender.composer);
    free(pair->sender.cookies);
    free(pair->client_stats);
    roster_free(&pair->sender.roster);
    inflight_free(&pair->inflight);
    ledger_free(&pair->ledger);
    notice_queue_free(&pair->notices);
}

void pair_start(pair_t *pair, time_ns_t start, duration_ns_t wall_offset)
{
    pair->start_ns = pair->sample_ns = start;
    ledger_start(&pair->ledger, start, wall_offset);
    sender_start(pair);
}

/* Reads what was used since the last call, and charges it to `stats` unless that is NULL. */
static void charge_costs(pair_t *pair, interval_t *stats, bool final)
{
    duration_ns_t cpu = pair->config.clock.cpu_time(pair->config.clock.context);
    uint64_t drops = pair->transport->ops->drops(pair->transport, final);
    if (stats) {
        stats->count.cpu_time_ns += (uint64_t)(cpu - pair->cpu_sampled_ns);
        stats->count.receive_drops += drops;
    }
    pair->cpu_sampled_ns = cpu;
}

void pair_sample_costs(pair_t *pair, time_ns_t now)
{
    if (pair->sample_ns == pair->start_ns && now >= pair->start_ns) {
        charge_costs(pair, NULL, false);
        pair->sample_ns += pair->config.interval_ns;
    }
    while (pair->sample_ns != TIME_NEVER && pair->sample_ns != pair->start_ns &&
           now >= MIN(pair->sample_ns, pair->sender.end_ns)) {
        interval_t *stats = &ledger_block(&pair->ledger, LEDGER_COSTS, pair->sample_ns - 1)->stats;
        charge_costs(pair, stats, false);
        stats->active_connections = pair->transport->health.open_connections;
        pair->sample_ns = pair->sample_ns >= pair->sender.end_ns
                              ? TIME_NEVER
                              : pair->sample_ns + pair->config.interval_ns;
    }
}

bool pair_finished(const pair_t *pair)
{
    return pair->sender.done && pair->inflight.live.count == 0;
}

void pair_stop(pair_t *pair, time_ns_t now, bool refused)
{
    sender_stop(pair, now);
    receiver_abandon_all(pair, refused);
}

void pair_conclude(pair_t *pair)
{
    time_ns_t end = pair->sender.end_ns;
    pair_sample_costs(pair, end);
    charge_costs(pair, &ledger_block(&pair->ledger, LEDGER_COSTS, end)->stats, true);
    for (uint32_t client = 0; pair->config.pace != PACE_CAPTURE && client < pair->config.clients;
         client++) {
        pair->client_stats[client].port = pair->transport->ops->port(pair->transport, client);
    }
    notice_queue_flush(&pair->notices, true);
}

#include "dnstide/run/plan.h"

#include "dnstide/base/limits.h"
#include "dnstide/base/macros.h"
#include "dnstide/base/units.h"

#include <math.h>
#include <sched.h>

#define DEFAULT_WINDOW 100 /* dnsperf's */
#define CAPTURE_WINDOW (1 << 20)
#define MAX_WINDOW 1e9
#define MAX_POISSON_RATE 2e7
#define MAX_CAPTURE_CLIENTS (1 << 20)
#define SENDER_TICK_NS (100 * NS_PER_US)
#define SHORTEST_UNTIMED_LAG_NS NS_PER_MS
#define TYPICAL_MESSAGE_BYTES 128
#define DESCRIPTORS_PER_PAIR 2

/* How many queries can fall due within `time`, with room for Poisson's bunching. */
static double turns_within(double rate, duration_ns_t time)
{
    double turns = rate * clock_to_seconds(time);
    return ceil(turns * 1.02 + 8 * sqrt(turns));
}

static double choose_window(const run_config_t *config, const plan_t *plan)
{
    if (config->window > 0) {
        return config->window;
    }
    if (plan->pace == PACE_CAPTURE) {
        return CAPTURE_WINDOW;
    }
    if (!config->open_loop) {
        return DEFAULT_WINDOW;
    }
    uint32_t pairs = MAX(config->pairs, 1);
    duration_ns_t held = config->timeout_ns + 2 * config->max_lag_ns;
    return (turns_within(plan->rate / pairs, held) + DEFAULT_WINDOW) * pairs;
}

static uint32_t choose_clients(const run_config_t *config, const plan_t *plan)
{
    if (plan->pace == PACE_CAPTURE) {
        uint64_t spare = limits_spare_descriptors();
        spare -= MIN(spare, (uint64_t)config->pairs * DESCRIPTORS_PER_PAIR);
        spare /= config->shares_descriptors ? 2 : 1;
        return (uint32_t)CLAMP(spare, 1, MAX_CAPTURE_CLIENTS);
    }
    if (config->clients > 0) {
        return config->clients;
    }
    uint32_t routes = config->net.server_count * MAX(config->net.source_count, 1);
    if (!config->open_loop) {
        return routes;
    }
    /* Enough IDs for a dead server, in equal shares for each route and each pair. */
    duration_ns_t held = config->timeout_ns + inflight_rest_ns(config->timeout_ns);
    uint32_t group = routes * MAX(config->pairs, 1);
    return (uint32_t)ceil(turns_within(plan->rate, held) / IDS_PER_CLIENT / group) * group;
}

static bool check_memory(const run_config_t *config, plan_t *plan, double window, err_t *err)
{
    double memory = (double)limits_memory_bytes();
    double blocks =
        (double)(config->timeout_ns + config->max_lag_ns) / (double)config->interval_ns + 8;
    double block_bytes = blocks * plan->pairs * sizeof(ledger_block_t);
    double query_bytes = window * (2 * sizeof(query_t) + TYPICAL_MESSAGE_BYTES);
    if (window > MAX_WINDOW || block_bytes + query_bytes > memory) {
        return err_set(err,
                       "if the server stopped answering, %.0f queries in flight and %.0f open "
                       "intervals would need %.0f MiB of memory, and there are %.0f MiB; %s",
                       window, blocks, (block_bytes + query_bytes) / (1 << 20), memory / (1 << 20),
                       block_bytes > query_bytes ? "raise -S or lower -t"
                                                 : "lower the rate, -t or -q");
    }
    plan->max_blocks = (uint64_t)((memory - query_bytes) / plan->pairs / sizeof(ledger_block_t));
    return true;
}

static bool check_clients(const run_config_t *config, const plan_t *plan, err_t *err)
{
    const net_config_t *net = &config->net;
    uint32_t routes = net->server_count * MAX(net->source_count, 1);
    if (plan->clients < MAX(net->server_count, net->source_count)) {
        return err_set(err, "-c %u is too few to use every -s and -a; give -c %u or leave it out",
                       plan->clients, routes);
    }
    if (net->first_source_port > 0 && net->first_source_port + plan->clients - 1 > UINT16_MAX) {
        return err_set(err, "-x %u: %u clients need ports up to %u, past 65535",
                       net->first_source_port, plan->clients,
                       net->first_source_port + plan->clients - 1);
    }
    uint64_t sockets = (uint64_t)plan->clients * (config->shares_descriptors ? 2 : 1);
    return plan->pace == PACE_CAPTURE ||
           limits_raise_descriptors(sockets + plan->pairs * DESCRIPTORS_PER_PAIR, err) ||
           err_set(err, "%u clients: %s", plan->clients, err->text);
}

static bool check_cpus(const cpu_list_t *cpus, err_t *err)
{
    cpu_set_t allowed;
    for (uint32_t i = 0; i < cpus->count && sched_getaffinity(0, sizeof allowed, &allowed) == 0;
         i++) {
        if (!CPU_ISSET(cpus->numbers[i], &allowed)) {
            return err_set(err, "--cpus: this process may not run on CPU %u", cpus->numbers[i]);
        }
    }
    return true;
}

bool plan_make(const run_config_t *config, plan_t *plan, err_t *err)
{
    *plan = (plan_t){.pace = config->workload->timed ? PACE_CAPTURE
                             : config->rate > 0      ? PACE_RATE
                                                     : PACE_NONE,
                     .rate = config->rate / config->shard_count};
    if (config->poisson && config->rate > MAX_POISSON_RATE) {
        return err_set(err, "--arrival poisson draws every gap, so it allows a rate of at most %s",
                       units_rate(MAX_POISSON_RATE).text);
    }
    if (plan->pace == PACE_RATE && config->time_limit_ns == 0 &&
        config->max_lag_ns < SHORTEST_UNTIMED_LAG_NS) {
        return err_set(err,
                       "--max-lag %s could miss every turn and never finish the input; add -l, or "
                       "allow at least %s",
                       units_duration(config->max_lag_ns).text,
                       units_duration(SHORTEST_UNTIMED_LAG_NS).text);
    }
    double window = choose_window(config, plan);
    plan->window = (uint32_t)MIN(window, MAX_WINDOW);
    plan->clients = choose_clients(config, plan);
    if (plan->pace == PACE_CAPTURE && config->net.first_source_port > 0) {
        plan->clients = MIN(plan->clients, UINT16_MAX + 1 - config->net.first_source_port);
    }
    plan->pairs = MAX(MIN(config->pairs, MIN(plan->clients, plan->window)), 1);
    if (plan->pairs < config->pairs) {
        remarks_say(&config->remarks,
                    "using %u of the %u pairs of -T, since each needs a client of its own (-c %u) "
                    "and a place in the window (-q %u)",
                    plan->pairs, config->pairs, plan->clients, plan->window);
    }
    /* Segmentation reorders a batch and sends it as one burst, so it is not for paced load, for
     * updates or for binary input unless asked for. */
    bool suits_segments = plan->pace == PACE_NONE && config->workload->form == DNS_FORM_QUESTION &&
                          plan->window / plan->pairs >= WIDE_WINDOW;
    plan->segment = config->net.offload == OFFLOAD_ON ||
                    (config->net.offload == OFFLOAD_AUTO && suits_segments);
    return check_memory(config, plan, window, err) && check_clients(config, plan, err) &&
           check_cpus(&config->cpus, err);
}

static uint32_t share_of(uint32_t total, uint32_t parts, uint32_t index)
{
    return total / parts + (index < total % parts);
}

pair_config_t plan_pair(const plan_t *plan, const run_config_t *config, uint32_t index)
{
    return (pair_config_t){
        .pace = plan->pace,
        .pacer = {.rate = config->rate,
                  .poisson = config->poisson,
                  .seed = config->seed,
                  .lane = config->shard_index + config->shard_count * index,
                  .lanes = config->shard_count * plan->pairs},
        .window = share_of(plan->window, plan->pairs, index),
        .clients = share_of(plan->clients, plan->pairs, index),
        .first_client = index,
        .client_step = plan->pairs,
        .timeout_ns = config->timeout_ns,
        .interval_ns = config->interval_ns,
        .max_lag_ns = config->max_lag_ns,
        .warmup_ns = config->warmup_ns,
        .time_limit_ns = config->time_limit_ns,
        .idle_timeout_ns = config->idle_timeout_ns,
        .tick_ns = config->spin_below_ns > 0 ? 0 : MIN(SENDER_TICK_NS, config->max_lag_ns / 4),
        .max_blocks = plan->max_blocks,
        .compose = &config->compose,
        .form = config->workload->form,
        .accept_echo = config->accept_echo,
        .notices = config->notices,
    };
}

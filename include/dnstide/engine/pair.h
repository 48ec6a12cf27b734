/* A sender and a receiver that share clients, an in-flight table and a ledger. They take turns on
 * one thread. The steps never sleep or read a real clock, so a simulator can drive them. */
#pragma once

#include "dnstide/engine/inflight.h"
#include "dnstide/engine/ledger.h"
#include "dnstide/engine/notices.h"
#include "dnstide/engine/pacer.h"
#include "dnstide/engine/roster.h"
#include "dnstide/engine/rotation.h"
#include "dnstide/net/transport.h"
#include "dnstide/workload/workload.h"

typedef enum {
    PACE_NONE, /* as fast as the window allows */
    PACE_RATE,
    PACE_CAPTURE
} pace_t;

typedef struct {
    pace_t pace;
    pacer_config_t pacer;
    uint32_t window, clients;
    uint32_t first_client, client_step; /* client n here is first + n * step in the run */
    duration_ns_t timeout_ns, interval_ns, max_lag_ns, warmup_ns, time_limit_ns, idle_timeout_ns;
    duration_ns_t tick_ns; /* a paced sender wakes at most this often, and sends all that is due */
    uint64_t max_blocks;
    const dns_compose_config_t *compose;
    dns_form_t form;
    bool accept_echo;
    unsigned notices;
    workload_cursor_t *cursor;
    struct {
        time_ns_t (*now)(void *context);
        duration_ns_t (*cpu_time)(void *context);
        void *context;
    } clock;
} pair_config_t;

/* What qualifies the measured part, beyond the intervals' counts. */
typedef struct {
    uint64_t held_by_window;    /* sent late because the window was full */
    uint64_t missed_for_ids;    /* of missed_window: no client had a free ID */
    uint64_t missed_for_input;  /* of missed_generator: the input had nothing */
    uint64_t missed_for_socket; /* of missed_generator: too many clients in the capture */
    uint64_t queued;            /* had to wait for another query's answer on their connection */
    uint64_t ambiguous; /* answers, the warm-up's too, that an earlier query's could pass for */
    duration_ns_t paused_ns;  /* in long stretches without the CPU */
    duration_ns_t starved_ns; /* waiting for the input */
} pair_hindrances_t;

typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_WINDOW,
    OBSTACLE_IDS,
    OBSTACLE_INPUT,
    OBSTACLE_SOCKETS
} obstacle_t;

typedef struct {
    pacer_t pacer;
    rotation_t rotation;
    roster_t roster;
    dns_composer_t *composer;
    size_t compose_overhead;
    dns_cookie_t *cookies; /* by client */
    workload_item_t item;
    bool has_item, measuring, input_ended, done;
    bool ended_by_input;
    time_ns_t end_ns;      /* of sending, as far as it is known */
    time_ns_t horizon_ns;  /* sending lasts until here, and nothing is due before it any more */
    time_ns_t turn_end_ns; /* of the last turn taken */
    time_ns_t stepped_ns;  /* the time of the last step */
    time_ns_t wake_ns;     /* when the last step asked to be called again */
    obstacle_t obstacle;   /* what ended the last step early */
    obstacle_t blamed;     /* what held up the turns due up to `blamed_until_ns` */
    time_ns_t blamed_until_ns, overslept_until_ns;
    uint64_t items_taken;
} sender_t;

typedef struct {
    pair_config_t config;
    transport_t *transport;
    inflight_t inflight;
    ledger_t ledger;
    notice_queue_t notices;
    sender_t sender;
    time_ns_t start_ns;
    time_ns_t handing_over_ns; /* when the queries now being handed over were taken, or 0 */
    time_ns_t sample_ns;       /* when the generator's own costs are next read */
    duration_ns_t cpu_sampled_ns;
    time_ns_t last_answer_ns;
    bool replied; /* anything at all has come back */
    bool out_of_memory;
    uint64_t queries, responses, lost; /* measured so far */
    client_stats_t *client_stats;
    pair_hindrances_t hindrances;
} pair_t;

/* `pair` is all zeros. Then make a transport with pair_events and store it in `pair->transport`.
 * pair_free also frees that, and may follow a failure. */
MUST_CHECK bool pair_init(pair_t *pair, const pair_config_t *config, err_t *err);
transport_events_t pair_events(pair_t *pair);
void pair_free(pair_t *pair);

/* Fixes the start of the measured part. The warm-up lies before it. */
void pair_start(pair_t *pair, time_ns_t start, duration_ns_t wall_offset);

/* Sends what is due, up to a bounded amount, and returns when it wants to be called again. */
time_ns_t sender_step(pair_t *pair, time_ns_t now);

/* Declares timeouts and hands over finished intervals. All replies that arrived before `now` must
 * have been delivered. Returns when it wants to be called again. */
time_ns_t receiver_step(pair_t *pair, time_ns_t now);

/* Sending has ended, and every query has its outcome. */
bool pair_finished(const pair_t *pair);

/* Ends sending now. What is in flight is interrupted, or with `refused` has failed. */
void pair_stop(pair_t *pair, time_ns_t now, bool refused);

/* Once finished: reads the last costs. Then call ledger_close. */
void pair_conclude(pair_t *pair);

/* Between the files of a pair. */
void sender_start(pair_t *pair);
void sender_stop(pair_t *pair, time_ns_t now);
void receiver_abandon_all(pair_t *pair, bool refused);
void pair_sample_costs(pair_t *pair, time_ns_t now);

static inline bool pair_measures(const pair_t *pair, const ledger_block_t *block)
{
    return block != pair->ledger.warmup;
}

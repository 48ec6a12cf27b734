/* The sender: takes each turn of the schedule as a query, or counts it as missed. */
#include "dnstide/engine/pair.h"

#include "dnstide/base/macros.h"
#include "dnstide/dns/message.h"

/* After this many the receiver gets its turn. */
#define STEP_QUERIES 256
/* How soon an obstacle is looked at again, and the delay below which nothing is blamed. */
#define RETRY_NS NS_PER_MS
/* Longer than a busy scheduler keeps a thread waiting. */
#define PAUSE_NS (200 * NS_PER_MS)
/* Clients that a paced query tries before it queues behind another. */
#define PACED_TRIES 64
/* However large the bursts, a full window is spread over this many clients, if there are so many.
 */
#define SPREAD_CLIENTS 32

static time_ns_t read_clock(const pair_t *pair)
{
    return pair->config.clock.now(pair->config.clock.context);
}

static void end_sending_at(pair_t *pair, time_ns_t end)
{
    sender_t *s = &pair->sender;
    s->end_ns = MAX(MIN(s->end_ns, end), MAX(s->horizon_ns, pair->start_ns));
    ledger_end_at(&pair->ledger, s->end_ns);
}

/* Makes sure of an item for a turn at `due`. */
static bool fetch(pair_t *pair, time_ns_t due)
{
    sender_t *s = &pair->sender;
    workload_cursor_t *cursor = pair->config.cursor;
    if (s->has_item || s->input_ended) {
        return s->has_item;
    }
    if (!s->measuring && due >= pair->start_ns) {
        s->measuring = true;
        cursor->begin_passes(cursor);
    }
    workload_status_t status = cursor->next(cursor, &s->item);
    if (status == WORKLOAD_END) {
        s->input_ended = true;
        s->ended_by_input = s->turn_end_ns <= s->end_ns;
        end_sending_at(pair, s->turn_end_ns);
    }
    return s->has_item = status == WORKLOAD_ITEM;
}

void sender_start(pair_t *pair)
{
    sender_t *s = &pair->sender;
    const pair_config_t *config = &pair->config;
    uint32_t burst = MIN(pair->transport->largest_batch,
                         MAX(config->window / MIN(config->clients, SPREAD_CLIENTS), 1));
    duration_ns_t round = 400 * NS_PER_MS;
    if (config->pace == PACE_RATE) {
        pacer_start(&s->pacer, &config->pacer, pair->start_ns, config->warmup_ns);
        double per_tick =
            config->pacer.rate / config->pacer.lanes * clock_to_seconds(config->tick_ns);
        burst = config->clients == 1 ? burst : (uint32_t)CLAMP(2 * per_tick - 1, 1, burst);
        round = 50 * NS_PER_MS;
    }
    rotation_init(&s->rotation, config->clients, burst, round);
    s->wake_ns = pair->start_ns - config->warmup_ns;
    s->end_ns = TIME_NEVER;
    if (config->time_limit_ns > 0) {
        end_sending_at(pair, pair->start_ns + config->time_limit_ns);
    }
    if (config->warmup_ns == 0) { /* a pair without a share must not wait for its first turn */
        fetch(pair, pair->start_ns);
    }
}

void sender_stop(pair_t *pair, time_ns_t now)
{
    sender_t *s = &pair->sender;
    if (!s->done) {
        /* Up to the first turn that was not taken, so that queries and missed still fill the time.
         */
        time_ns_t end = pair->config.pace == PACE_RATE ? MIN(now, s->pacer.due_ns) : now;
        end_sending_at(pair, MAX(end, pair->config.pace == PACE_RATE ? 0 : s->turn_end_ns));
        s->done = true;
    }
}

static obstacle_t blame(const sender_t *s, time_ns_t due)
{
    return due > s->overslept_until_ns && due <= s->blamed_until_ns ? s->blamed : OBSTACLE_NONE;
}

static bool is_window(obstacle_t obstacle)
{
    return obstacle == OBSTACLE_WINDOW || obstacle == OBSTACLE_IDS;
}

static void count_missed(pair_t *pair, ledger_block_t *block, obstacle_t cause, uint64_t count)
{
    *(is_window(cause) ? &block->stats.count.missed_window
                       : &block->stats.count.missed_generator) += count;
    if (pair_measures(pair, block)) {
        pair->hindrances.missed_for_ids += cause == OBSTACLE_IDS ? count : 0;
        pair->hindrances.missed_for_input += cause == OBSTACLE_INPUT ? count : 0;
        pair->hindrances.missed_for_socket += cause == OBSTACLE_SOCKETS ? count : 0;
    }
}

static void count_query(pair_t *pair, const query_t *query, time_ns_t now)
{
    interval_t *stats = &query->block->stats;
    bool measured = pair_measures(pair, query->block);
    query->block->pending++;
    stats->count.queries++;
    stats->count.query_bytes += query->size;
    pair->queries += measured;
    pair->client_stats[query->client].queries += measured;
    if (pair->config.pace != PACE_NONE) {
        duration_ns_t lag = now - query->due_ns;
        histogram_record(&stats->send_lag, lag);
        pair->hindrances.held_by_window +=
            measured && lag > RETRY_NS && is_window(blame(&pair->sender, query->due_ns));
    }
}

/* Turns the fetched item into a query that waits for its client. */
static bool take(pair_t *pair, uint32_t client, time_ns_t due, time_ns_t now)
{
    sender_t *s = &pair->sender;
    size_t room = MIN(s->item.size + s->compose_overhead, DNS_MESSAGE_MAX_BYTES);
    query_t *query = inflight_add(&pair->inflight, client, room);
    if (!query) {
        pair->out_of_memory = true;
        return false;
    }
    query->size = (uint16_t)dns_compose(s->composer, s->item.bytes, s->item.size, query->id,
                                        &s->cookies[client], query->message);
    query->due_ns = due;
    query->departed_ns = now;
    query->block = ledger_block(&pair->ledger, LEDGER_DUE, due);
    count_query(pair, query, now);
    s->has_item = false;
    s->items_taken++;
    s->turn_end_ns = due + 1;
    return true;
}

static void hand_over(pair_t *pair, uint32_t client, time_ns_t taken)
{
    pair->handing_over_ns = taken;
    pair->transport->ops->serve(pair->transport, client);
    pair->handing_over_ns = 0;
}

/* Moves the rotation on to a client that can take queries, and returns how many. An unpaced query
 * waits for one that can send at once. A paced one is due, so it queues if it must. */
static uint32_t choose_client(pair_t *pair, time_ns_t now, bool *queues)
{
    rotation_t *rotation = &pair->sender.rotation;
    uint32_t window_room = pair->config.window - pair->inflight.live.count;
    bool paced = pair->config.pace == PACE_RATE;
    uint32_t choosy_tries = paced ? MIN(rotation->clients, PACED_TRIES) : rotation->clients;
    uint32_t tries = window_room == 0 ? 0 : choosy_tries + (paced ? rotation->clients : 0);
    for (uint32_t i = 0; i < tries; i++, rotation_pass(rotation, now)) {
        uint32_t room = inflight_free_ids(&pair->inflight, rotation->client);
        *queues = i >= choosy_tries;
        if (!*queues) {
            uint32_t transport_room = pair->transport->ops->room(pair->transport, rotation->client);
            room = MIN(room, transport_room);
        }
        if (room > 0) {
            return MIN(MIN(room, window_room), rotation->left);
        }
    }
    pair->sender.obstacle = paced && window_room > 0 ? OBSTACLE_IDS : OBSTACLE_WINDOW;
    return 0;
}

static time_ns_t next_due(const pair_t *pair, time_ns_t now)
{
    return pair->config.pace == PACE_RATE ? pair->sender.pacer.due_ns : now;
}

/* A turn that falls due during a step waits for the next tick. Chasing it would send one query for
 * each system call, since a call takes about as long as the gap at high rates. */
static bool is_due(const pair_t *pair, time_ns_t now)
{
    time_ns_t due = next_due(pair, now);
    return due <= (pair->config.pace == PACE_RATE ? pair->sender.stepped_ns : now) &&
           due < pair->sender.end_ns && !pair->sender.input_ended;
}

/* Returns how many queries it gave to one client. */
static uint32_t send_burst(pair_t *pair, time_ns_t now)
{
    sender_t *s = &pair->sender;
    bool queues = false;
    uint32_t most = choose_client(pair, now, &queues);
    uint32_t client = s->rotation.client;
    uint32_t count = 0;
    for (; count < most && is_due(pair, now); count++) {
        time_ns_t due = next_due(pair, now);
        if (!fetch(pair, due) || !take(pair, client, due, now)) {
            s->obstacle = s->input_ended ? OBSTACLE_NONE : OBSTACLE_INPUT;
            break;
        }
        if (pair->config.pace == PACE_RATE) {
            s->turn_end_ns = pacer_turn_end(&s->pacer);
            pacer_advance(&s->pacer);
        }
        if (s->measuring) { /* the end of the input must be known before its turn is missed */
            fetch(pair, due);
        }
    }
    if (count > 0) {
        pair->hindrances.queued += queues && s->measuring ? count : 0;
        rotation_took(&s->rotation, count, now);
        hand_over(pair, client, now);
    }
    return count;
}

static void miss_overdue_turns(pair_t *pair, time_ns_t now)
{
    sender_t *s = &pair->sender;
    time_ns_t limit = now - pair->config.max_lag_ns;
    while (s->pacer.due_ns < limit && is_due(pair, now)) {
        time_ns_t due = s->pacer.due_ns;
        if (due >= pair->start_ns && !fetch(pair, due) && s->input_ended) {
            return;
        }
        /* In stretches that share an interval and a cause. */
        ledger_block_t *block = ledger_block(&pair->ledger, LEDGER_DUE, due);
        time_ns_t until = MIN(limit, s->end_ns);
        time_ns_t edges[] = {block->until_ns, s->overslept_until_ns + 1, s->blamed_until_ns + 1};
        for (size_t i = 0; i < COUNT_OF(edges); i++) {
            until = edges[i] > due ? MIN(until, edges[i]) : until;
        }
        count_missed(pair, block, blame(s, due), pacer_skip(&s->pacer, until));
        s->turn_end_ns = until;
    }
}

/* Returns the time of the next turn. */
static time_ns_t send_from_file(pair_t *pair, time_ns_t now)
{
    for (uint32_t sent = 0; sent < STEP_QUERIES; now = read_clock(pair)) {
        if (pair->config.pace == PACE_RATE) {
            miss_overdue_turns(pair, now);
        }
        uint32_t count = is_due(pair, now) ? send_burst(pair, now) : 0;
        if (count == 0) {
            break;
        }
        sent += count;
    }
    return pair->sender.input_ended ? TIME_NEVER : next_due(pair, now);
}

static void close_idle_clients(pair_t *pair, time_ns_t now)
{
    roster_t *roster = &pair->sender.roster;
    time_ns_t idle_since = now - MAX(pair->config.idle_timeout_ns, 1);
    for (uint32_t client = 0; (client = roster_idle(roster, idle_since)) != ROSTER_NONE;) {
        const client_queries_t *queries = &pair->inflight.clients[client];
        if (queries->waiting.count + queries->written.count > 0) {
            roster_touch(roster, client, now);
        } else {
            pair->transport->ops->release(pair->transport, client);
            roster_release(roster, client);
        }
    }
}

/* Sends or misses the fetched item. False if it has to wait. */
static bool replay_item(pair_t *pair, time_ns_t due, time_ns_t now)
{
    sender_t *s = &pair->sender;
    bool overdue = now - due > pair->config.max_lag_ns;
    uint32_t client = overdue ? ROSTER_NONE : roster_use(&s->roster, s->item.client_key, now);
    if (client == ROSTER_NONE) {
        count_missed(pair, ledger_block(&pair->ledger, LEDGER_DUE, due),
                     overdue ? blame(s, due) : OBSTACLE_SOCKETS, 1);
        s->has_item = false;
        s->turn_end_ns = due + 1;
        return true;
    }
    if (pair->inflight.live.count == pair->config.window) {
        s->obstacle = OBSTACLE_WINDOW;
    } else if (inflight_free_ids(&pair->inflight, client) == 0) {
        s->obstacle = OBSTACLE_IDS;
    } else if (take(pair, client, due, now)) {
        hand_over(pair, client, now);
    }
    return !s->has_item;
}

/* Returns the earliest time at which the next item can be due. */
static time_ns_t send_from_capture(pair_t *pair, time_ns_t now)
{
    sender_t *s = &pair->sender;
    time_ns_t origin = pair->start_ns - pair->config.warmup_ns;
    close_idle_clients(pair, now);
    for (uint32_t sent = 0; fetch(pair, now); sent++, now = read_clock(pair)) {
        /* An item that comes too late for its interval is missed in the first that is still open.
         */
        time_ns_t due = MAX(origin + s->item.offset_ns, s->horizon_ns);
        if (due > now || due >= s->end_ns || sent == STEP_QUERIES || !replay_item(pair, due, now)) {
            return due;
        }
    }
    s->obstacle = s->input_ended ? OBSTACLE_NONE : OBSTACLE_INPUT;
    return s->input_ended ? TIME_NEVER : now - pair->config.max_lag_ns - 1;
}

/* Decides who answers for the turns that fell due since the last step: an obstacle that was there
 * then, for as long as it is known to have lasted; otherwise the generator. */
static void apportion_blame(pair_t *pair, time_ns_t now)
{
    sender_t *s = &pair->sender;
    if (s->measuring) {
        pair->hindrances.paused_ns += now - s->wake_ns > PAUSE_NS ? now - s->wake_ns : 0;
        pair->hindrances.starved_ns += s->obstacle == OBSTACLE_INPUT ? now - s->stepped_ns : 0;
    }
    s->stepped_ns = now;
    if (s->obstacle == OBSTACLE_NONE) {
        s->overslept_until_ns = now - s->wake_ns > RETRY_NS ? now : s->overslept_until_ns;
        return;
    }
    bool still_full = pair->inflight.live.count == pair->config.window;
    s->blamed = s->obstacle;
    s->blamed_until_ns = still_full ? now : MIN(now, s->wake_ns);
    s->obstacle = OBSTACLE_NONE;
}

time_ns_t sender_step(pair_t *pair, time_ns_t now)
{
    sender_t *s = &pair->sender;
    const pair_config_t *config = &pair->config;
    if (s->done || now < pair->start_ns - config->warmup_ns) {
        return s->done ? TIME_NEVER : s->wake_ns;
    }
    apportion_blame(pair, now);
    time_ns_t due =
        config->pace == PACE_CAPTURE ? send_from_capture(pair, now) : send_from_file(pair, now);
    s->horizon_ns = MAX(s->horizon_ns, MIN(MIN(due, now), s->end_ns));
    if (due >= s->end_ns) {
        s->done = pair->transport->sending_ended = now >= s->end_ns;
        s->wake_ns = s->end_ns;
    } else if (s->obstacle != OBSTACLE_NONE) {
        s->wake_ns = now + RETRY_NS;
    } else if (config->pace == PACE_NONE || due <= now) {
        s->wake_ns = now;
    } else {
        /* On a fixed grid, so that waking late does not delay the next tick too. */
        time_ns_t tick = s->wake_ns <= now ? s->wake_ns + config->tick_ns : s->wake_ns;
        s->wake_ns = MAX(due, MIN(tick, now + config->tick_ns));
    }
    return s->wake_ns;
}

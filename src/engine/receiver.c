/* The receiver: gives each query its one outcome, from what the transport tells it or the clock. */
#include "dnstide/engine/pair.h"

#include "dnstide/base/macros.h"
#include "dnstide/base/wire.h"
#include "dnstide/dns/message.h"
#include "dnstide/dns/reply.h"

#include <errno.h>
#include <string.h>

static uint32_t client_number(const pair_t *pair, uint32_t client)
{
    return pair->config.first_client + client * pair->config.client_step;
}

/* False if nobody wants it. The name is left empty: most of a notice is room for it. */
static bool begin_notice(const pair_t *pair, const ledger_block_t *block, notice_kind_t kind,
                         uint32_t client, notice_t *notice)
{
    if (!(pair->config.notices & NOTICE_BIT(kind)) || !pair_measures(pair, block)) {
        return false;
    }
    memset(notice, 0, offsetof(notice_t, name) + 1);
    notice->kind = kind;
    notice->client = client_number(pair, client);
    return true;
}

static bool begin_query_notice(const pair_t *pair, const query_t *query, notice_kind_t kind,
                               notice_t *notice)
{
    if (!begin_notice(pair, query->block, kind, query->client, notice)) {
        return false;
    }
    notice->id = query->id;
    dns_question_text(query->message, query->size, notice->name, &notice->type);
    return true;
}

/* Counts any outcome but an answer. The caller takes the query out of the table. */
static void count_unanswered(pair_t *pair, const query_t *query, notice_kind_t outcome,
                             failure_t failure)
{
    counters_t *count = &query->block->stats.count;
    query->block->pending--;
    count->timeouts += outcome == NOTICE_TIMEOUT;
    count->connection_lost += outcome == NOTICE_CONNECTION_LOST;
    count->failed += outcome == NOTICE_FAILED;
    count->interrupted += outcome == NOTICE_INTERRUPTED;
    bool lost = outcome != NOTICE_INTERRUPTED && pair_measures(pair, query->block);
    pair->lost += lost;
    pair->client_stats[query->client].lost += lost;

    notice_t notice;
    if (begin_query_notice(pair, query, outcome, &notice)) {
        notice.error_number = failure.error_number;
        notice.http_status = failure.http_status;
        notice_queue_add(&pair->notices, &notice);
    }
}

static void abandon(pair_t *pair, query_t *query, notice_kind_t outcome, failure_t failure)
{
    count_unanswered(pair, query, outcome, failure);
    inflight_remove(&pair->inflight, query);
}

static void time_out(pair_t *pair, query_t *query, time_ns_t now)
{
    bool was_sent = query->state != QUERY_WAITING;
    count_unanswered(pair, query, NOTICE_TIMEOUT, (failure_t){0});
    if (was_sent) {
        inflight_expire(&pair->inflight, query, now);
    } else {
        inflight_remove(&pair->inflight, query);
    }
}

static void note_slow(const pair_t *pair, const query_t *query, duration_ns_t latency)
{
    slow_answer_t slow;
    slow.latency_ns = latency;
    slow.due_ns = query->due_ns + pair->ledger.wall_offset_ns;
    slow.client = client_number(pair, query->client);
    dns_question_text(query->message, query->size, slow.name, &slow.type);
    interval_note_slow(&query->block->stats, &slow);
}

static void count_answer(pair_t *pair, const query_t *query, const dns_reply_t *reply, size_t size,
                         time_ns_t arrival)
{
    /* An answer before the estimated departure shows that the query left earlier in its batch. */
    duration_ns_t latency = arrival - query->departed_ns;
    latency = latency > 0 ? latency : MAX(latency + query->batch_lead_ns, 0);

    interval_t *stats = &query->block->stats;
    query->block->pending--;
    pair->hindrances.ambiguous += inflight_is_ambiguous(query);
    stats->count.responses++;
    stats->count.response_bytes += size;
    stats->count.truncated += reply->truncated;
    tally_count(&stats->rcodes, reply->rcode, 1);
    histogram_record(&stats->latency, latency);
    if (interval_is_slow(stats, latency)) {
        note_slow(pair, query, latency);
    }
    if (pair_measures(pair, query->block)) {
        client_stats_t *client = &pair->client_stats[query->client];
        client->responses++;
        client->max_latency_ns = MAX(client->max_latency_ns, latency);
        pair->responses++;
        pair->last_answer_ns = MAX(pair->last_answer_ns, arrival);
    }
    notice_t notice;
    if (begin_query_notice(pair, query, NOTICE_ANSWER, &notice)) {
        notice.rcode = reply->rcode;
        notice.latency_ns = latency;
        notice_queue_add(&pair->notices, &notice);
    }
}

/* Returns why the reply is unexpected, or UNEXPECTED_KINDS for an answer or the warm-up's late one.
 */
static unexpected_t match(pair_t *pair, uint32_t client, const uint8_t *bytes, size_t size,
                          time_ns_t arrival)
{
    if (size < DNS_HEADER_BYTES) {
        return UNEXPECTED_MALFORMED;
    }
    query_t *query = inflight_find(&pair->inflight, client, wire_load_u16(bytes));
    if (!query || query->state == QUERY_WAITING || query->state == QUERY_ORPHANED ||
        (query->state == QUERY_WRITTEN &&
         arrival < query->departed_ns - query->batch_lead_ns - NS_PER_MS)) {
        return UNEXPECTED_UNKNOWN_ID; /* also one that was here before its ID's present query */
    }
    if (query->state == QUERY_WRITTEN && arrival - query->departed_ns > pair->config.timeout_ns) {
        time_out(pair, query, arrival);
    }
    if (query->state != QUERY_WRITTEN) {
        bool measured = pair_measures(pair, query->block);
        inflight_remove(&pair->inflight, query);
        return measured ? UNEXPECTED_LATE : UNEXPECTED_KINDS;
    }
    dns_reply_t reply;
    switch (dns_reply_check(query->message, query->size, bytes, size, pair->config.accept_echo,
                            &reply)) {
    case DNS_REPLY_WRONG_QUESTION:
        return UNEXPECTED_WRONG_QUESTION;
    case DNS_REPLY_NOT_RESPONSE:
        return UNEXPECTED_NOT_RESPONSE;
    case DNS_REPLY_MALFORMED:
        return UNEXPECTED_MALFORMED;
    case DNS_REPLY_ANSWER:
        break;
    }
    if (reply.cookie && pair->config.compose->cookie) {
        dns_cookie_learn(&pair->sender.cookies[client], reply.cookie, reply.cookie_size);
    }
    count_answer(pair, query, &reply, size, arrival);
    inflight_remove(&pair->inflight, query);
    return UNEXPECTED_KINDS;
}

static void on_reply(void *engine, uint32_t client, const uint8_t *bytes, size_t size,
                     time_ns_t arrival)
{
    pair_t *pair = engine;
    pair->replied = true;
    unexpected_t kind = match(pair, client, bytes, size, arrival);
    if (kind == UNEXPECTED_KINDS) {
        return;
    }
    ledger_block_t *block = ledger_block(&pair->ledger, LEDGER_PRESENT, arrival);
    block->stats.count.unexpected[kind]++;
    notice_t notice;
    if (begin_notice(pair, block, NOTICE_UNEXPECTED, client, &notice)) {
        notice.unexpected = kind;
        notice.id = size >= 2 ? wire_load_u16(bytes) : 0;
        notice_queue_add(&pair->notices, &notice);
    }
}

static size_t on_waiting(void *engine, uint32_t client, outgoing_t *out, size_t max)
{
    const inflight_t *table = &((pair_t *)engine)->inflight;
    const list_t *waiting = &table->clients[client].waiting;
    size_t count = 0;
    for (uint32_t ticket = waiting->first; ticket && count < max; count++) {
        const query_t *query = &table->queries[ticket];
        out[count] = (outgoing_t){.bytes = query->message, .ticket = ticket, .size = query->size};
        ticket = query->by_client.next;
    }
    return max == 0 ? waiting->count : count;
}

static size_t on_awaited(void *engine, uint32_t client)
{
    return ((pair_t *)engine)->inflight.clients[client].written.count;
}

static void on_written(void *engine, const outgoing_t *queries, size_t count, departure_t departure)
{
    pair_t *pair = engine;
    for (size_t i = 0; i < count; i++) {
        query_t *query = &pair->inflight.queries[queries[i].ticket];
        /* One that had to wait for a connection or a full socket keeps the time it was taken. */
        if (query->departed_ns == pair->handing_over_ns) {
            query->departed_ns = departure.estimate;
            query->batch_lead_ns =
                (uint32_t)MIN(departure.estimate - departure.earliest, UINT32_MAX);
        }
        inflight_move(&pair->inflight, query, QUERY_WRITTEN);
    }
}

static uint32_t on_ticket(void *engine, uint32_t client, uint16_t id)
{
    const inflight_t *table = &((pair_t *)engine)->inflight;
    const query_t *query = inflight_find(table, client, id);
    return query && query->state == QUERY_WRITTEN ? inflight_ticket(table, query) : 0;
}

static void on_returned(void *engine, uint32_t ticket)
{
    inflight_t *table = &((pair_t *)engine)->inflight;
    inflight_move(table, &table->queries[ticket], QUERY_WAITING);
}

static void on_failed(void *engine, uint32_t ticket, failure_t failure)
{
    pair_t *pair = engine;
    abandon(pair, &pair->inflight.queries[ticket], NOTICE_FAILED, failure);
}

static void on_closed(void *engine, uint32_t client, bool given_up)
{
    pair_t *pair = engine;
    const list_t *written = &pair->inflight.clients[client].written;
    while (written->first) {
        query_t *query = &pair->inflight.queries[written->first];
        if (given_up) {
            inflight_move(&pair->inflight, query, QUERY_ORPHANED);
        } else {
            abandon(pair, query, NOTICE_CONNECTION_LOST, (failure_t){0});
        }
    }
}

static interval_t *on_interval(void *engine, time_ns_t time)
{
    return &ledger_block(&((pair_t *)engine)->ledger, LEDGER_PRESENT, time)->stats;
}

static void on_notice(void *engine, notice_kind_t kind, uint32_t client)
{
    pair_t *pair = engine;
    notice_t notice;
    if (begin_notice(pair, pair->ledger.cursors[LEDGER_DUE], kind, client, &notice)) {
        notice_queue_add(&pair->notices, &notice);
    }
}

transport_events_t pair_events(pair_t *pair)
{
    return (transport_events_t){.engine = pair,
                                .waiting = on_waiting,
                                .awaited = on_awaited,
                                .written = on_written,
                                .ticket = on_ticket,
                                .returned = on_returned,
                                .failed = on_failed,
                                .reply = on_reply,
                                .closed = on_closed,
                                .interval = on_interval,
                                .notice = on_notice};
}

void receiver_abandon_all(pair_t *pair, bool refused)
{
    for (query_t *query = NULL; (query = inflight_oldest(&pair->inflight));) {
        abandon(pair, query, refused ? NOTICE_FAILED : NOTICE_INTERRUPTED,
                (failure_t){.error_number = refused ? ECONNREFUSED : 0});
    }
}

/* Returns when the next one expires. */
static time_ns_t declare_timeouts(pair_t *pair, time_ns_t now)
{
    for (query_t *query = NULL; (query = inflight_oldest(&pair->inflight));) {
        if (now - query->departed_ns <= pair->config.timeout_ns) {
            return query->departed_ns + pair->config.timeout_ns + 1;
        }
        uint32_t client = query->client;
        bool was_awaited = query->state == QUERY_WRITTEN;
        time_out(pair, query, now);
        if (was_awaited) { /* its connection may have been waiting for it */
            pair->transport->ops->serve(pair->transport, client);
        }
    }
    return TIME_NEVER;
}

time_ns_t receiver_step(pair_t *pair, time_ns_t now)
{
    time_ns_t next_timeout = declare_timeouts(pair, now);
    inflight_end_rests(&pair->inflight, now);
    pair_sample_costs(pair, now);
    ledger_hand_over(&pair->ledger, MIN(pair->sender.horizon_ns, now));
    notice_queue_flush(&pair->notices, false);
    return MIN(MAX(next_timeout, now + pair->config.tick_ns), pair->sample_ns);
}

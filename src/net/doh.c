/* DNS over HTTP/2 (RFC 8484), on nghttp2: one stream for each query. */
#include "dnstide/base/macros.h"
#include "dnstide/base/wire.h"
#include "dnstide/dns/message.h"
#include "dnstide/net/protocol.h"

#include <nghttp2/nghttp2.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define RECEIVE_WINDOW_BYTES (1 << 30)
#define MEDIA_TYPE "application/dns-message"

typedef struct exchange {
    TAILQ_ENTRY(exchange) link;
    time_ns_t began_ns;
    int32_t stream_id;
    uint16_t query_id, status;
    bool complete;   /* the whole response has come */
    buffer_t upload; /* a POST's body; the engine's copy may expire first */
    buffer_t body;
} exchange_t;

TAILQ_HEAD(exchanges, exchange);

typedef struct doh_session {
    nghttp2_session *http;
    struct exchanges open, spare; /* the open ones oldest first; spare ones keep their buffers */
    uint32_t open_count;
    time_ns_t arrival_ns;
    buffer_t path;
} doh_session_t;

static void retire(doh_session_t *doh, exchange_t *exchange)
{
    TAILQ_REMOVE(&doh->open, exchange, link);
    TAILQ_INSERT_HEAD(&doh->spare, exchange, link);
    doh->open_count--;
}

static int on_header(nghttp2_session *http, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *context)
{
    (void)flags, (void)context;
    if (name_length == 7 && value_length == 3 && memcmp(name, ":status", 7) == 0) {
        exchange_t *exchange = nghttp2_session_get_stream_user_data(http, frame->hd.stream_id);
        if (exchange) { /* nghttp2 has checked that these are digits */
            exchange->status =
                (uint16_t)((value[0] - '0') * 100 + (value[1] - '0') * 10 + (value[2] - '0'));
        }
    }
    return 0;
}

static int on_data(nghttp2_session *http, uint8_t flags, int32_t stream_id, const uint8_t *bytes,
                   size_t size, void *context)
{
    (void)flags, (void)context;
    exchange_t *exchange = nghttp2_session_get_stream_user_data(http, stream_id);
    if (exchange && exchange->body.size <= DNS_MESSAGE_MAX_BYTES) {
        buffer_append(&exchange->body, bytes, size);
    }
    return exchange && exchange->body.failed ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

/* 0 if the query has had its outcome, after which its ID may be another's. */
static uint32_t ticket_of(const conversation_t *talk, const exchange_t *exchange, time_ns_t now)
{
    const transport_events_t *events = &talk->setup->events;
    bool expired = now - exchange->began_ns > talk->setup->timeout_ns;
    return expired ? 0 : events->ticket(events->engine, talk->client, exchange->query_id);
}

static void on_response(conversation_t *talk, exchange_t *exchange)
{
    const transport_events_t *events = &talk->setup->events;
    time_ns_t arrival = talk->doh->arrival_ns;
    exchange->complete = talk->replied = true;
    tally_count(&events->interval(events->engine, arrival)->http_statuses,
                MIN(exchange->status, 999), 1);
    if (exchange->status / 100 == 2) {
        size_t size = exchange->body.size <= DNS_MESSAGE_MAX_BYTES ? exchange->body.size : 0;
        events->reply(events->engine, talk->client, exchange->body.bytes, size, arrival);
        return;
    }
    uint32_t ticket = ticket_of(talk, exchange, arrival);
    if (ticket) {
        events->failed(events->engine, ticket, (failure_t){.http_status = exchange->status});
    }
}

static int on_frame(nghttp2_session *http, const nghttp2_frame *frame, void *context)
{
    conversation_t *talk = context;
    if (frame->hd.type == NGHTTP2_SETTINGS) {
        talk->greeted = true; /* only now is the limit on streams known */
    } else if (frame->hd.type == NGHTTP2_GOAWAY) {
        talk->ending = true;
    } else if ((frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS) &&
               (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)) {
        exchange_t *exchange = nghttp2_session_get_stream_user_data(http, frame->hd.stream_id);
        if (exchange) {
            on_response(talk, exchange);
        }
    }
    return 0;
}

static int on_stream_close(nghttp2_session *http, int32_t stream_id, uint32_t code, void *context)
{
    conversation_t *talk = context;
    const transport_events_t *events = &talk->setup->events;
    exchange_t *exchange = nghttp2_session_get_stream_user_data(http, stream_id);
    if (!exchange) {
        return 0;
    }
    uint32_t ticket = exchange->complete ? 0 : ticket_of(talk, exchange, talk->doh->arrival_ns);
    if (ticket && talk->ending && code == NGHTTP2_REFUSED_STREAM) {
        events->returned(events->engine, ticket); /* a GOAWAY said that it was not processed */
    } else if (ticket) {
        events->failed(events->engine, ticket, (failure_t){0});
    }
    retire(talk->doh, exchange);
    return 0;
}

static ssize_t read_upload(nghttp2_session *http, int32_t stream_id, uint8_t *to, size_t capacity,
                           uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)source, (void)context;
    exchange_t *exchange = nghttp2_session_get_stream_user_data(http, stream_id);
    if (!exchange) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    size_t size = MIN(capacity, exchange->upload.size);
    if (size > 0) {
        memcpy(to, exchange->upload.bytes, size);
    }
    buffer_consume(&exchange->upload, size);
    *flags |= exchange->upload.size == 0 ? NGHTTP2_DATA_FLAG_EOF : 0;
    return (ssize_t)size;
}

static bool doh_begin(conversation_t *talk, err_t *err)
{
    doh_session_t *doh = talk->doh = calloc(1, sizeof *doh);
    nghttp2_session_callbacks *callbacks = NULL;
    if (!doh || nghttp2_session_callbacks_new(&callbacks) != 0) {
        return err_memory(err);
    }
    TAILQ_INIT(&doh->open);
    TAILQ_INIT(&doh->spare);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    int error = nghttp2_session_client_new(&doh->http, callbacks, talk);
    nghttp2_session_callbacks_del(callbacks);

    nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                                         {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1 << 20}};
    if (error || nghttp2_submit_settings(doh->http, 0, settings, COUNT_OF(settings)) != 0 ||
        nghttp2_session_set_local_window_size(doh->http, 0, 0, RECEIVE_WINDOW_BYTES) != 0) {
        return err_memory(err);
    }
    return true;
}

static bool doh_receive(conversation_t *talk, const uint8_t *bytes, size_t size, time_ns_t arrival,
                        err_t *err)
{
    talk->doh->arrival_ns = arrival;
    ssize_t used = nghttp2_session_mem_recv(talk->doh->http, bytes, size);
    if (used < 0) {
        return err_set(err, "%s", nghttp2_strerror((int)used));
    }
    return talk->ending || nghttp2_session_want_read(talk->doh->http) ||
           err_set(err, "the server does not speak valid HTTP/2");
}

/* `text` outlives the request. */
static nghttp2_nv fixed_header(const char *name, const char *text)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)text, strlen(name), strlen(text),
                        NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE};
}

/* PATH?dns=QUERY, in base64url without padding. */
static bool write_get_path(buffer_t *path, const char *base, const outgoing_t *query)
{
    path->size = 0;
    buffer_append(path, base, strlen(base));
    buffer_append(path, strchr(base, '?') ? "&dns=" : "?dns=", 5);
    uint8_t *text = buffer_reserve(path, (query->size + 2U) / 3 * 4 + 1);
    if (!text) {
        return false;
    }
    EVP_EncodeBlock(text, query->bytes, query->size);
    size_t length = (query->size * 4U + 2) / 3;
    for (size_t i = 0; i < length; i++) {
        text[i] = text[i] == '+' ? '-' : text[i] == '/' ? '_' : text[i];
    }
    path->size += length;
    return true;
}

static int32_t submit_request(conversation_t *talk, exchange_t *exchange, const outgoing_t *query)
{
    const doh_config_t *config = &talk->setup->net->doh;
    doh_session_t *doh = talk->doh;
    nghttp2_nv headers[7] = {fixed_header(":method", config->post ? "POST" : "GET"),
                             fixed_header(":scheme", config->cleartext ? "http" : "https"),
                             fixed_header(":authority", config->authority),
                             fixed_header(":path", config->path),
                             fixed_header("accept", MEDIA_TYPE)};
    if (!config->post) {
        if (!write_get_path(&doh->path, config->path, query)) {
            return NGHTTP2_ERR_NOMEM;
        }
        headers[3].value = doh->path.bytes;
        headers[3].valuelen = doh->path.size;
        headers[3].flags = NGHTTP2_NV_FLAG_NO_COPY_NAME;
        return nghttp2_submit_request(doh->http, NULL, headers, 5, NULL, exchange);
    }
    char length[8];
    snprintf(length, sizeof length, "%u", query->size);
    headers[5] = fixed_header("content-type", MEDIA_TYPE);
    headers[6] = fixed_header("content-length", length);
    headers[6].flags = NGHTTP2_NV_FLAG_NO_COPY_NAME;
    buffer_append(&exchange->upload, query->bytes, query->size);
    nghttp2_data_provider body = {.read_callback = read_upload};
    return exchange->upload.failed
               ? NGHTTP2_ERR_NOMEM
               : nghttp2_submit_request(doh->http, NULL, headers, 7, &body, exchange);
}

/* Returns 0 or an error of nghttp2's. */
static int submit(conversation_t *talk, const outgoing_t *query, time_ns_t now)
{
    doh_session_t *doh = talk->doh;
    exchange_t *exchange = TAILQ_FIRST(&doh->spare);
    if (exchange) {
        TAILQ_REMOVE(&doh->spare, exchange, link);
    } else {
        exchange = calloc(1, sizeof *exchange);
    }
    if (!exchange) {
        return NGHTTP2_ERR_NOMEM;
    }
    TAILQ_INSERT_TAIL(&doh->open, exchange, link);
    doh->open_count++;
    exchange->began_ns = now;
    exchange->query_id = query->size >= 2 ? wire_load_u16(query->bytes) : 0;
    exchange->status = 0;
    exchange->complete = false;
    exchange->upload.size = exchange->body.size = 0;
    exchange->stream_id = submit_request(talk, exchange, query);
    if (exchange->stream_id < 0) {
        retire(doh, exchange);
    }
    return MIN(exchange->stream_id, 0);
}

static uint32_t doh_room(const conversation_t *talk)
{
    const doh_session_t *doh = talk->doh;
    uint32_t limit =
        nghttp2_session_get_remote_settings(doh->http, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return talk->greeted && !talk->ending ? limit - MIN(limit, doh->open_count) : 0;
}

/* A stream that outlives its query stays open a while, so that its answer counts as late, unless
 * the server's limit on streams is reached. */
static void cancel_stale_streams(conversation_t *talk, time_ns_t now)
{
    doh_session_t *doh = talk->doh;
    const transport_events_t *events = &talk->setup->events;
    bool full = doh_room(talk) == 0;
    size_t awaited = events->awaited(events->engine, talk->client);
    for (exchange_t *exchange = TAILQ_FIRST(&doh->open), *next = NULL;
         exchange && doh->open_count > awaited &&
         (full || now - exchange->began_ns >= 4 * talk->setup->timeout_ns);
         exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        if (!ticket_of(talk, exchange, now)) {
            nghttp2_session_set_stream_user_data(doh->http, exchange->stream_id, NULL);
            nghttp2_submit_rst_stream(doh->http, 0, exchange->stream_id, NGHTTP2_CANCEL);
            retire(doh, exchange);
        }
    }
}

static bool doh_produce(conversation_t *talk, uint32_t *quota, time_ns_t now, buffer_t *out,
                        err_t *err)
{
    const transport_events_t *events = &talk->setup->events;
    cancel_stale_streams(talk, now);
    outgoing_t queries[PROTOCOL_BATCH_QUERIES];
    size_t most = MIN(MIN(*quota, doh_room(talk)), COUNT_OF(queries));
    size_t waiting = most > 0 ? events->waiting(events->engine, talk->client, queries, most) : 0;
    size_t count = 0;
    ssize_t size = 0;
    while (count < waiting && (size = submit(talk, &queries[count], now)) == 0) {
        count++;
    }
    events->written(events->engine, queries, count, (departure_t){now, now});
    *quota -= (uint32_t)count;
    if (size == NGHTTP2_ERR_STREAM_ID_NOT_AVAILABLE) {
        talk->ending = true;
        size = 0;
    }
    const uint8_t *bytes = NULL;
    while (size >= 0 && (size = nghttp2_session_mem_send(talk->doh->http, &bytes)) > 0) {
        buffer_append(out, bytes, (size_t)size);
    }
    if (size < 0) {
        return err_set(err, "%s", nghttp2_strerror((int)size));
    }
    return !out->failed || err_memory(err);
}

static void free_exchanges(struct exchanges *list)
{
    for (exchange_t *exchange = TAILQ_FIRST(list), *next = NULL; exchange; exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        buffer_free(&exchange->upload);
        buffer_free(&exchange->body);
        free(exchange);
    }
}

static void doh_end(conversation_t *talk)
{
    doh_session_t *doh = talk->doh;
    if (doh) {
        nghttp2_session_del(doh->http);
        free_exchanges(&doh->open);
        free_exchanges(&doh->spare);
        buffer_free(&doh->path);
        free(doh);
        talk->doh = NULL;
    }
}

const protocol_t protocol_doh = {doh_begin, doh_receive, doh_produce, doh_room, doh_end};

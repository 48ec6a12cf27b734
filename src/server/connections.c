/* Bytes pass through buffers of the thread. A connection has buffers of its own only while a frame
 * is incomplete or the peer is slow to read, so that idle ones are small. */
#include "dnstide/server/connections.h"

#include "dnstide/base/wire.h"
#include "dnstide/server/http.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <unistd.h>

#define READ_BYTES (64 << 10)
#define WRITE_ENOUGH_BYTES (128 << 10)
#define EVENTS 64
#define LENGTH_BYTES 2
#define TLS_HANDSHAKE_RECORD 22

typedef struct connection {
    LIST_ENTRY(connection) link;
    struct connection *next_delivered;
    int fd;          /* -1 once closed; the rest stays until no held answer points to it */
    uint32_t events; /* that epoll watches for */
    recipient_t to;
    SSL_CTX *tls_context; /* until the first byte has come */
    SSL *tls;
    server_http_t *http;
    buffer_t unread;   /* plain text that is not answered yet */
    buffer_t released; /* frames of held answers */
    buffer_t unsent;   /* what the socket did not take */
    uint32_t taken, held;
    bool delivered;  /* it is on the set's list */
    bool closing;    /* takes no more queries, and closes after the last answer */
    bool peer_ended; /* nothing more will be read */
    bool ended;      /* all our bytes are sent, or in `unsent` */
    bool broken;
} connection_t;

struct connections {
    int epoll_fd;
    responder_t *responder;
    bool record_per_answer;
    LIST_HEAD(, connection) all;
    connection_t *delivered;
    server_tls_filter_t filter;
    buffer_t decrypted, answers, encrypted;
    uint8_t input[READ_BYTES];
};

connections_t *connections_new(responder_t *responder, bool record_per_answer, err_t *err)
{
    connections_t *set = calloc(1, sizeof *set);
    if (!set) {
        err_memory(err);
        return NULL;
    }
    set->responder = responder;
    set->record_per_answer = record_per_answer;
    set->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (set->epoll_fd < 0 || !server_tls_filter_init(&set->filter)) {
        err_system(err, errno, "cannot prepare for connections");
        connections_free(set);
        return NULL;
    }
    return set;
}

static void disconnect(connections_t *set, connection_t *c)
{
    if (c->events) {
        /* Closing is not enough while a child, between fork and exec, has the descriptor too. */
        epoll_ctl(set->epoll_fd, EPOLL_CTL_DEL, c->fd, NULL);
    }
    if (c->fd >= 0) {
        close(c->fd);
    }
    SSL_free(c->tls);
    server_http_free(c->http);
    buffer_free(&c->unread);
    buffer_free(&c->released);
    buffer_free(&c->unsent);
    *c = (connection_t){.link = c->link, .fd = -1, .held = c->held, .broken = true};
}

void connections_free(connections_t *set)
{
    if (!set) {
        return;
    }
    for (connection_t *c = LIST_FIRST(&set->all), *next; c; c = next) {
        next = LIST_NEXT(c, link);
        disconnect(set, c);
        free(c);
    }
    if (set->epoll_fd >= 0) {
        close(set->epoll_fd);
    }
    server_tls_filter_free(&set->filter);
    buffer_free(&set->decrypted);
    buffer_free(&set->answers);
    buffer_free(&set->encrypted);
    free(set);
}

int connections_fd(const connections_t *set)
{
    return set->epoll_fd;
}

/* Empties a buffer of the thread. If memory ran out, that ends this connection and not the rest. */
static void recycle(connection_t *c, buffer_t *buffer)
{
    if (buffer->failed) {
        c->broken = true;
        buffer_free(buffer);
    }
    buffer->size = 0;
}

static void consume(buffer_t *buffer, size_t size)
{
    if (size == buffer->size) {
        buffer_free(buffer);
    } else {
        buffer_consume(buffer, size);
    }
}

static size_t send_some(connection_t *c, const buffer_t *bytes)
{
    ssize_t sent = send(c->fd, bytes->bytes, bytes->size, MSG_NOSIGNAL);
    c->broken |= sent < 0 && errno != EAGAIN && errno != EINTR;
    return sent < 0 ? 0 : (size_t)sent;
}

/* Sends `plain` in one write and empties it. */
static void transmit(connections_t *set, connection_t *c, buffer_t *plain, bool last)
{
    buffer_t *wire = plain;
    if (c->tls) {
        wire = &set->encrypted;
        server_tls_encrypt(c->tls, plain, last, wire);
    }
    if (wire->size > 0 && !c->broken) {
        size_t sent = c->unsent.size == 0 ? send_some(c, wire) : 0;
        buffer_append(&c->unsent, wire->bytes + sent, wire->size - sent);
        c->broken |= c->unsent.failed;
    }
    recycle(c, plain);
    recycle(c, wire);
}

static bool can_send(const connection_t *c)
{
    return c->unsent.size == 0 && !c->broken;
}

static void take_query(connections_t *set, connection_t *c, const uint8_t *query, size_t size)
{
    answer_t answer;
    fate_t fate = responder_take(set->responder, query, size, &c->to, &answer);
    if (fate == FATE_ANSWER) {
        uint8_t *frame = buffer_reserve(&set->answers, LENGTH_BYTES + (size_t)answer.size);
        if (frame) {
            wire_store_u16(frame, answer.size);
            answer_write(&answer, frame + LENGTH_BYTES);
            set->answers.size += LENGTH_BYTES + (size_t)answer.size;
        }
    } else if (fate == FATE_HELD) {
        c->held++;
    } else {
        return;
    }
    uint32_t limit = set->responder->faults.close_after;
    c->closing = limit > 0 && ++c->taken == limit;
}

/* Answers whole frames for as long as the peer reads. Returns the bytes that are done with. */
static size_t answer_frames(connections_t *set, connection_t *c, const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    while (size - at >= LENGTH_BYTES && !c->closing && can_send(c)) {
        size_t length = wire_load_u16(bytes + at);
        if (length > size - at - LENGTH_BYTES) {
            break;
        }
        take_query(set, c, bytes + at + LENGTH_BYTES, length);
        at += LENGTH_BYTES + length;
        if (set->answers.size >= WRITE_ENOUGH_BYTES) {
            transmit(set, c, &set->answers, false);
        }
    }
    transmit(set, c, &set->answers, false);
    return c->closing ? size : at;
}

static void take_frames(connections_t *set, connection_t *c, const uint8_t *bytes, size_t size)
{
    if (c->unread.size > 0) {
        buffer_append(&c->unread, bytes, size);
        c->broken |= c->unread.failed;
        consume(&c->unread, answer_frames(set, c, c->unread.bytes, c->unread.size));
    } else {
        size_t done = answer_frames(set, c, bytes, size);
        if (done < size) {
            buffer_append(&c->unread, bytes + done, size - done);
            c->broken |= c->unread.failed;
        }
    }
}

static void send_http(connections_t *set, connection_t *c)
{
    bool singly = c->tls && set->record_per_answer;
    for (bool more = true; more && can_send(c) && !c->closing;) {
        c->closing = !server_http_send(c->http, &set->answers, WRITE_ENOUGH_BYTES, singly);
        more = set->answers.size > 0;
        if (singly && set->encrypted.size < WRITE_ENOUGH_BYTES) {
            server_tls_encrypt(c->tls, &set->answers, false, &set->encrypted);
            recycle(c, &set->answers);
        } else {
            transmit(set, c, &set->answers, false);
        }
    }
    transmit(set, c, &set->answers, false);
}

/* Takes plain text, if any, and sends all that can be sent. */
static void advance(connections_t *set, connection_t *c, const uint8_t *bytes, size_t size)
{
    set->responder->now_ns = clock_now_ns();
    if (!c->http) {
        take_frames(set, c, bytes, size);
        return;
    }
    if (size > 0 && !c->closing && !server_http_receive(c->http, bytes, size, &c->held)) {
        c->broken = true;
    }
    send_http(set, c);
}

static void receive(connections_t *set, connection_t *c)
{
    ssize_t size = recv(c->fd, set->input, sizeof set->input, 0);
    if (size <= 0) {
        c->peer_ended = size == 0;
        c->broken |= size < 0 && errno != EAGAIN && errno != EINTR;
        return;
    }
    if (c->ended) {
        return;
    }
    if (c->tls_context && (!c->http || set->input[0] == TLS_HANDSHAKE_RECORD)) {
        c->tls = server_tls_accept(c->tls_context, &set->filter);
        c->broken |= !c->tls;
    }
    c->tls_context = NULL;
    if (c->tls) {
        c->peer_ended = !server_tls_decrypt(c->tls, set->input, (size_t)size, &set->decrypted);
        if (c->http && !SSL_is_init_finished(c->tls)) {
            transmit(set, c, &set->answers, false); /* our SETTINGS must wait for the handshake */
        } else {
            advance(set, c, set->decrypted.bytes, set->decrypted.size);
        }
        recycle(c, &set->decrypted);
    } else if (!c->broken) {
        advance(set, c, set->input, (size_t)size);
    }
}

static void resume_sending(connections_t *set, connection_t *c)
{
    consume(&c->unsent, send_some(c, &c->unsent));
    if (can_send(c) && !c->ended && (!c->tls || SSL_is_init_finished(c->tls))) {
        advance(set, c, NULL, 0);
    }
}

static void watch(connections_t *set, connection_t *c, uint32_t events)
{
    if (events != c->events) {
        int change = !events ? EPOLL_CTL_DEL : c->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
        struct epoll_event event = {.events = events, .data.ptr = c};
        c->broken |= epoll_ctl(set->epoll_fd, change, c->fd, &event) != 0;
        c->events = events;
    }
}

/* Decides what the connection waits for next, and may free it. */
static void settle(connections_t *set, connection_t *c)
{
    if ((c->closing || c->peer_ended) && c->held == 0 && can_send(c)) {
        if (!c->ended) {
            c->ended = true;
            transmit(set, c, &set->answers, true);
        }
        /* Closing with queries unread would be a reset, which can overtake the last answers. */
        if (can_send(c)) {
            c->broken = c->peer_ended || shutdown(c->fd, SHUT_WR) != 0;
        }
    }
    if (!c->broken) {
        watch(set, c, c->unsent.size > 0 ? EPOLLOUT : c->peer_ended ? 0 : EPOLLIN);
    }
    if (c->broken) {
        disconnect(set, c);
        if (c->held == 0) {
            LIST_REMOVE(c, link);
            free(c);
        }
    }
}

void connections_add(connections_t *set, int fd, const address_t *peer, transport_kind_t transport,
                     SSL_CTX *tls)
{
    connection_t *c = malloc(sizeof *c);
    if (!c) {
        close(fd);
        return;
    }
    *c = (connection_t){.fd = fd, .to = {.peer = *peer, .connection = c}, .tls_context = tls};
    LIST_INSERT_HEAD(&set->all, c, link);
    if (transport == TRANSPORT_DOH) {
        c->http = server_http_new(set->responder, &c->to);
        c->broken = !c->http;
    }
    settle(set, c);
}

void connections_serve(connections_t *set)
{
    struct epoll_event events[EVENTS];
    int count = epoll_wait(set->epoll_fd, events, EVENTS, 0);
    for (int i = 0; i < count; i++) {
        connection_t *c = events[i].data.ptr;
        if (c->unsent.size > 0) {
            resume_sending(set, c);
        } else {
            receive(set, c);
        }
        settle(set, c);
    }
}

void connections_deliver(connections_t *set, const held_answer_t *held)
{
    connection_t *c = held->to.connection;
    c->held--;
    if (c->http) {
        server_http_deliver(c->http, held);
    } else if (!c->broken) {
        uint8_t length[LENGTH_BYTES];
        wire_store_u16(length, held->size);
        buffer_append(&c->released, length, sizeof length);
        buffer_append(&c->released, held->bytes, held->size);
    }
    if (!c->delivered) {
        c->delivered = true;
        c->next_delivered = set->delivered;
        set->delivered = c;
    }
}

void connections_flush(connections_t *set)
{
    while (set->delivered) {
        connection_t *c = set->delivered;
        set->delivered = c->next_delivered;
        c->delivered = false;
        if (c->http) {
            send_http(set, c);
        } else {
            transmit(set, c, &c->released, false);
            buffer_free(&c->released);
        }
        settle(set, c);
    }
}

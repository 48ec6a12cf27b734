/* The life of one client's TCP or TLS connection. It connects only when it has something to send,
 * every state that waits on the server has a deadline, and failures back off. */
#pragma once

#include "dnstide/net/arrival.h"
#include "dnstide/net/protocol.h"
#include "dnstide/net/tls.h"

#define CONNECTION_READ_BYTES 65536

typedef enum {
    CONNECTION_CLOSED,
    CONNECTION_RESTING, /* backing off until the deadline */
    CONNECTION_CONNECTING,
    CONNECTION_SECURING,
    CONNECTION_GREETING,
    CONNECTION_OPEN
} connection_state_t;

/* All zeros is a closed one. */
typedef struct {
    connection_state_t state;
    int fd;
    uint32_t attempt; /* its number among the pair's */
    uint16_t port;
    bool was_open;         /* this client has had a connection before */
    bool heard;            /* bytes have come since the handshake */
    uint32_t quota;        /* queries that it may still carry */
    time_ns_t began_ns;    /* of this attempt */
    time_ns_t deadline_ns; /* 0 for none */
    duration_ns_t backoff_ns;
    buffer_t unsent; /* the rest of a batch that the socket did not take */
    tls_t tls;
    conversation_t talk;
} connection_t;

/* What one pair's connections share. */
typedef struct {
    transport_t transport;
    transport_setup_t setup;
    const protocol_t *protocol;
    int epoll_fd;
    connection_t *connections;
    uint32_t used;       /* no connection from this number on was ever opened */
    uint32_t handshakes; /* under way */
    time_ns_t last_handshake_ns;
    time_ns_t next_deadline_ns; /* no connection's is earlier */
    uint32_t attempts;
    uint64_t refusals;
    bool reached;  /* a server has sent something, or holds a connection open in silence */
    bool draining; /* the connections know that sending has ended */
    arrival_clock_t arrival;
    buffer_t plain, cipher; /* the batch being written */
    uint8_t received[CONNECTION_READ_BYTES], decrypted[CONNECTION_READ_BYTES];
} stream_t;

void connection_start(stream_t *stream, uint32_t client);
void connection_serve(stream_t *stream, uint32_t client);
void connection_on_event(stream_t *stream, uint64_t epoll_data, uint32_t epoll_events);
void connection_on_deadline(stream_t *stream, uint32_t client);

/* Stops delaying acknowledgements, which no further query will carry. A server that uses Nagle's
 * algorithm would hold its last answers for them, 40 ms that only the end of the test causes. */
void connection_drain(stream_t *stream, uint32_t client);

/* Closes in good order and forgets the client. It tells the engine nothing. */
void connection_release(stream_t *stream, uint32_t client);

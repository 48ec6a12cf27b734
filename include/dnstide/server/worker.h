/* One thread of the test server, with a socket of its own for each transport. */
#pragma once

#include "dnstide/server/responder.h"
#include "dnstide/server/tls.h"

#define SERVER_TRANSPORTS (TRANSPORT_DOH + 1)

/* What the threads share. Only `stall` changes while they run. */
typedef struct {
    server_config_t config;
    SSL_CTX *tls[SERVER_TRANSPORTS];
    int stop_fd; /* they end when it is readable */
    stall_state_t stall;
} worker_shared_t;

typedef struct worker worker_t;

/* Borrows `sockets`, of which those that are not wanted are -1. */
worker_t *worker_start(worker_shared_t *shared, uint32_t index,
                       const int sockets[SERVER_TRANSPORTS], err_t *err);

/* Waits for the thread and frees the worker. Returns the number of queries that it received. */
uint64_t worker_join(worker_t *worker);

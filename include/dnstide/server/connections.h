/* One thread's TCP, DoT and DoH connections. */
#pragma once

#include "dnstide/server/responder.h"
#include "dnstide/server/tls.h"

typedef struct connections connections_t;

connections_t *connections_new(responder_t *responder, bool record_per_answer, err_t *err);

/* Closes them all. No held answer may be delivered afterwards. */
void connections_free(connections_t *set);

/* Readable when connections_serve has work. */
int connections_fd(const connections_t *set);

/* Takes over `fd`, which does not block. `tls` is NULL for plain TCP. */
void connections_add(connections_t *set, int fd, const address_t *peer, transport_kind_t transport,
                     SSL_CTX *tls);

/* Reads, answers and writes on those that are ready, without waiting. */
void connections_serve(connections_t *set);

/* Queues an answer on its connection. Call connections_flush before any other function. */
void connections_deliver(connections_t *set, const held_answer_t *held);
void connections_flush(connections_t *set);

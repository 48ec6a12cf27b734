/* One thread's UDP socket: batches in, batches out. */
#pragma once

#include "dnstide/server/responder.h"

typedef struct datagrams datagrams_t;

/* Borrows `fd`, which is bound to `address`. */
datagrams_t *datagrams_new(int fd, const address_t *address, offload_t offload,
                           responder_t *responder, err_t *err);
void datagrams_free(datagrams_t *datagrams);

/* Reads and answers one batch, without waiting. True if more may be there. */
bool datagrams_serve(datagrams_t *datagrams);

/* Adds an answer to the next batch, which leaves when it is full or flushed. */
void datagrams_deliver(datagrams_t *datagrams, const held_answer_t *held);
void datagrams_flush(datagrams_t *datagrams);

/* DNS over HTTP/2 for one connection, as a filter between buffers. Needs HAVE_NGHTTP2; without it
 * server_http_new returns NULL. */
#pragma once

#include "dnstide/base/buffer.h"
#include "dnstide/server/responder.h"

typedef struct server_http server_http_t;

/* `to` names the connection. NULL when out of memory. */
server_http_t *server_http_new(responder_t *responder, const recipient_t *to);
void server_http_free(server_http_t *http);

/* Takes the peer's bytes, and adds to `*held` the answers that the responder kept for later. False
 * if the connection cannot go on. */
bool server_http_receive(server_http_t *http, const uint8_t *bytes, size_t size, uint32_t *held);

void server_http_deliver(server_http_t *http, const held_answer_t *held);

/* Appends frames to `out` until there are no more, it holds `enough`, or with `one_body` it holds
 * a DATA frame. False once the session is over, after a GOAWAY or an error. */
bool server_http_send(server_http_t *http, buffer_t *out, size_t enough, bool one_body);

/* Opening a client's socket, and waiting on many. */
#pragma once

#include "dnstide/net/transport.h"

#include <sys/epoll.h>

const address_t *socket_server(const transport_setup_t *setup, uint32_t client);

/* A non-blocking socket of `type` with arrival stamps, bound as configured. -1 with errno set. */
int socket_open(const transport_setup_t *setup, uint32_t client, int type, err_t *err);

/* Starts to connect and learns the local port. Returns 0 or an errno. */
int socket_connect(const transport_setup_t *setup, uint32_t client, int fd, uint16_t *port);

/* Tells the user if the kernel granted less than `-b` asked for. Returns the bytes that the
 * receive buffer holds, the kernel's bookkeeping included. */
size_t socket_check_buffers(const transport_setup_t *setup, int fd);

/* Records `error_number` in `health` as a sentence that names the server. */
void socket_note_error(const transport_setup_t *setup, uint32_t client, int error_number,
                       transport_health_t *health);

/* Waits for an event or a monotonic `deadline`, to the nanosecond. Then hands over events until
 * none is left, or each of so many `sockets` has had its turn. */
void socket_poll(int epoll_fd, uint32_t sockets, time_ns_t deadline, transport_t *transport,
                 void (*on_event)(transport_t *transport, const struct epoll_event *event));

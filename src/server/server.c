#include "dnstide/server/server.h"

#include "dnstide/base/macros.h"
#include "dnstide/server/worker.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define BACKLOG 65535 /* the kernel cuts it to net.core.somaxconn */
#define PORT_ATTEMPTS 100

typedef struct {
    int sockets[SERVER_TRANSPORTS];
    worker_t *worker;
} lane_t;

struct server {
    worker_shared_t shared; /* its ports are those that were bound */
    lane_t lanes[];
};

const char *server_transport_name(transport_kind_t transport)
{
    static const char *const names[] = {"UDP", "TCP", "DoT", "DoH"};
    return names[transport];
}

static bool enable(int fd, int level, int name)
{
    return setsockopt(fd, level, name, &(int){1}, sizeof(int)) == 0;
}

/* The first socket asks for SO_REUSEPORT only once it is bound. So it fails on a port that another
 * server has, where it would otherwise take half of that server's queries. */
static bool bind_socket(int fd, address_t *address, bool stream, bool first, bool shared)
{
    if (address->any.sa_family == AF_INET6) {
        setsockopt(fd, SOL_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    }
    socklen_t size = address_size(address);
    return (!stream ||
            (enable(fd, SOL_SOCKET, SO_REUSEADDR) && enable(fd, SOL_TCP, TCP_NODELAY))) &&
           (first || enable(fd, SOL_SOCKET, SO_REUSEPORT)) && bind(fd, &address->any, size) == 0 &&
           (!shared || enable(fd, SOL_SOCKET, SO_REUSEPORT)) &&
           (!stream || listen(fd, BACKLOG) == 0) && getsockname(fd, &address->any, &size) == 0;
}

/* Gives each thread a socket on `port`. Returns 0 or an errno, which `err` then explains. */
static int open_sockets(server_t *server, transport_kind_t transport, uint16_t port, err_t *err)
{
    server_config_t *config = &server->shared.config;
    address_t address = config->address;
    address_set_port(&address, port);
    bool stream = transport != TRANSPORT_UDP;
    /* UDP sends may block, so that a full device queue loses no answer. */
    int type = SOCK_CLOEXEC | (stream ? SOCK_STREAM | SOCK_NONBLOCK : SOCK_DGRAM);
    for (uint32_t i = 0; i < config->threads; i++) {
        int fd = socket(address.any.sa_family, type, 0);
        server->lanes[i].sockets[transport] = fd;
        if (fd < 0 || !bind_socket(fd, &address, stream, i == 0, config->threads > 1)) {
            int error = errno;
            err_system(err, error, "cannot listen for %s on %s", server_transport_name(transport),
                       address_text(&address).text);
            return error;
        }
    }
    config->ports[transport] = address_port(&address);
    return 0;
}

static void close_sockets(server_t *server)
{
    for (uint32_t i = 0; i < server->shared.config.threads; i++) {
        for (int kind = 0; kind < SERVER_TRANSPORTS; kind++) {
            int *fd = &server->lanes[i].sockets[kind];
            if (*fd >= 0) {
                close(*fd);
            }
            *fd = -1;
        }
    }
}

/* Clients expect UDP and TCP on one port, and the kernel's choice for one may be taken for the
 * other. UDP is first, so that a script that waits for a TCP port never finds UDP closed. */
static bool listen_on_all(server_t *server, const server_config_t *wanted, err_t *err)
{
    bool paired = wanted->listen[TRANSPORT_UDP] && wanted->ports[TRANSPORT_UDP] == 0 &&
                  wanted->listen[TRANSPORT_TCP] && wanted->ports[TRANSPORT_TCP] == 0;
    for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
        int error = 0;
        for (transport_kind_t kind = TRANSPORT_UDP; kind <= TRANSPORT_DOH && error == 0; kind++) {
            uint16_t port = paired && kind == TRANSPORT_TCP ? server_port(server, TRANSPORT_UDP)
                                                            : wanted->ports[kind];
            error = wanted->listen[kind] ? open_sockets(server, kind, port, err) : 0;
        }
        if (error != EADDRINUSE || !paired) {
            return error == 0;
        }
        close_sockets(server);
    }
    return false;
}

static bool launch(server_t *server, const server_config_t *config, err_t *err)
{
    worker_shared_t *shared = &server->shared;
    shared->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (shared->stop_fd < 0) {
        return err_system(err, errno, "cannot start the server");
    }
#ifndef HAVE_NGHTTP2
    if (config->listen[TRANSPORT_DOH]) {
        return err_set(err, "this build has no DoH; install libnghttp2-dev and build again");
    }
#endif
    for (transport_kind_t kind = TRANSPORT_DOT; kind <= TRANSPORT_DOH; kind++) {
        if (config->listen[kind]) {
            shared->tls[kind] = server_tls_context(config, kind, err);
            if (!shared->tls[kind]) {
                return false;
            }
        }
    }
    bool ok = listen_on_all(server, config, err);
    for (uint32_t i = 0; ok && i < shared->config.threads; i++) {
        server->lanes[i].worker = worker_start(shared, i, server->lanes[i].sockets, err);
        ok = server->lanes[i].worker != NULL;
    }
    return ok;
}

server_t *server_start(const server_config_t *config, err_t *err)
{
    uint32_t threads = MAX(config->threads, 1);
    server_t *server = calloc(1, sizeof *server + threads * sizeof(lane_t));
    if (!server) {
        err_memory(err);
        return NULL;
    }
    server->shared.config = *config;
    server->shared.config.threads = threads;
    for (uint32_t i = 0; i < threads; i++) {
        server->lanes[i] = (lane_t){.sockets = {-1, -1, -1, -1}};
    }
    if (!launch(server, config, err)) {
        server_stop(server);
        return NULL;
    }
    return server;
}

uint16_t server_port(const server_t *server, transport_kind_t transport)
{
    return server->shared.config.ports[transport];
}

uint64_t server_stop(server_t *server)
{
    if (!server) {
        return 0;
    }
    uint64_t received = 0;
    if (server->shared.stop_fd >= 0) {
        eventfd_write(server->shared.stop_fd, 1);
        for (uint32_t i = 0; i < server->shared.config.threads && server->lanes[i].worker; i++) {
            received += worker_join(server->lanes[i].worker);
        }
        close(server->shared.stop_fd);
    }
    close_sockets(server);
    for (int kind = 0; kind < SERVER_TRANSPORTS; kind++) {
        SSL_CTX_free(server->shared.tls[kind]);
    }
    free(server);
    return received;
}

#include "dnstide/server/worker.h"

#include "dnstide/base/macros.h"
#include "dnstide/server/connections.h"
#include "dnstide/server/datagrams.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Of held answers, over all threads. Beyond it queries wait in the kernel's buffers. */
#define HELD_MAX_BYTES ((size_t)512 << 20)
#define ACCEPT_PAUSE_NS (20 * NS_PER_MS)

/* How much of one kind of work is done before the others get their turn. */
#define BATCHES_PER_TURN 4
#define ACCEPTS_PER_TURN 64
#define RELEASES_PER_TURN 256

/* The sockets come first, by transport. */
enum {
    WAIT_CONNECTIONS = SERVER_TRANSPORTS,
    WAIT_TIMER,
    WAIT_STOP,
    WAIT_COUNT
};

struct worker {
    worker_shared_t *shared;
    pthread_t thread;
    int fds[WAIT_COUNT];
    responder_t responder;
    datagrams_t *datagrams;
    connections_t *connections;
    time_ns_t timer_ns;
    time_ns_t accept_again_ns; /* TIME_NEVER unless accepting is paused */
};

static void accept_connections(worker_t *worker, transport_kind_t transport)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        address_t peer;
        socklen_t size = sizeof peer;
        int fd = accept4(worker->fds[transport], &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            /* Out of descriptors, the listener stays readable, and retrying at once would spin. */
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
                worker->accept_again_ns = clock_now_ns() + ACCEPT_PAUSE_NS;
            }
            return;
        }
        connections_add(worker->connections, fd, &peer, transport, worker->shared->tls[transport]);
    }
}

static void release_due_answers(worker_t *worker, time_ns_t now)
{
    for (int i = 0; i < RELEASES_PER_TURN; i++) {
        held_answer_t *held = responder_release(&worker->responder, now);
        if (!held) {
            break;
        }
        if (held->to.connection) {
            connections_deliver(worker->connections, held);
        } else {
            datagrams_deliver(worker->datagrams, held);
        }
        free(held);
    }
    if (worker->datagrams) {
        datagrams_flush(worker->datagrams);
    }
    connections_flush(worker->connections);
}

/* A timer descriptor has none of the slack that the kernel adds to the timeout of poll. */
static void set_timer(worker_t *worker)
{
    time_ns_t deadline = MIN(responder_next_due(&worker->responder), worker->accept_again_ns);
    if (deadline != worker->timer_ns) {
        struct itimerspec when = {.it_value = clock_to_timespec(deadline)};
        timerfd_settime(worker->fds[WAIT_TIMER], TFD_TIMER_ABSTIME, &when, NULL);
        worker->timer_ns = deadline;
    }
}

/* The UDP socket is not in the epoll set, where every packet would pay for a callback. With poll,
 * only those that find the thread asleep do. */
static void wait_for_work(worker_t *worker, struct pollfd waits[WAIT_COUNT])
{
    bool full = worker->responder.held_bytes >= HELD_MAX_BYTES / worker->shared->config.threads;
    bool paused = worker->accept_again_ns != TIME_NEVER;
    for (int i = 0; i < WAIT_COUNT; i++) {
        bool listener = i >= TRANSPORT_TCP && i <= TRANSPORT_DOH;
        bool ignored = listener ? paused : full && i <= WAIT_CONNECTIONS;
        waits[i] = (struct pollfd){.fd = ignored ? -1 : worker->fds[i], .events = POLLIN};
    }
    set_timer(worker);
    poll(waits, WAIT_COUNT, -1);
}

static void *work(void *context)
{
    worker_t *worker = context;
    struct pollfd waits[WAIT_COUNT];
    do {
        wait_for_work(worker, waits);
        if (waits[WAIT_TIMER].revents) {
            time_ns_t now = clock_now_ns();
            release_due_answers(worker, now);
            if (now >= worker->accept_again_ns) {
                worker->accept_again_ns = TIME_NEVER;
            }
        }
        bool more = waits[TRANSPORT_UDP].revents;
        for (int i = 0; more && i < BATCHES_PER_TURN; i++) {
            more = datagrams_serve(worker->datagrams);
        }
        for (transport_kind_t kind = TRANSPORT_TCP; kind <= TRANSPORT_DOH; kind++) {
            if (waits[kind].revents) {
                accept_connections(worker, kind);
            }
        }
        if (waits[WAIT_CONNECTIONS].revents) {
            connections_serve(worker->connections);
        }
    } while (!waits[WAIT_STOP].revents);
    return NULL;
}

static void worker_free(worker_t *worker)
{
    for (held_answer_t *held; (held = responder_release(&worker->responder, TIME_NEVER));) {
        free(held);
    }
    connections_free(worker->connections);
    datagrams_free(worker->datagrams);
    if (worker->fds[WAIT_TIMER] >= 0) {
        close(worker->fds[WAIT_TIMER]);
    }
    free(worker);
}

static bool launch(worker_t *worker, err_t *err)
{
    const server_config_t *config = &worker->shared->config;
    worker->fds[WAIT_STOP] = worker->shared->stop_fd;
    worker->fds[WAIT_TIMER] = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (worker->fds[WAIT_TIMER] < 0) {
        return err_system(err, errno, "cannot make a timer");
    }
    worker->connections = connections_new(&worker->responder, config->record_per_answer, err);
    if (!worker->connections) {
        return false;
    }
    worker->fds[WAIT_CONNECTIONS] = connections_fd(worker->connections);
    if (worker->fds[TRANSPORT_UDP] >= 0) {
        worker->datagrams = datagrams_new(worker->fds[TRANSPORT_UDP], &config->address,
                                          config->offload, &worker->responder, err);
        if (!worker->datagrams) {
            return false;
        }
    }
    int error = pthread_create(&worker->thread, NULL, work, worker);
    if (error != 0) {
        return err_system(err, error, "cannot start a server thread");
    }
    pthread_setname_np(worker->thread, "dnstide-server");
    return true;
}

worker_t *worker_start(worker_shared_t *shared, uint32_t index,
                       const int sockets[SERVER_TRANSPORTS], err_t *err)
{
    worker_t *worker = malloc(sizeof *worker);
    if (!worker) {
        err_memory(err);
        return NULL;
    }
    /* A self-test gives both ends one seed, and they must not draw the same numbers. */
    random_t random = random_seeded(~shared->config.seed, index);
    *worker = (worker_t){
        .shared = shared,
        .responder = {.faults = shared->config.faults, .stall = &shared->stall, .random = random},
        .timer_ns = TIME_NEVER,
        .accept_again_ns = TIME_NEVER};
    for (int kind = 0; kind < SERVER_TRANSPORTS; kind++) {
        worker->fds[kind] = sockets[kind];
    }
    if (!launch(worker, err)) {
        worker_free(worker);
        return NULL;
    }
    return worker;
}

uint64_t worker_join(worker_t *worker)
{
    pthread_join(worker->thread, NULL);
    uint64_t received = worker->responder.received;
    worker_free(worker);
    return received;
}

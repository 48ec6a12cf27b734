/* The most that a generator could do over UDP: this only moves queries to a server on loopback and
 * counts what comes back, 64 to a system call. It matches, checks and times nothing. */
#include "dnstide/base/buffer.h"
#include "dnstide/base/clock.h"
#include "dnstide/base/units.h"
#include "dnstide/base/wire.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BATCH 64
#define SLOT_BYTES (65536 + 128)
#define SOCKET_BUFFER_BYTES (16 << 20)
#define LOSS_TIMEOUT_US 100000

typedef struct {
    uint64_t port, window;
    duration_ns_t length_ns;
    bool segment, two_threads;
    const char *path;

    int fd;
    struct iovec *queries;
    size_t query_count, next_query;
    sem_t room; /* batches that the window has room for */
    time_ns_t end_ns;
    uint64_t answers, lost;

    struct mmsghdr in[BATCH];
    struct iovec slots[BATCH];
    alignas(struct cmsghdr) char controls[BATCH][CMSG_SPACE(sizeof(int))];
    uint8_t input[BATCH][SLOT_BYTES];
} ceiling_t;

static void parse_arguments(ceiling_t *c, int argc, char **argv)
{
    bool ok = true;
    for (int letter; ok && (letter = getopt(argc, argv, "p:d:l:q:g2")) != -1;) {
        c->segment |= letter == 'g';
        c->two_threads |= letter == '2';
        c->path = letter == 'd' ? optarg : c->path;
        ok = letter != '?' && (letter != 'p' || units_parse_count(optarg, &c->port)) &&
             (letter != 'q' || units_parse_count(optarg, &c->window)) &&
             (letter != 'l' || units_parse_duration(optarg, &c->length_ns));
    }
    if (!ok || optind < argc || !c->path || c->port == 0 || c->port > UINT16_MAX ||
        c->length_ns == 0 || c->window < BATCH || c->window > INT32_MAX) {
        errx(1, "usage: ceiling -p PORT -d FILE -l SECONDS -q WINDOW [-g] [-2]\n"
                "  FILE holds queries, each after its length in two bytes; WINDOW is at least 64\n"
                "  -g  use UDP_SEGMENT and UDP_GRO\n"
                "  -2  send on one thread and receive on another");
    }
}

static int compare_lengths(const void *a, const void *b)
{
    return (int)((const struct iovec *)a)->iov_len - (int)((const struct iovec *)b)->iov_len;
}

/* A segmented send takes one length, so this keeps only batches that have one, and makes each
 * one piece of memory. */
static void group_by_length(ceiling_t *c, buffer_t *bytes)
{
    qsort(c->queries, c->query_count, sizeof *c->queries, compare_lengths);
    buffer_t grouped = {0};
    uint8_t *out = buffer_reserve(&grouped, bytes->size);
    size_t kept = 0;
    for (size_t i = 0; out && i + BATCH <= c->query_count; i += BATCH) {
        size_t size = c->queries[i].iov_len;
        bool alike = size == c->queries[i + BATCH - 1].iov_len;
        for (size_t j = 0; alike && j < BATCH; j++, out += size) {
            memcpy(out, c->queries[i + j].iov_base, size);
            c->queries[kept++] = (struct iovec){out, size};
        }
    }
    c->query_count = kept;
    buffer_free(bytes);
    *bytes = grouped;
}

static void load_queries(ceiling_t *c, buffer_t *bytes)
{
    FILE *file = fopen(c->path, "rb");
    if (!file) {
        err(1, "%s", c->path);
    }
    uint8_t block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;) {
        buffer_append(bytes, block, size);
    }
    fclose(file);

    buffer_t list = {0};
    for (wire_t wire = wire_over(bytes->bytes, bytes->size); wire.left > 0;) {
        size_t size = wire_u16(&wire);
        struct iovec query = {(void *)wire_take(&wire, size), size};
        buffer_append(&list, &query, wire.overrun ? 0 : sizeof query);
    }
    c->queries = (struct iovec *)list.bytes;
    c->query_count = list.size / sizeof *c->queries;
    if (c->segment && c->queries) {
        group_by_length(c, bytes);
    }
    if (bytes->failed || list.failed || c->query_count < BATCH) {
        errx(1, "cannot load a batch of queries from %s", c->path);
    }
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static void open_socket(ceiling_t *c)
{
    struct sockaddr_in server = {.sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)c->port),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct timeval timeout = {.tv_usec = LOSS_TIMEOUT_US};
    c->fd = socket(AF_INET, SOCK_DGRAM, 0);
    if (c->fd < 0 || connect(c->fd, (struct sockaddr *)&server, sizeof server) != 0 ||
        setsockopt(c->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0 ||
        !(set_option(c->fd, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER_BYTES) ||
          set_option(c->fd, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER_BYTES)) ||
        (c->segment && !set_option(c->fd, SOL_UDP, UDP_GRO, 1))) {
        err(1, "cannot set up the socket");
    }
    for (int i = 0; i < BATCH; i++) {
        c->slots[i] = (struct iovec){c->input[i], SLOT_BYTES};
        c->in[i].msg_hdr = (struct msghdr){.msg_iov = &c->slots[i], .msg_iovlen = 1};
    }
}

static void send_batch(ceiling_t *c)
{
    c->next_query = c->next_query + BATCH > c->query_count ? 0 : c->next_query;
    struct iovec *queries = c->queries + c->next_query;
    c->next_query += BATCH;

    struct mmsghdr out[BATCH];
    unsigned count = c->segment ? 1 : BATCH;
    for (unsigned i = 0; i < count; i++) {
        out[i].msg_hdr = (struct msghdr){.msg_iov = &queries[i], .msg_iovlen = 1};
    }
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(uint16_t))] = {0};
    struct iovec whole = {queries->iov_base, BATCH * queries->iov_len};
    if (c->segment) {
        out->msg_hdr.msg_iov = &whole;
        struct cmsghdr *header = (struct cmsghdr *)control;
        *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(uint16_t)),
                                   .cmsg_level = SOL_UDP,
                                   .cmsg_type = UDP_SEGMENT};
        *(uint16_t *)CMSG_DATA(header) = (uint16_t)queries->iov_len;
        out->msg_hdr.msg_control = control;
        out->msg_hdr.msg_controllen = sizeof control;
    }
    if (sendmmsg(c->fd, out, count, 0) != (int)count) {
        err(1, "cannot send");
    }
}

/* Gives the window back in whole batches. After a silence, all that was out counts as lost. */
static void receive_batch(ceiling_t *c, int flags)
{
    for (int i = 0; c->segment && i < BATCH; i++) {
        c->in[i].msg_hdr.msg_control = c->controls[i];
        c->in[i].msg_hdr.msg_controllen = sizeof c->controls[i];
    }
    uint64_t batches_before = (c->answers + c->lost) / BATCH;
    int count = recvmmsg(c->fd, c->in, BATCH, flags, NULL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        err(1, "cannot receive");
    }
    if (count < 0 && flags == MSG_WAITFORONE) {
        c->lost += c->window;
    }
    for (int i = 0; i < count; i++) {
        struct cmsghdr *coalesced = CMSG_FIRSTHDR(&c->in[i].msg_hdr);
        unsigned size = coalesced ? *(unsigned *)CMSG_DATA(coalesced) : 0;
        c->answers += size ? (c->in[i].msg_len + size - 1) / size : 1;
    }
    for (uint64_t n = batches_before; n < (c->answers + c->lost) / BATCH; n++) {
        sem_post(&c->room);
    }
}

static void *keep_sending(void *context)
{
    ceiling_t *c = context;
    while (sem_wait(&c->room) == 0 && clock_now_ns() < c->end_ns) {
        send_batch(c);
    }
    return NULL;
}

static void run(ceiling_t *c)
{
    pthread_t sender = 0;
    if (c->two_threads && pthread_create(&sender, NULL, keep_sending, c) != 0) {
        errx(1, "cannot start a thread");
    }
    while (clock_now_ns() < c->end_ns) {
        bool sending = !c->two_threads && sem_trywait(&c->room) == 0;
        if (sending) {
            send_batch(c);
        }
        receive_batch(c, sending ? MSG_DONTWAIT : MSG_WAITFORONE);
    }
    if (c->two_threads) {
        sem_post(&c->room);
        pthread_join(sender, NULL);
    }
}

int main(int argc, char **argv)
{
    static ceiling_t c;
    buffer_t bytes = {0};
    parse_arguments(&c, argc, argv);
    load_queries(&c, &bytes);
    open_socket(&c);
    sem_init(&c.room, 0, (unsigned)(c.window / BATCH));

    time_ns_t start = clock_now_ns();
    c.end_ns = start + c.length_ns;
    run(&c);
    printf("Queries completed: %" PRIu64 "\nQueries per second: %.1f\n", c.answers,
           (double)c.answers / clock_to_seconds(clock_now_ns() - start));
    free(c.queries);
    buffer_free(&bytes);
    return 0;
}

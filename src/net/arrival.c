#include "dnstide/net/arrival.h"

#include "dnstide/base/macros.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Both clocks are slewed alike, so any larger change between them is a step. */
#define STEP_NS (20 * NS_PER_US)

void arrival_clock_update(arrival_clock_t *clock, time_ns_t now, duration_ns_t offset)
{
    if (clock->offset_ns != 0 && llabs(offset - clock->offset_ns) > STEP_NS) {
        clock->old_offset_ns = clock->offset_ns;
        clock->stepped_ns = now;
    }
    clock->offset_ns = offset;
}

time_ns_t arrival_time(const arrival_clock_t *clock, time_ns_t stamp, time_ns_t now)
{
    if (stamp == 0) {
        return now;
    }
    time_ns_t arrival = stamp - clock->offset_ns;
    if (clock->stepped_ns != 0) {
        /* A packet may have been stamped before the step. Of the two readings, one that lies in the
         * future is impossible; if neither does, the later cannot flatter the server. */
        time_ns_t before_step = stamp - clock->old_offset_ns;
        if (before_step <= clock->stepped_ns && (arrival > now || before_step > arrival)) {
            arrival = before_step;
        }
    }
    return MIN(arrival, now);
}

time_ns_t arrival_stamp(struct msghdr *message, size_t *segment_size)
{
    struct timespec stamp = {0};
    int segment = 0;
    for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c)) {
        if (c->cmsg_level == SOL_SOCKET && c->cmsg_type == SCM_TIMESTAMPNS) {
            memcpy(&stamp, CMSG_DATA(c), sizeof stamp);
        } else if (c->cmsg_level == SOL_UDP && c->cmsg_type == UDP_GRO) {
            memcpy(&segment, CMSG_DATA(c), sizeof segment);
        }
    }
    *segment_size = (size_t)segment;
    return clock_from_timespec(stamp);
}

bool arrival_was_reordered(int fd)
{
    struct tcp_info info = {.tcpi_rcv_ooopack = 1}; /* a kernel before 5.4 leaves it alone */
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_rcv_ooopack > 0;
}

/* Sends a datagram to the socket itself. True unless that shows stamps being taken at reading. */
static bool stamps_work(int fd)
{
    if (send(fd, "", 0, 0) != 0) {
        return true;
    }
    time_ns_t before_reading = clock_wall_ns();
    arrival_control_t control;
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    size_t segment_size = 0;
    return recvmsg(fd, &message, MSG_DONTWAIT) != 0 ||
           arrival_stamp(&message, &segment_size) <= before_reading;
}

int arrival_stamps_enable(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in self = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof self;
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&self, size) == 0 &&
        getsockname(fd, (struct sockaddr *)&self, &size) == 0 &&
        connect(fd, (struct sockaddr *)&self, size) == 0) {
        for (int attempt = 0; attempt < 100 && !stamps_work(fd); attempt++) {
            clock_sleep_until(clock_now_ns() + NS_PER_MS);
        }
    }
    return fd;
}

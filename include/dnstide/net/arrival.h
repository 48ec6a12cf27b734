/* The kernel stamps each packet with the wall clock; this turns the stamps into monotonic times,
 * also when the wall clock is stepped. */
#pragma once

#include "dnstide/base/clock.h"

#include <stdbool.h>
#include <sys/socket.h>

/* Room for a stamp and a UDP_GRO segment size. */
typedef struct {
    _Alignas(
        struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct timespec)) + CMSG_SPACE(sizeof(int))];
} arrival_control_t;

typedef struct {
    duration_ns_t offset_ns;     /* wall minus monotonic */
    duration_ns_t old_offset_ns; /* before the last step */
    time_ns_t stepped_ns;        /* when that was seen; 0 for never */
} arrival_clock_t;

/* Call after reading packets and before converting their stamps. */
void arrival_clock_update(arrival_clock_t *clock, time_ns_t now, duration_ns_t offset);

/* Never later than `now`, which also stands in for a `stamp` of 0. */
time_ns_t arrival_time(const arrival_clock_t *clock, time_ns_t stamp, time_ns_t now);

/* The wall-clock stamp of a received message, or 0; and its GRO segment size, or 0. */
time_ns_t arrival_stamp(struct msghdr *message, size_t *segment_size);

/* Whether a TCP socket has ever received a segment ahead of its turn, or cannot tell. Such a
 * segment keeps its stamp while it waits for a retransmission, so the stamp would hide the wait. */
bool arrival_was_reordered(int fd);

/* The kernel turns stamping on in the background, and until then stamps a packet when it is read.
 * This returns a socket that keeps it on, once it works; or -1. */
int arrival_stamps_enable(void);

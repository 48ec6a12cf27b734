#include "dnstide/base/clock.h"

#include <errno.h>

static time_ns_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return clock_from_timespec(now);
}

time_ns_t clock_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

time_ns_t clock_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

duration_ns_t clock_thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

duration_ns_t clock_wall_offset_ns(void)
{
    duration_ns_t offset = 0;
    duration_ns_t narrowest = TIME_NEVER;
    for (int attempt = 0; attempt < 5 && narrowest > NS_PER_US; attempt++) {
        time_ns_t before = clock_now_ns();
        time_ns_t wall = clock_wall_ns();
        duration_ns_t width = clock_now_ns() - before;
        if (width < narrowest) {
            narrowest = width;
            offset = wall - before - width / 2;
        }
    }
    return offset;
}

void clock_sleep_until(time_ns_t deadline)
{
    struct timespec until = clock_to_timespec(deadline);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}

struct timespec clock_to_timespec(duration_ns_t value)
{
    if (value <= 0) {
        return (struct timespec){0};
    }
    return (struct timespec){.tv_sec = value / NS_PER_S, .tv_nsec = value % NS_PER_S};
}

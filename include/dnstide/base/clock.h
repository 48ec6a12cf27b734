/* Time in nanoseconds. Schedules use the monotonic clock; only records carry the wall clock. */
#pragma once

#include <stdint.h>
#include <time.h>

typedef int64_t time_ns_t;
typedef int64_t duration_ns_t;

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Later than any deadline, with room to add a duration. */
#define TIME_NEVER (INT64_MAX / 2)

time_ns_t clock_now_ns(void);
time_ns_t clock_wall_ns(void);
duration_ns_t clock_thread_cpu_ns(void);

/* Wall clock minus monotonic clock, unspoilt by preemption between the two readings. */
duration_ns_t clock_wall_offset_ns(void);

/* Sleeps until the monotonic clock reads `deadline`, through signals. */
void clock_sleep_until(time_ns_t deadline);

struct timespec clock_to_timespec(duration_ns_t value);

static inline time_ns_t clock_from_timespec(struct timespec value)
{
    return value.tv_sec * NS_PER_S + value.tv_nsec;
}

static inline double clock_to_seconds(duration_ns_t value)
{
    return (double)value / (double)NS_PER_S;
}

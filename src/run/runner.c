#include "dnstide/run/runner.h"

#include <sched.h>
#include <sys/prctl.h>

/* The longest sleep, and so the longest that a stop goes unnoticed. */
#define LONGEST_WAIT_NS (20 * NS_PER_MS)
#define READY_WAIT_NS (200 * NS_PER_US)
#define TIMER_SLACK_NS 1000
/* Replies that the kernel stamps may lie unread for this long, or for this many queries. */
#define UNREAD_NS NS_PER_MS
#define UNREAD_QUERIES 32
#define LONGEST_GATHERING_NS (500 * NS_PER_US)

#define PUBLISH(field, value) atomic_store_explicit(&(field), (value), memory_order_relaxed)

typedef struct {
    time_ns_t read_ns, receiver_wake_ns;
    uint64_t items_at_read;
} reading_t;

void control_stop(control_t *control, stop_t reason)
{
    stop_t none = STOP_NONE;
    atomic_compare_exchange_strong(&control->stop, &none, reason);
}

static time_ns_t real_now(void *context)
{
    (void)context;
    return clock_now_ns();
}

static duration_ns_t real_cpu_time(void *context)
{
    (void)context;
    return clock_thread_cpu_ns();
}

void runner_set_clock(pair_config_t *config)
{
    config->clock.now = real_now;
    config->clock.cpu_time = real_cpu_time;
}

static void publish(runner_t *runner, time_ns_t now)
{
    const pair_t *pair = &runner->pair;
    const transport_health_t *health = &pair->transport->health;
    bool hopeless = health->all_refused && !pair->replied &&
                    now - health->first_attempt_ns >= pair->config.timeout_ns;
    PUBLISH(runner->reach, health->first_attempt_ns == 0 ? REACH_UNTRIED
                           : hopeless                    ? REACH_HOPELESS
                                                         : REACH_POSSIBLE);
    PUBLISH(runner->queries, pair->queries);
    PUBLISH(runner->responses, pair->responses);
    PUBLISH(runner->lost, pair->lost);
    PUBLISH(runner->in_flight, pair->inflight.live.count);
}

static void open_and_await_start(runner_t *runner)
{
    transport_t *transport = runner->pair.transport;
    control_t *control = runner->control;
    while (control->stop == STOP_NONE && !transport->ops->open(transport)) {
        transport->ops->poll(transport, clock_now_ns() + LONGEST_WAIT_NS);
    }
    publish(runner, clock_now_ns());
    runner->phase = RUNNER_READY;
    while (control->start_ns == 0) {
        transport->ops->poll(transport, clock_now_ns() + READY_WAIT_NS);
    }
    pair_start(&runner->pair, control->start_ns, control->wall_offset_ns);
}

static void receive(pair_t *pair, reading_t *reading, time_ns_t now, time_ns_t deadline)
{
    pair->transport->ops->poll(pair->transport, deadline);
    *reading = (reading_t){.read_ns = now,
                           .receiver_wake_ns = receiver_step(pair, now),
                           .items_at_read = pair->sender.items_taken};
}

/* A sender that is about to wake anyway need not also wake for each reply, if that has a stamp and
 * holds nothing up. This halves the wake-ups. */
static bool may_read_late(const pair_t *pair, time_ns_t now, time_ns_t wake)
{
    return pair->transport->stamps_each_reply && pair->config.pace != PACE_NONE &&
           pair->sender.obstacle == OBSTACLE_NONE && wake - now <= UNREAD_NS &&
           pair->inflight.live.count < pair->config.window / 2;
}

/* Unpaced, each reply frees a place in the window, and filling those one by one would cost both
 * ends a wake-up and two system calls for each query. So a wide window lets an eighth of its
 * replies gather first, which their stamps make harmless. */
static bool may_gather(const pair_t *pair)
{
    return pair->transport->stamps_each_reply && pair->config.pace == PACE_NONE &&
           pair->sender.obstacle == OBSTACLE_WINDOW && pair->config.window >= WIDE_WINDOW;
}

static void gather_replies(pair_t *pair, reading_t *reading, time_ns_t now)
{
    receive(pair, reading, now, 0);
    uint32_t room = pair->config.window - pair->inflight.live.count;
    uint32_t wanted = pair->config.window / 8;
    if (room < wanted) {
        duration_ns_t sending = now - (pair->start_ns - pair->config.warmup_ns);
        double each = (double)sending / (double)(pair->sender.items_taken + 1);
        clock_sleep_until(now + (duration_ns_t)MIN(each * (wanted - room), LONGEST_GATHERING_NS));
        receive(pair, reading, clock_now_ns(), 0);
    }
}

static void take_turns(runner_t *runner, reading_t *reading)
{
    pair_t *pair = &runner->pair;
    time_ns_t wake = sender_step(pair, clock_now_ns());
    time_ns_t now = clock_now_ns();
    duration_ns_t spin = runner->control->spin_below_ns;
    if (pair_finished(pair) || (spin > 0 && wake - now < spin)) {
        receive(pair, reading, now, 0);
    } else if (may_gather(pair)) {
        gather_replies(pair, reading, now);
    } else if (may_read_late(pair, now, wake)) {
        if (now - reading->read_ns >= UNREAD_NS ||
            pair->sender.items_taken - reading->items_at_read >= UNREAD_QUERIES) {
            receive(pair, reading, now, 0);
        }
        if (wake > now) {
            clock_sleep_until(wake);
        }
    } else {
        /* A query sent just now may be the only one, and expire before the receiver's last plan. */
        duration_ns_t longest = MIN(LONGEST_WAIT_NS, pair->config.timeout_ns);
        receive(pair, reading, now, MIN(MIN(wake, reading->receiver_wake_ns), now + longest));
    }
    publish(runner, now);
}

static void *work(void *argument)
{
    runner_t *runner = argument;
    pair_t *pair = &runner->pair;
    prctl(PR_SET_NAME, "dnstide-pair");
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    open_and_await_start(runner);

    reading_t reading = {0};
    while (!pair_finished(pair)) {
        if (pair->out_of_memory || pair->ledger.exhausted) {
            control_stop(runner->control, STOP_ERROR);
        }
        stop_t stop = atomic_load_explicit(&runner->control->stop, memory_order_relaxed);
        if (stop == STOP_NONE) {
            take_turns(runner, &reading);
        } else {
            receive(pair, &reading, clock_now_ns(), 0);
            pair_stop(pair, clock_now_ns(), stop == STOP_UNREACHABLE);
        }
        if (pair->sender.done) {
            PUBLISH(runner->phase, RUNNER_DRAINING);
        }
    }
    pair_conclude(pair);
    publish(runner, clock_now_ns());
    runner->phase = RUNNER_FINISHED;
    while (!ledger_close(&pair->ledger)) {
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    }
    return NULL;
}

bool runner_start(runner_t *runner, err_t *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (runner->cpu >= 0) {
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET((size_t)runner->cpu, &only);
        pthread_attr_setaffinity_np(&attributes, sizeof only, &only);
    }
    int error = pthread_create(&runner->thread, &attributes, work, runner);
    pthread_attr_destroy(&attributes);
    runner->started = error == 0;
    return runner->started || err_system(err, error, "cannot start a thread");
}

void runner_join(runner_t *runner)
{
    if (runner->started) {
        pthread_join(runner->thread, NULL);
    }
}

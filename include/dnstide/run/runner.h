/* The thread of one pair: the thin loop that sleeps between the steps. */
#pragma once

#include "dnstide/base/macros.h"
#include "dnstide/run/plan.h"

#include <pthread.h>
#include <stdatomic.h>

typedef enum {
    STOP_NONE,
    STOP_SIGNAL,
    STOP_UNREACHABLE,
    STOP_ERROR
} stop_t;

/* Read by all runners. Each field is written once, so the line stays in every core's cache. */
typedef struct {
    _Alignas(CACHE_LINE_BYTES) _Atomic time_ns_t start_ns; /* 0 until the clock starts */
    duration_ns_t wall_offset_ns;                          /* published by `start_ns` */
    _Atomic stop_t stop;
    duration_ns_t spin_below_ns;
} control_t;

/* The first reason stands. */
void control_stop(control_t *control, stop_t reason);

typedef enum {
    RUNNER_OPENING,
    RUNNER_READY,
    RUNNER_DRAINING,
    RUNNER_FINISHED /* though it may still be handing its last intervals to a slow reporter */
} runner_phase_t;

typedef enum {
    REACH_UNTRIED,
    REACH_POSSIBLE,
    REACH_HOPELESS /* for a whole timeout, every attempt was refused */
} reach_t;

/* Allocated on cache lines of its own. */
typedef struct {
    /* Published for the other threads, which look a few dozen times a second. */
    _Alignas(CACHE_LINE_BYTES) _Atomic runner_phase_t phase;
    _Atomic reach_t reach;
    _Atomic uint64_t queries, responses, lost, in_flight;

    /* The runner's own until it is joined. */
    _Alignas(CACHE_LINE_BYTES) pair_t pair;
    control_t *control;
    int cpu; /* or -1 */
    pthread_t thread;
    bool started;
} runner_t;

/* Gives a pair the real clocks. */
void runner_set_clock(pair_config_t *config);

/* The thread ends only after `control->start_ns` is set and its intervals are collected. */
MUST_CHECK bool runner_start(runner_t *runner, err_t *err);
void runner_join(runner_t *runner);

/* A run of resource samples alone. */
#pragma once

#include "dnstide/monitor/watch.h"

typedef struct {
    duration_ns_t interval_ns;
    duration_ns_t time_limit_ns; /* 0 for none */
    const char *label;
    const char *const *params; /* only copied into the header */
    size_t param_count;
    remarks_t remarks; /* also gets each warning */
} monitor_config_t;

/* Blocks until the time limit, a signal or the end of what is watched. False if the sink failed. */
MUST_CHECK bool monitor_run(watch_t *watch, const monitor_config_t *config, const sink_t *sink,
                            err_t *err);

/* What the main thread does on the test's clock: the commands of --at and the samples of --watch.
 */
#pragma once

#include "dnstide/monitor/watch.h"
#include "dnstide/run/mailbox.h"
#include "dnstide/run/run.h"

#include <sys/types.h>

typedef struct {
    pid_t child; /* 0 before its start and after its end */
    time_ns_t began_ns;
} errand_command_t;

typedef struct {
    const run_config_t *config;
    mailbox_t *mailbox;
    errand_command_t *commands;
    watch_t *watch; /* NULL without --watch, and once the sampling is over */
    time_ns_t start_ns, sample_ns;
    bool was_late;
    duration_ns_t wall_offset_ns;
} errands_t;

MUST_CHECK bool errands_init(errands_t *errands, const run_config_t *config, mailbox_t *mailbox,
                             err_t *err);
void errands_free(errands_t *errands);
void errands_start(errands_t *errands, time_ns_t start, duration_ns_t wall_offset);

/* Does what is due, and returns when to be called again. */
time_ns_t errands_step(errands_t *errands, time_ns_t now, bool sending);

/* Gives commands that still run until `deadline`, and reports those that have not run or ended. */
void errands_finish(errands_t *errands, time_ns_t deadline);

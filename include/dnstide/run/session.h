/* Everything that one run owns. */
#pragma once

#include "dnstide/run/errands.h"
#include "dnstide/run/plan.h"
#include "dnstide/run/reporter.h"

typedef struct {
    control_t control;
    const run_config_t *config;
    plan_t plan;
    struct tls_context *tls;
    int stamps_fd;
    runner_t **runners;
    bool workload_started;
    mailbox_t mailbox;
    errands_t errands;
    reporter_t reporter;

    run_header_t header;
    char runid[24], host[256];
    buffer_t servers;
} session_t;

/* Opens the sockets and starts the workload, but no thread. Close it whatever the result. */
MUST_CHECK bool session_open(session_t *session, const run_config_t *config, const sink_t *sink,
                             err_t *err);
void session_close(session_t *session);

/* Once all threads are joined: judges the run, and gives the sink the warnings and the sum. */
MUST_CHECK bool session_sum_up(session_t *session, run_result_t *result, err_t *err);

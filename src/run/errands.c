#include "dnstide/run/errands.h"

#include "dnstide/base/command.h"
#include "dnstide/base/interrupt.h"
#include "dnstide/base/macros.h"
#include "dnstide/base/units.h"

#include <stdlib.h>

/* How closely the end of a command is timed. */
#define REAP_NS (2 * NS_PER_MS)

bool errands_init(errands_t *errands, const run_config_t *config, mailbox_t *mailbox, err_t *err)
{
    *errands =
        (errands_t){.config = config,
                    .mailbox = mailbox,
                    .commands = calloc(config->command_count + 1, sizeof *errands->commands)};
    if (!errands->commands) {
        return err_memory(err);
    }
    return !config->watch || (errands->watch = watch_open(config->watch, err));
}

static void end_sampling(errands_t *errands)
{
    if (errands->watch) {
        watch_close(errands->watch);
        errands->watch = NULL;
        mailbox_post_sample(errands->mailbox, NULL);
    }
}

void errands_free(errands_t *errands)
{
    end_sampling(errands);
    free(errands->commands);
}

void errands_start(errands_t *errands, time_ns_t start, duration_ns_t wall_offset)
{
    errands->start_ns = errands->sample_ns = start;
    errands->wall_offset_ns = wall_offset;
}

static void take_sample(errands_t *errands)
{
    duration_ns_t tolerance = MAX(errands->config->interval_ns / 4, 50 * NS_PER_MS);
    bool late = clock_now_ns() - errands->sample_ns > tolerance;
    posted_sample_t sample = {.off_time = late || errands->was_late};
    errands->was_late = late;
    err_t ending;
    if (!watch_sample(errands->watch, &sample.resources, &ending)) {
        mailbox_warn(errands->mailbox, "watch_ended", 1, "%s", ending.text);
        end_sampling(errands);
        return;
    }
    mailbox_slot_t slot = {errands->mailbox, "watch_incomplete"};
    remarks_t remarks = mailbox_remarks(&slot);
    watch_tell(errands->watch, &remarks);
    if (errands->sample_ns != errands->start_ns) { /* the first only sets the baseline */
        mailbox_post_sample(errands->mailbox, &sample);
    }
    errands->sample_ns += errands->config->interval_ns;
}

static void report_command(errands_t *errands, size_t index, time_ns_t end, int status)
{
    mailbox_post_event(
        errands->mailbox,
        &(event_t){.kind = EVENT_COMMAND,
                   .time_ns = errands->commands[index].began_ns + errands->wall_offset_ns,
                   .text = errands->config->commands[index].text,
                   .command = {end ? end + errands->wall_offset_ns : 0, status}});
    errands->commands[index].child = 0;
}

/* Returns when to look at it again. */
static time_ns_t tend_command(errands_t *errands, size_t index, time_ns_t now, bool sending)
{
    const run_command_t *wanted = &errands->config->commands[index];
    errand_command_t *command = &errands->commands[index];
    time_ns_t due = errands->start_ns + wanted->at_ns;
    if (command->began_ns == 0) {
        if (!sending || now < due) {
            return sending ? due : TIME_NEVER;
        }
        err_t err;
        command->began_ns = clock_now_ns();
        if (!command_start(wanted->text, NULL, false, &command->child, &err)) {
            command->child = 0;
            mailbox_warn(errands->mailbox, "command_not_run", 1, "--at: %s", err.text);
        }
    }
    int status = 0;
    if (command->child && command_ended(command->child, false, &status)) {
        report_command(errands, index, clock_now_ns(), status);
    }
    return command->child ? now + REAP_NS : TIME_NEVER;
}

time_ns_t errands_step(errands_t *errands, time_ns_t now, bool sending)
{
    while (errands->watch && now >= errands->sample_ns) {
        take_sample(errands);
    }
    if (errands->watch && !sending) {
        take_sample(errands); /* for a last interval that was cut short */
        end_sampling(errands);
    }
    time_ns_t wake = errands->watch ? errands->sample_ns : TIME_NEVER;
    for (size_t i = 0; i < errands->config->command_count; i++) {
        time_ns_t next = tend_command(errands, i, now, sending);
        wake = MIN(wake, next);
    }
    return wake;
}

void errands_finish(errands_t *errands, time_ns_t deadline)
{
    time_ns_t wake = 0;
    while ((wake = errands_step(errands, clock_now_ns(), false)) <= deadline &&
           interrupt_sleep_until(wake)) {
    }
    for (size_t i = 0; i < errands->config->command_count; i++) {
        const run_command_t *wanted = &errands->config->commands[i];
        if (errands->commands[i].child) {
            report_command(errands, i, 0, 0);
        } else if (errands->commands[i].began_ns == 0) {
            mailbox_warn(errands->mailbox, "command_not_run", 1,
                         "The command of --at %s did not run, because sending had ended: %.200s",
                         units_duration(wanted->at_ns).text, wanted->text);
        }
    }
}

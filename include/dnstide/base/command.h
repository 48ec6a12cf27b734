/* A user's shell command as a child process. It reads nothing, and what it prints goes to our
 * standard error, so that it can neither eat queries nor enter the JSON. */
#pragma once

#include "dnstide/base/error.h"

#include <sys/types.h>

/* Starts `/bin/sh -c text`. `environment` is NULL, or NAME=VALUE strings up to a NULL that are
 * added to ours. With `own_group` the child leads a process group, out of the terminal's reach. */
MUST_CHECK bool command_start(const char *text, const char *const *environment, bool own_group,
                              pid_t *child, err_t *err);

/* True once the child has ended, with its exit status, or 128 plus the signal that ended it. */
bool command_ended(pid_t child, bool wait, int *status);

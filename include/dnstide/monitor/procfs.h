/* The kernel's small text files under /proc and /sys. */
#pragma once

#include "dnstide/base/buffer.h"

#include <limits.h>
#include <sys/types.h>

typedef struct {
    char text[PATH_MAX];
} procfs_path_t;

/* Empty, which names no file, if it would be too long. */
procfs_path_t procfs_path(const char *format, ...) PRINTF_LIKE(1, 2);

/* The text of `directory`/`name`, valid until `scratch` is used again. NULL on failure, with errno
 * set as well as `err`. */
const char *procfs_read(const char *directory, const char *name, buffer_t *scratch, err_t *err);

/* What follows `label` on the first line that starts with it, or NULL. */
const char *procfs_after(const char *text, const char *label);

/* The number that is word `index`, from 0, of the line at `text`, which may be NULL. */
MUST_CHECK bool procfs_number(const char *text, unsigned index, uint64_t *value);

/* Appends each number of a list, such as cgroup.procs, to an array of pid_t. */
void procfs_append_pids(const char *text, buffer_t *pids);

typedef struct {
    pid_t parent;
    char state;
    uint64_t threads;
    uint64_t reaped_ticks; /* CPU time of the children that it has waited for */
    uint64_t start_ticks;  /* tells apart the processes that have had one ID */
} procfs_stat_t;

/* False if there is no such process. */
MUST_CHECK bool procfs_stat(pid_t pid, buffer_t *scratch, procfs_stat_t *stat);

/* Whether any of its threads has yet to end. */
bool procfs_is_running(const procfs_stat_t *stat);

/* The directory that shows a running process's memory and network. False if it has ended. */
MUST_CHECK bool procfs_live_directory(pid_t pid, buffer_t *scratch, procfs_path_t *directory);

/* The sum of the proportional set sizes of an array of pid_t. Those that have ended have none. */
MUST_CHECK bool procfs_pss(const buffer_t *pids, buffer_t *scratch, uint64_t *bytes, err_t *err);

/* A control group of version 2, with those below it. */
#pragma once

#include "dnstide/monitor/procfs.h"

/* Finds the directory for `name`: a path, or a name as /proc/PID/cgroup shows it. */
MUST_CHECK bool cgroup_find(const char *name, procfs_path_t *directory, err_t *err);

/* Since the group was made. */
MUST_CHECK bool cgroup_cpu_time(const char *directory, buffer_t *scratch, uint64_t *total_ns,
                                err_t *err);

/* False if the group has no memory controller. */
MUST_CHECK bool cgroup_memory(const char *directory, buffer_t *scratch, uint64_t *bytes);

/* Appends its processes to an array of pid_t. One of another PID namespace is listed as 0. */
void cgroup_list(const char *directory, buffer_t *scratch, buffer_t *pids);

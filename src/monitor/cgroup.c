#include "dnstide/monitor/cgroup.h"

#include "dnstide/base/clock.h"
#include "dnstide/base/macros.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/statfs.h>

bool cgroup_find(const char *name, procfs_path_t *directory, err_t *err)
{
    /* The last is where systemd puts version 2 beside version 1. */
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"};
    bool version_1 = false;
    for (size_t i = 0; i < COUNT_OF(roots) && name[0]; i++) {
        struct statfs system;
        *directory = procfs_path("%s%s", roots[i], name + (i > 0 && name[0] == '/'));
        if (statfs(procfs_path("%s/.", directory->text).text, &system) != 0) {
            continue;
        }
        if (system.f_type == CGROUP2_SUPER_MAGIC) {
            return true;
        }
        version_1 |= system.f_type == CGROUP_SUPER_MAGIC;
    }
    if (version_1) {
        return err_set(err, "that is a cgroup v1; give a cgroup v2 or a process ID");
    }
    return err_set(err, "expected a process ID, a file that holds one, or a cgroup v2");
}

bool cgroup_cpu_time(const char *directory, buffer_t *scratch, uint64_t *total_ns, err_t *err)
{
    const char *text = procfs_read(directory, "cpu.stat", scratch, err);
    if (!text) {
        return false;
    }
    uint64_t microseconds = 0;
    if (!procfs_number(procfs_after(text, "usage_usec "), 0, &microseconds)) {
        return err_set(err, "%s/cpu.stat has no usage_usec", directory);
    }
    *total_ns = microseconds * NS_PER_US;
    return true;
}

bool cgroup_memory(const char *directory, buffer_t *scratch, uint64_t *bytes)
{
    err_t ignored;
    return procfs_number(procfs_read(directory, "memory.current", scratch, &ignored), 0, bytes);
}

void cgroup_list(const char *directory, buffer_t *scratch, buffer_t *pids)
{
    err_t ignored; /* a threaded group lists none: its processes are in the group above */
    const char *text = procfs_read(directory, "cgroup.procs", scratch, &ignored);
    procfs_append_pids(text ? text : "", pids);

    DIR *groups = opendir(directory);
    if (!groups) {
        return;
    }
    for (const struct dirent *entry = readdir(groups); entry; entry = readdir(groups)) {
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.') {
            cgroup_list(procfs_path("%s/%s", directory, entry->d_name).text, scratch, pids);
        }
    }
    closedir(groups);
}

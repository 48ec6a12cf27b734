/* A member's own CPU time comes from its POSIX clock, in nanoseconds. When it ends and is waited
 * for, the kernel adds all its time to its parent's total for children, in ticks. That total is the
 * only trace of a child's last moments, or of one that lived between two samples; the part that was
 * counted while the child lived is taken off. */
#include "dnstide/monitor/family.h"

#include "dnstide/base/clock.h"
#include "dnstide/base/macros.h"
#include "dnstide/monitor/procfs.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    uint64_t own_ns, reaped_ns;
} usage_t;

typedef struct {
    pid_t pid, parent;
    uint64_t start_ticks;
    usage_t counted, latest;
    uint64_t prepaid_ns; /* counted for ended children, and yet to show in `reaped_ns` */
    bool running, gone;
} member_t;

struct family {
    buffer_t members; /* of member_t; the root is first */
    buffer_t candidates, scratch;
    uint64_t tick_ns;
    bool lists_children; /* the kernel has /proc/PID/task/TID/children */
};

static size_t member_count(const family_t *family)
{
    return family->members.size / sizeof(member_t);
}

static member_t *member_at(const family_t *family, size_t index)
{
    return (member_t *)family->members.bytes + index;
}

static member_t *member_find(const family_t *family, pid_t pid)
{
    for (size_t i = 0; i < member_count(family); i++) {
        if (member_at(family, i)->pid == pid) {
            return member_at(family, i);
        }
    }
    return NULL;
}

/* Lists the children of `parent`; or, with 0, every process. */
static void list_candidates(family_t *family, pid_t parent)
{
    family->candidates.size = 0;
    procfs_path_t path = parent ? procfs_path("/proc/%d/task", parent) : procfs_path("/proc");
    DIR *directory = opendir(path.text);
    if (!directory) {
        return;
    }
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        err_t ignored;
        const char *list = entry->d_name;
        if (parent && entry->d_name[0] != '.') {
            list = procfs_read(path.text, procfs_path("%s/children", entry->d_name).text,
                               &family->scratch, &ignored);
        }
        procfs_append_pids(list ? list : "", &family->candidates);
    }
    closedir(directory);
}

static void adopt_candidates(family_t *family)
{
    const pid_t *pids = (const pid_t *)family->candidates.bytes;
    for (size_t i = 0; i < family->candidates.size / sizeof *pids; i++) {
        procfs_stat_t stat;
        if (pids[i] == getpid() || member_find(family, pids[i]) ||
            !procfs_stat(pids[i], &family->scratch, &stat)) {
            continue;
        }
        const member_t *parent = member_find(family, stat.parent);
        if (parent && !parent->gone) {
            member_t child = {
                .pid = pids[i], .parent = stat.parent, .start_ticks = stat.start_ticks};
            buffer_append(&family->members, &child, sizeof child);
        }
    }
}

static void discover(family_t *family)
{
    if (!family->lists_children) {
        list_candidates(family, 0);
        adopt_candidates(family);
        return;
    }
    for (size_t i = 0; i < member_count(family); i++) {
        if (!member_at(family, i)->gone) {
            list_candidates(family, member_at(family, i)->pid);
            adopt_candidates(family);
        }
    }
}

/* State X is a zombie that is being waited for: its time is on the way to its parent. */
static bool member_exists(family_t *family, const member_t *member, procfs_stat_t *stat)
{
    return procfs_stat(member->pid, &family->scratch, stat) &&
           stat->start_ticks == member->start_ticks && stat->state != 'X';
}

static void read_members(family_t *family)
{
    for (size_t i = 0; i < member_count(family); i++) {
        member_t *member = member_at(family, i);
        clockid_t clock = 0;
        struct timespec own;
        procfs_stat_t stat;
        if (member->gone || clock_getcpuclockid(member->pid, &clock) != 0 ||
            clock_gettime(clock, &own) != 0 || !member_exists(family, member, &stat)) {
            continue;
        }
        member->parent = stat.parent;
        member->running = procfs_is_running(&stat);
        member->latest.own_ns = (uint64_t)clock_from_timespec(own);
        member->latest.reaped_ns = stat.reaped_ticks * family->tick_ns;
    }
}

/* True if any member has gone since the last look. */
static bool mark_gone(family_t *family)
{
    bool any = false;
    for (size_t i = 0; i < member_count(family); i++) {
        member_t *member = member_at(family, i);
        procfs_stat_t stat;
        if (!member->gone && !member_exists(family, member, &stat)) {
            member->gone = true;
            any = true;
        }
    }
    return any;
}

/* The member whose total for children may now hold the time of `member`, which has gone. */
static member_t *find_heir(const family_t *family, const member_t *member)
{
    for (size_t steps = member_count(family); steps > 0; steps--) {
        member_t *parent = member_find(family, member->parent);
        if (!parent || !parent->gone) {
            return parent;
        }
        member = parent;
    }
    return NULL;
}

static void remove_gone(family_t *family)
{
    for (size_t i = 0; i < member_count(family); i++) {
        const member_t *member = member_at(family, i);
        member_t *heir = member->gone ? find_heir(family, member) : NULL;
        if (heir) {
            heir->prepaid_ns +=
                member->counted.own_ns + member->counted.reaped_ns + member->prepaid_ns;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < member_count(family); i++) {
        if (!member_at(family, i)->gone) {
            memmove(member_at(family, kept++), member_at(family, i), sizeof(member_t));
        }
    }
    family->members.size = kept * sizeof(member_t);
}

static uint64_t count_use(const family_t *family, member_t *member)
{
    uint64_t own = MAX(member->latest.own_ns, member->counted.own_ns) - member->counted.own_ns;
    uint64_t reaped =
        MAX(member->latest.reaped_ns, member->counted.reaped_ns) - member->counted.reaped_ns;
    uint64_t twice = MIN(reaped, member->prepaid_ns);
    /* User and system time are each rounded down to a tick. More than that will never show: the
     * child was not waited for by this member. */
    member->prepaid_ns = MIN(member->prepaid_ns - twice, 2 * family->tick_ns);
    member->counted.own_ns += own;
    member->counted.reaped_ns += reaped;
    return own + reaped - twice;
}

bool family_sample(family_t *family, uint64_t *cpu_time_ns, buffer_t *pids, err_t *err)
{
    mark_gone(family);
    discover(family);
    /* A child that is waited for between two readings would be in both or in neither. */
    do {
        read_members(family);
    } while (mark_gone(family));

    if (family->members.failed || family->candidates.failed || family->scratch.failed) {
        return err_memory(err);
    }
    const member_t *root = member_at(family, 0);
    if (root->gone || !root->running) {
        return err_set(err, "the watched process %d has ended", root->pid);
    }
    remove_gone(family);
    *cpu_time_ns = 0;
    for (size_t i = 0; i < member_count(family); i++) {
        *cpu_time_ns += count_use(family, member_at(family, i));
        buffer_append(pids, &member_at(family, i)->pid, sizeof(pid_t));
    }
    return true;
}

static bool add_root(family_t *family, pid_t pid, err_t *err)
{
    procfs_path_t directory = procfs_path("/proc/%d", pid);
    const char *status = procfs_read(directory.text, "status", &family->scratch, err);
    if (!status) {
        return access(directory.text, F_OK) == 0
                   ? false
                   : err_set(err, "there is no process %d on this host", pid);
    }
    uint64_t process = 0;
    if (procfs_number(procfs_after(status, "Tgid:"), 0, &process) && (pid_t)process != pid) {
        return err_set(err, "%d is a thread; its process is %d", pid, (pid_t)process);
    }
    procfs_stat_t stat;
    if (!procfs_stat(pid, &family->scratch, &stat) || !procfs_is_running(&stat)) {
        return err_set(err, "process %d has ended", pid);
    }
    member_t root = {.pid = pid, .start_ticks = stat.start_ticks};
    buffer_append(&family->members, &root, sizeof root);
    family->lists_children =
        access(procfs_path("/proc/%d/task/%d/children", pid, pid).text, R_OK) == 0;
    return !family->members.failed || err_memory(err);
}

family_t *family_open(pid_t root, err_t *err)
{
    family_t *family = calloc(1, sizeof *family);
    if (!family) {
        err_memory(err);
        return NULL;
    }
    family->tick_ns = (uint64_t)(NS_PER_S / sysconf(_SC_CLK_TCK));
    uint64_t before_ns = 0;
    buffer_t pids = {0};
    bool opened = add_root(family, root, err) && family_sample(family, &before_ns, &pids, err);
    buffer_free(&pids);
    if (!opened) {
        family_close(family);
        return NULL;
    }
    return family;
}

void family_close(family_t *family)
{
    if (family) {
        buffer_free(&family->members);
        buffer_free(&family->candidates);
        buffer_free(&family->scratch);
        free(family);
    }
}

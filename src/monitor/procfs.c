#include "dnstide/monitor/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define READ_BYTES 4096

procfs_path_t procfs_path(const char *format, ...)
{
    procfs_path_t path;
    va_list arguments;
    va_start(arguments, format);
    if ((size_t)vsnprintf(path.text, sizeof path.text, format, arguments) >= sizeof path.text) {
        path.text[0] = '\0';
    }
    va_end(arguments);
    return path;
}

/* Returns 0 or an errno. */
static int read_all(int fd, buffer_t *text)
{
    for (;;) {
        uint8_t *end = buffer_reserve(text, READ_BYTES);
        if (!end) {
            return ENOMEM;
        }
        ssize_t size = read(fd, end, READ_BYTES);
        if (size <= 0) {
            return size < 0 ? errno : 0;
        }
        text->size += (size_t)size;
    }
}

const char *procfs_read(const char *directory, const char *name, buffer_t *scratch, err_t *err)
{
    scratch->size = 0;
    int fd = open(procfs_path("%s/%s", directory, name).text, O_RDONLY | O_CLOEXEC);
    int error = fd < 0 ? errno : read_all(fd, scratch);
    if (fd >= 0) {
        close(fd);
    }
    if (error != 0) {
        err_system(err, error, "cannot read %s/%s", directory, name);
        errno = error;
        return NULL;
    }
    return buffer_text(scratch);
}

const char *procfs_after(const char *text, const char *label)
{
    size_t length = strlen(label);
    while (text && strncmp(text, label, length) != 0) {
        text = strchr(text, '\n');
        text = text ? text + 1 : NULL;
    }
    return text ? text + length : NULL;
}

bool procfs_number(const char *text, unsigned index, uint64_t *value)
{
    if (!text) {
        return false;
    }
    text += strspn(text, " \t");
    for (; index > 0; index--) {
        text += strcspn(text, " \t\n");
        text += strspn(text, " \t");
    }
    *value = strtoull(text, NULL, 10);
    return isdigit((unsigned char)*text);
}

void procfs_append_pids(const char *text, buffer_t *pids)
{
    for (char *end = NULL;; text = end) {
        pid_t pid = (pid_t)strtol(text, &end, 10);
        if (end == text) {
            return;
        }
        buffer_append(pids, &pid, sizeof pid);
    }
}

static bool read_stat(const char *directory, buffer_t *scratch, procfs_stat_t *stat)
{
    err_t ignored;
    const char *text = procfs_read(directory, "stat", scratch, &ignored);
    /* The name in brackets may hold anything. Fields are numbered as in proc(5), from the third. */
    const char *fields = text ? strrchr(text, ')') : NULL;
    if (!fields || fields[1] != ' ') {
        return false;
    }
    fields += 2;
    uint64_t parent = 0;
    uint64_t user = 0;
    uint64_t system = 0;
    bool whole = procfs_number(fields, 4 - 3, &parent) && procfs_number(fields, 16 - 3, &user) &&
                 procfs_number(fields, 17 - 3, &system) &&
                 procfs_number(fields, 20 - 3, &stat->threads) &&
                 procfs_number(fields, 22 - 3, &stat->start_ticks);
    stat->state = fields[0];
    stat->parent = (pid_t)parent;
    stat->reaped_ticks = user + system;
    return whole;
}

bool procfs_stat(pid_t pid, buffer_t *scratch, procfs_stat_t *stat)
{
    return read_stat(procfs_path("/proc/%d", pid).text, scratch, stat);
}

static bool is_dead(char state)
{
    return state == 'Z' || state == 'X';
}

bool procfs_is_running(const procfs_stat_t *stat)
{
    return !is_dead(stat->state) || stat->threads > 1;
}

bool procfs_live_directory(pid_t pid, buffer_t *scratch, procfs_path_t *directory)
{
    procfs_stat_t stat;
    *directory = procfs_path("/proc/%d", pid);
    if (!read_stat(directory->text, scratch, &stat) || !procfs_is_running(&stat)) {
        return false;
    }
    if (!is_dead(stat.state)) {
        return true;
    }
    /* The first thread has ended, and shows nothing any more, while others go on. */
    DIR *threads = opendir(procfs_path("/proc/%d/task", pid).text);
    if (!threads) {
        return false;
    }
    bool found = false;
    for (const struct dirent *entry = readdir(threads); entry && !found; entry = readdir(threads)) {
        *directory = procfs_path("/proc/%d/task/%s", pid, entry->d_name);
        found = read_stat(directory->text, scratch, &stat) && !is_dead(stat.state);
    }
    closedir(threads);
    return found;
}

bool procfs_pss(const buffer_t *pids, buffer_t *scratch, uint64_t *bytes, err_t *err)
{
    *bytes = 0;
    const pid_t *list = (const pid_t *)pids->bytes;
    for (size_t i = 0; i < pids->size / sizeof *list; i++) {
        procfs_path_t directory;
        if (!procfs_live_directory(list[i], scratch, &directory)) {
            continue;
        }
        const char *text = procfs_read(directory.text, "smaps_rollup", scratch, err);
        uint64_t kilobytes = 0;
        if (!text) {
            /* ESRCH comes from a process that is ending, and has given up its memory. */
            if (errno != ESRCH && procfs_live_directory(list[i], scratch, &directory)) {
                return false;
            }
        } else if (!procfs_number(procfs_after(text, "Pss:"), 0, &kilobytes)) {
            return err_set(err, "%s/smaps_rollup has no Pss", directory.text);
        }
        *bytes += kilobytes * 1024;
    }
    return !pids->failed || err_memory(err);
}

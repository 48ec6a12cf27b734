#include "dnstide/base/command.h"

#include "dnstide/base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_replaced(const char *variable, const char *const *additions)
{
    size_t name_length = strcspn(variable, "=") + 1;
    for (; additions && *additions; additions++) {
        if (strncmp(variable, *additions, name_length) == 0) {
            return true;
        }
    }
    return false;
}

/* An array of string pointers, up to a NULL. */
static buffer_t extended_environment(const char *const *additions)
{
    buffer_t all = {0};
    for (char **variable = environ; *variable; variable++) {
        if (!is_replaced(*variable, additions)) {
            buffer_append(&all, variable, sizeof *variable);
        }
    }
    for (; additions && *additions; additions++) {
        buffer_append(&all, additions, sizeof *additions);
    }
    const char *end = NULL;
    buffer_append(&all, &end, sizeof end);
    return all;
}

bool command_start(const char *text, const char *const *environment, bool own_group, pid_t *child,
                   err_t *err)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);

    sigset_t ignored_by_us;
    sigemptyset(&ignored_by_us);
    sigaddset(&ignored_by_us, SIGPIPE);
    sigaddset(&ignored_by_us, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
    posix_spawnattr_setflags(
        &attributes, (short)(POSIX_SPAWN_SETSIGDEF | (own_group ? POSIX_SPAWN_SETPGROUP : 0)));

    buffer_t variables = extended_environment(environment);
    char *arguments[] = {"sh", "-c", (char *)text, NULL};
    int error = variables.failed ? ENOMEM
                                 : posix_spawn(child, "/bin/sh", &files, &attributes, arguments,
                                               (char **)variables.bytes);
    buffer_free(&variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error == 0 || err_system(err, error, "cannot run '%s'", text);
}

bool command_ended(pid_t child, bool wait, int *status)
{
    int raw = 0;
    pid_t ended = 0;
    do {
        ended = waitpid(child, &raw, wait ? 0 : WNOHANG);
    } while (ended < 0 && errno == EINTR);
    *status = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
    return ended != 0;
}

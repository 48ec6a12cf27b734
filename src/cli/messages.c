#include "dnstide/cli/messages.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool to_stdout;

/* Users' text may hold line breaks and escape sequences; a message stays one plain line. */
static void print_line(FILE *file, const char *prefix, const char *text)
{
    err_t line;
    snprintf(line.text, sizeof line.text, "%s", text);
    for (char *at = line.text; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7f) {
            *at = '?';
        }
    }
    fprintf(file, "%s%s\n", prefix, line.text);
}

static void print_warning(void *context, const char *sentence)
{
    (void)context;
    print_line(to_stdout ? stdout : stderr, "Warning: ", sentence);
}

const remarks_t cli_remarks = {.say = print_warning};

void cli_messages_to_stdout(void)
{
    to_stdout = true;
}

int cli_finish(int exit_code, const err_t *cause)
{
    static const char *const prefixes[] = {"", "Error: ", "Failed: ", "No valid measurement: "};
    if (exit_code == 0) {
        return 0;
    }
    if (to_stdout) {
        print_line(stdout, prefixes[exit_code], cause->text);
    }
    fflush(stdout);
    print_line(stderr, prefixes[exit_code], cause->text);
    return exit_code;
}

int cli_fail(const char *format, ...)
{
    err_t cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    return cli_finish(1, &cause);
}

static bool is_same_file(const char *output, const char *input)
{
    struct stat a;
    struct stat b;
    return stat(output, &a) == 0 && S_ISREG(a.st_mode) &&
           (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &b) : stat(input, &b)) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

FILE *cli_output_open(const char *path, const char *const *inputs, size_t input_count, err_t *err)
{
    if (!path || strcmp(path, "-") == 0) {
        return stdout;
    }
    for (size_t i = 0; i < input_count; i++) {
        if (is_same_file(path, inputs[i])) {
            err_set(err, "-o %s: that file is also the input, and would be destroyed", path);
            return NULL;
        }
    }
    FILE *file = fopen(path, "we");
    if (!file) {
        err_system(err, errno, "cannot write %s", path);
    }
    return file;
}

bool cli_output_close(FILE *file, const char *path, err_t *err)
{
    const char *name = file == stdout ? "standard output" : path;
    errno = 0;
    bool written = fflush(file) == 0 && !ferror(file);
    if (file != stdout && fclose(file) != 0) {
        written = false;
    }
    return written || err_system(err, errno, "cannot write %s", name);
}

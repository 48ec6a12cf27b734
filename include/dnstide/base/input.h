/* Bytes from a file, a pipe or a terminal, with gzip undone. One thread reads at a time. */
#pragma once

#include "dnstide/base/clock.h"
#include "dnstide/base/error.h"

#include <stddef.h>

typedef struct input input_t;

typedef enum {
    INPUT_DATA,    /* at least one byte */
    INPUT_IDLE,    /* nothing came before the deadline; ask again */
    INPUT_END,     /* a clean end */
    INPUT_CUT_OFF, /* gzip data ended in mid-stream, after all that could be read; sets `err` */
    INPUT_STOPPED, /* by input_stop or a signal; sets `err` */
    INPUT_FAILED   /* sets `err` */
} input_status_t;

/* `-` is standard input. Never waits, and refuses a directory. Errors name the input. */
input_t *input_open(const char *path, err_t *err);
void input_close(input_t *input);

/* Reads what there is, up to `capacity`, waiting for the first byte until the monotonic `deadline`,
 * which may be TIME_NEVER. `size` is 0 unless the result is INPUT_DATA. */
input_status_t input_read(input_t *input, void *bytes, size_t capacity, time_ns_t deadline,
                          size_t *size, err_t *err);

/* From any thread: the read under way and all later ones yield INPUT_STOPPED, until a rewind. */
void input_stop(input_t *input);

/* Lets reading carry on through SIGINT and SIGTERM, for a writer that ends on the same signal. */
void input_ignore_signals(input_t *input);

/* Back to where reading began. Fails unless input_is_file. */
MUST_CHECK bool input_rewind(input_t *input, err_t *err);

/* The path, or `standard input`. */
const char *input_name(const input_t *input);

/* A regular file, also as standard input: it has an end, and never keeps a reader waiting. */
bool input_is_file(const input_t *input);
bool input_is_terminal(const input_t *input);

/* After the first bytes: how many there will be in all, or 0 for a pipe or gzip. */
uint64_t input_known_size(const input_t *input);

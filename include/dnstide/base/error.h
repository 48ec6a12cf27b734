/* Errors travel up as one sentence. Only the command line prints them or exits. */
#pragma once

#include <stdbool.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

typedef struct {
    char text[1024];
} err_t;

void err_format(err_t *err, int error_number, const char *format, ...) PRINTF_LIKE(3, 4);

/* Set the sentence and yield false, for `return err_set(...)`. The arguments may include
 * `err->text`, to put context in front. err_system appends ": " and what the errno means. */
#define err_set(err, ...) (err_format((err), 0, __VA_ARGS__), err_false())
#define err_system(err, number, ...) (err_format((err), (number), __VA_ARGS__), err_false())
#define err_memory(err) err_set((err), "out of memory")

static inline bool err_false(void)
{
    return false;
}

/* Where library code sends a remark for the user that is no error. `say` may be NULL. */
typedef struct {
    void (*say)(void *context, const char *sentence);
    void *context;
} remarks_t;

void remarks_say(const remarks_t *remarks, const char *format, ...) PRINTF_LIKE(2, 3);

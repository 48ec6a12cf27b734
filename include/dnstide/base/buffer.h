/* Growing bytes, text or array. All zeros is an empty buffer. When memory runs out, `failed` is set
 * for good and appends do nothing, so a writer checks once, at its end. */
#pragma once

#include "dnstide/base/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    bool failed;
} buffer_t;

/* Room for `size` more bytes at the end, or NULL. The caller adds what it used to `size`. */
uint8_t *buffer_reserve(buffer_t *buffer, size_t size);

void buffer_append(buffer_t *buffer, const void *bytes, size_t size);
void buffer_printf(buffer_t *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents with a NUL after them, valid until the next change. Never NULL. */
const char *buffer_text(buffer_t *buffer);

/* Removes the first `size` bytes. */
void buffer_consume(buffer_t *buffer, size_t size);

/* Leaves the buffer empty and usable. */
void buffer_free(buffer_t *buffer);

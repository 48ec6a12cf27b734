#include "dnstide/base/buffer.h"

#include "dnstide/base/macros.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint8_t *buffer_reserve(buffer_t *buffer, size_t size)
{
    if (buffer->failed || size > SIZE_MAX / 4) {
        buffer->failed = true;
        return NULL;
    }
    if (!buffer->bytes || size > buffer->capacity - buffer->size) {
        size_t capacity = MAX(MAX(buffer->size + size, buffer->capacity * 2), 64);
        uint8_t *bytes = realloc(buffer->bytes, capacity);
        if (!bytes) {
            buffer->failed = true;
            return NULL;
        }
        buffer->bytes = bytes;
        buffer->capacity = capacity;
    }
    return buffer->bytes + buffer->size;
}

void buffer_append(buffer_t *buffer, const void *bytes, size_t size)
{
    uint8_t *end = size > 0 ? buffer_reserve(buffer, size) : NULL;
    if (end) {
        memcpy(end, bytes, size);
        buffer->size += size;
    }
}

void buffer_printf(buffer_t *buffer, const char *format, ...)
{
    for (size_t room = 128;;) {
        char *end = (char *)buffer_reserve(buffer, room);
        if (!end) {
            return;
        }
        va_list arguments;
        va_start(arguments, format);
        size_t length = (size_t)vsnprintf(end, room, format, arguments);
        va_end(arguments);
        if (length < room) {
            buffer->size += length;
            return;
        }
        room = MAX(length, length + 1); /* an error, as SIZE_MAX, fails the next reservation */
    }
}

const char *buffer_text(buffer_t *buffer)
{
    uint8_t *end = buffer_reserve(buffer, 1);
    if (!end) {
        return "";
    }
    *end = '\0';
    return (const char *)buffer->bytes;
}

void buffer_consume(buffer_t *buffer, size_t size)
{
    buffer->size -= size;
    if (size > 0 && buffer->size > 0) {
        memmove(buffer->bytes, buffer->bytes + size, buffer->size);
    }
}

void buffer_free(buffer_t *buffer)
{
    free(buffer->bytes);
    *buffer = (buffer_t){0};
}

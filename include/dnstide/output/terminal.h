/* What a terminal can show, and how to keep users' text from commanding it. */
#pragma once

#include "dnstide/base/buffer.h"

#include <stdio.h>

typedef struct {
    bool redraws; /* a line can be erased: TERM is set, and not to `dumb` */
    bool colour;  /* it redraws, and NO_COLOR is unset or empty */
    bool unicode; /* the locale's name says UTF-8 */
    int columns;  /* 80 when not known */
} terminal_t;

/* As it is now: the width changes when the window does. */
terminal_t terminal_describe(FILE *file);

/* Appends `text` with `?` for each control character and each byte that is not UTF-8. */
void terminal_append_text(buffer_t *to, const char *text);

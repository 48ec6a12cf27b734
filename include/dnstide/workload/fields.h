/* A line of a query file, cut into fields. Quotes are removed, and backslash escapes kept. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define FIELDS_MAX 32
#define FIELDS_LOOSE '\0'

typedef struct {
    const char *text;
    size_t length;
} field_t;

typedef struct {
    field_t at[FIELDS_MAX]; /* further ones are left out */
    size_t count;
    size_t well_quoted; /* how many come before one with a stray or missing quote */
    field_t comment;    /* after a `;`, which might have been meant as a separator */
} fields_t;

/* With FIELDS_LOOSE, any run of blanks, commas, semicolons and bars separates. With a delimiter,
 * each one does, and fields may be empty or hold blanks. `;` or `#` after a blank ends the line. */
void fields_split(const char *text, size_t length, char delimiter, fields_t *fields);

bool field_is_number(field_t field);
bool field_has(field_t field, char wanted);

/* In either letter case. */
bool field_is(field_t field, const char *word);

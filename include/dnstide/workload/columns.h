/* The header of a query file, and the columns that it names. */
#pragma once

#include "dnstide/workload/fields.h"

#define COLUMN_NONE FIELDS_MAX

typedef struct {
    char delimiter;
    size_t count;
    size_t name, type, class; /* positions, or COLUMN_NONE */
} columns_t;

/* False if the line is no header. `name` is COLUMN_NONE unless exactly one column holds names. */
bool columns_from_header(const char *text, size_t length, columns_t *columns);

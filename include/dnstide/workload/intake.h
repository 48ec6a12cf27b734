/* Where the readers of each format put their items and their complaints. */
#pragma once

#include "dnstide/workload/query_file.h"
#include "dnstide/workload/store.h"

typedef struct {
    store_t store;
    const char *name; /* of the input */
    const char *unit; /* what is numbered: `line` or `message` */
    remarks_t remarks;
    bool strict;
    size_t item_max_bytes; /* leaves room for what composing adds */
    uint64_t rejected;
    bool failed; /* for good; further items and complaints are ignored */
    err_t failure;
} intake_t;

void intake_add(intake_t *intake, const uint8_t *item, size_t size);

/* Warns of a bad line, or fails if strict. `skipped` is what is left out because of it. */
void intake_reject(intake_t *intake, uint64_t number, const char *cause, const char *skipped);

/* Ends the reading with the input's name and `cause`. */
void intake_fail(intake_t *intake, const char *cause);

/* Says how many lines were bad, if not each got a warning. */
void intake_tell_rejected(const intake_t *intake, const remarks_t *remarks);

typedef struct {
    char text[96];
} excerpt_t;

/* The start of any bytes, in quotes and in printable ASCII, for a message. */
excerpt_t intake_excerpt(const char *text, size_t length);

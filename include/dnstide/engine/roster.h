/* Gives each client of a capture one of the pair's client numbers, for as long as it is active. */
#pragma once

#include "dnstide/base/clock.h"
#include "dnstide/base/list.h"

#include <stdbool.h>

#define ROSTER_NONE UINT32_MAX

typedef struct {
    uint64_t key;
    time_ns_t last_used_ns;
    list_link_t by_use;
    uint32_t next_in_bucket;
} roster_entry_t;

typedef struct {
    roster_entry_t *entries; /* by client number plus 1 */
    uint32_t *buckets;
    uint32_t capacity, used;
    list_t active, free;
} roster_t;

bool roster_init(roster_t *roster, uint32_t capacity);
void roster_free(roster_t *roster);

/* The number of this key, new if need be, marked as used `now`. ROSTER_NONE if all are taken. */
uint32_t roster_use(roster_t *roster, uint64_t key, time_ns_t now);

/* The least recently used client, if that was at or before `time`; else ROSTER_NONE. */
uint32_t roster_idle(const roster_t *roster, time_ns_t time);

void roster_touch(roster_t *roster, uint32_t client, time_ns_t now);
void roster_release(roster_t *roster, uint32_t client);

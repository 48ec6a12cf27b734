#include "dnstide/engine/roster.h"

#include "dnstide/base/random.h"

#include <stdlib.h>

#define BUCKETS 65536
#define BY_USE(roster) LIST_LINKS((roster)->entries, by_use)

bool roster_init(roster_t *roster, uint32_t capacity)
{
    *roster = (roster_t){.entries = calloc((size_t)capacity + 1, sizeof *roster->entries),
                         .buckets = calloc(BUCKETS, sizeof *roster->buckets),
                         .capacity = capacity};
    return roster->entries && roster->buckets;
}

void roster_free(roster_t *roster)
{
    free(roster->entries);
    free(roster->buckets);
}

/* The link that holds this key's entry, or the empty one at the end of its bucket. */
static uint32_t *link_of(roster_t *roster, uint64_t key)
{
    uint32_t *link = &roster->buckets[random_mix(key) % BUCKETS];
    while (*link && roster->entries[*link].key != key) {
        link = &roster->entries[*link].next_in_bucket;
    }
    return link;
}

uint32_t roster_use(roster_t *roster, uint64_t key, time_ns_t now)
{
    uint32_t *link = link_of(roster, key);
    if (!*link) {
        uint32_t index = roster->free.last;
        if (index) {
            list_remove(&roster->free, BY_USE(roster), index);
        } else if (roster->used < roster->capacity) {
            index = ++roster->used;
        } else {
            return ROSTER_NONE;
        }
        roster->entries[index] = (roster_entry_t){.key = key};
        list_append(&roster->active, BY_USE(roster), index);
        *link = index;
    }
    roster_touch(roster, *link - 1, now);
    return *link - 1;
}

uint32_t roster_idle(const roster_t *roster, time_ns_t time)
{
    uint32_t index = roster->active.first;
    return index && roster->entries[index].last_used_ns <= time ? index - 1 : ROSTER_NONE;
}

void roster_touch(roster_t *roster, uint32_t client, time_ns_t now)
{
    roster->entries[client + 1].last_used_ns = now;
    list_remove(&roster->active, BY_USE(roster), client + 1);
    list_append(&roster->active, BY_USE(roster), client + 1);
}

void roster_release(roster_t *roster, uint32_t client)
{
    roster_entry_t *entry = &roster->entries[client + 1];
    *link_of(roster, entry->key) = entry->next_in_bucket;
    list_remove(&roster->active, BY_USE(roster), client + 1);
    list_append(&roster->free, BY_USE(roster), client + 1);
}

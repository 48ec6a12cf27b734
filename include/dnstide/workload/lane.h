/* One pair's cursor over a store: its share of the repeated input, as a split defines it. */
#pragma once

#include "dnstide/base/macros.h"
#include "dnstide/workload/store.h"

typedef struct {
    _Alignas(CACHE_LINE_BYTES) workload_cursor_t cursor;
    const store_t *store;
    uint64_t index, first_index, step; /* in the store */
    uint64_t share;                    /* this lane's items in all passes, or UINT64_MAX */
    uint64_t taken;                    /* since first_index */
    uint64_t turn_at;                  /* the `taken` at which to end or to return to first_index */
    uint64_t left_after_turn;
} lane_t;

/* `store` holds at least one item, and no longer changes. */
void lane_init(lane_t *lane, const store_t *store, const workload_split_t *split, uint32_t pair);

/* Puts a new lane where it would be after `count` items, with no passes begun. */
void lane_skip(lane_t *lane, uint64_t count);

/* Like the cursor's begin_passes, had that been called `count` items ago, within one pass. */
void lane_begin_passes_after(lane_t *lane, uint64_t count);

/* Lanes warm up for different numbers of items. Were each to go on from there for its share of the
 * passes, some lines would be sent too often and others too seldom. So a lane's share is a fixed
 * list, the one it would send without a warm-up, and it goes once round that list from wherever the
 * warm-up left it. */
#include "dnstide/workload/lane.h"

#define ENDLESS UINT64_MAX

static workload_status_t lane_next(workload_cursor_t *cursor, workload_item_t *item)
{
    lane_t *lane = (lane_t *)cursor;
    if (lane->taken == lane->turn_at) {
        if (lane->left_after_turn == 0) {
            return WORKLOAD_END;
        }
        lane->index = lane->first_index;
        lane->taken = 0;
        lane->turn_at = lane->left_after_turn;
        lane->left_after_turn = 0;
    }
    /* Copied whole, the item goes through the stack, and that stall is most of the cost here. */
    workload_item_t stored = store_item(lane->store, lane->index);
    item->bytes = stored.bytes;
    item->size = stored.size;
    item->offset_ns = 0;
    item->client_key = 0;
    lane->taken++;
    lane->index += lane->step;
    lane->index -= lane->index >= lane->store->count ? lane->store->count : 0;
    return WORKLOAD_ITEM;
}

void lane_skip(lane_t *lane, uint64_t count)
{
    lane->taken = count;
    lane->index = (uint64_t)((lane->first_index + (unsigned __int128)count * lane->step) %
                             lane->store->count);
}

void lane_begin_passes_after(lane_t *lane, uint64_t count)
{
    if (lane->share == ENDLESS) {
        return;
    }
    lane_skip(lane, lane->share > 0 ? lane->taken % lane->share : 0);
    uint64_t left = lane->share - count;
    uint64_t before_turn = MIN(left, lane->share - lane->taken);
    lane->turn_at = lane->taken + before_turn;
    lane->left_after_turn = left - before_turn;
}

static void lane_begin_passes(workload_cursor_t *cursor)
{
    lane_begin_passes_after((lane_t *)cursor, 0);
}

void lane_init(lane_t *lane, const store_t *store, const workload_split_t *split, uint32_t pair)
{
    uint64_t stride = (uint64_t)split->shard_count * split->pair_count;
    uint64_t offset = split->shard_index + (uint64_t)split->shard_count * pair;
    unsigned __int128 total = (unsigned __int128)split->passes * store->count;
    unsigned __int128 share = (total + stride - 1 - offset) / stride;
    uint64_t first_index = (split->first_item % store->count + offset) % store->count;
    *lane = (lane_t){.cursor = {lane_next, lane_begin_passes},
                     .store = store,
                     .index = first_index,
                     .first_index = first_index,
                     .step = stride % store->count,
                     .share = split->passes == 0 || share > ENDLESS ? ENDLESS : (uint64_t)share,
                     .turn_at = ENDLESS};
}

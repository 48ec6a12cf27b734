#include "dnstide/engine/ledger.h"

#include "dnstide/base/macros.h"

#include <stdlib.h>

#define RING_BLOCKS 1000

static ledger_block_t *take_block(ledger_t *ledger)
{
    ledger_block_t *block = ring_pop(ledger->clean);
    if (!block && ledger->blocks < ledger->max_blocks) {
        block = calloc(1, sizeof *block);
    }
    ledger->blocks += block != NULL;
    ledger->exhausted |= block == NULL;
    return block;
}

bool ledger_init(ledger_t *ledger, duration_ns_t interval, bool has_warmup, uint64_t max_blocks)
{
    *ledger = (ledger_t){.finished = ring_new(RING_BLOCKS),
                         .clean = ring_new(RING_BLOCKS),
                         .end_ns = TIME_NEVER,
                         .interval_ns = interval,
                         .max_blocks = max_blocks};
    if (!ledger->finished || !ledger->clean) {
        return false;
    }
    ledger->oldest = take_block(ledger);
    ledger->warmup = has_warmup ? take_block(ledger) : NULL;
    ledger_block_t *first = has_warmup ? ledger->warmup : ledger->oldest;
    if (!first || !ledger->oldest) {
        return false;
    }
    first->until_ns = TIME_NEVER;
    for (size_t i = 0; i < LEDGER_CURSORS; i++) {
        ledger->cursors[i] = first;
    }
    return true;
}

static void free_ring(ring_t *ring)
{
    for (void *block = NULL; ring && (block = ring_pop(ring));) {
        free(block);
    }
    ring_free(ring);
}

void ledger_free(ledger_t *ledger)
{
    while (ledger->oldest) {
        ledger_block_t *block = ledger->oldest;
        ledger->oldest = block->next;
        free(block);
    }
    free(ledger->warmup);
    free_ring(ledger->finished);
    free_ring(ledger->clean);
}

void ledger_start(ledger_t *ledger, time_ns_t start, duration_ns_t wall_offset)
{
    ledger->start_ns = start;
    ledger->wall_offset_ns = wall_offset;
    ledger->oldest->until_ns = start + ledger->interval_ns;
    if (ledger->warmup) {
        ledger->warmup->until_ns = start;
    }
}

/* NULL after the last, or if none can be had. */
static ledger_block_t *following(ledger_t *ledger, ledger_block_t *block)
{
    if (block == ledger->warmup) {
        return ledger->oldest;
    }
    if (!block->next && block->until_ns < ledger->end_ns && (block->next = take_block(ledger))) {
        block->next->until_ns = block->until_ns + ledger->interval_ns;
    }
    return block->next;
}

ledger_block_t *ledger_seek(ledger_t *ledger, ledger_cursor_t cursor, time_ns_t time)
{
    ledger_block_t *block = ledger->cursors[cursor];
    for (ledger_block_t *next = NULL;
         time >= block->until_ns && (next = following(ledger, block));) {
        block = next;
    }
    return ledger->cursors[cursor] = block;
}

static void move_cursors(ledger_t *ledger, const ledger_block_t *from, ledger_block_t *to)
{
    for (size_t i = 0; i < LEDGER_CURSORS; i++) {
        ledger->cursors[i] = ledger->cursors[i] == from ? to : ledger->cursors[i];
    }
}

void ledger_end_at(ledger_t *ledger, time_ns_t end)
{
    ledger->end_ns = end;
    ledger_block_t *last = ledger->oldest;
    while (last->next && last->until_ns < end) {
        last = last->next;
    }
    /* A sender that lags learns of the end when the present has already gone past it. */
    while (last->next) {
        ledger_block_t *surplus = last->next;
        uint64_t active = last->stats.active_connections;
        interval_add(&last->stats, &surplus->stats);
        last->stats.active_connections = active;
        last->next = surplus->next;
        move_cursors(ledger, surplus, last);
        ledger->blocks--;
        free(surplus);
    }
}

static bool pass_on_oldest(ledger_t *ledger, ledger_block_t *next)
{
    ledger_block_t *block = ledger->oldest;
    time_ns_t since = block->until_ns - ledger->interval_ns;
    block->stats.since_ns = since + ledger->wall_offset_ns;
    block->stats.until_ns = CLAMP(ledger->end_ns, since, block->until_ns) + ledger->wall_offset_ns;
    block->last = !next;
    if (!ring_push(ledger->finished, block)) {
        return false;
    }
    move_cursors(ledger, block, next);
    ledger->oldest = next;
    ledger->blocks--;
    return true;
}

void ledger_hand_over(ledger_t *ledger, time_ns_t horizon)
{
    while (ledger->oldest->until_ns < horizon && ledger->oldest->pending == 0) {
        ledger_block_t *next = following(ledger, ledger->oldest);
        if (!next || !pass_on_oldest(ledger, next)) {
            return;
        }
    }
}

bool ledger_close(ledger_t *ledger)
{
    while (ledger->oldest && pass_on_oldest(ledger, following(ledger, ledger->oldest))) {
    }
    return !ledger->oldest;
}

ledger_block_t *ledger_collect(ledger_t *ledger)
{
    return ring_pop(ledger->finished);
}

void ledger_recycle(ledger_t *ledger, ledger_block_t *block)
{
    block->next = NULL;
    interval_clear(&block->stats);
    if (!ring_push(ledger->clean, block)) {
        free(block);
    }
}

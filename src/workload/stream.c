#include "dnstide/workload/stream.h"

#include "dnstide/workload/feed.h"
#include "dnstide/workload/lane.h"

#include <inttypes.h>
#include <stdlib.h>

#define QUEUE_BYTES (1 << 20)
#define PRIMING_NS (20 * NS_PER_MS)

typedef struct stream stream_t;

/* Follows the feed, then moves on to a lane over the kept items, at the same place. */
typedef struct {
    workload_cursor_t cursor;
    workload_cursor_t *current;
    const stream_t *stream;
    uint32_t pair;
    bool passes_begun, ran_out;
    uint64_t taken, taken_in_warmup;
    lane_t lane;
} stream_cursor_t;

struct stream {
    workload_t workload;
    source_t *source;
    workload_split_t split;
    feed_t *feed;
    stream_cursor_t *cursors; /* kept after the run, as the sign that there was one */

    /* The reader's. A cursor may look once its feed has ended. */
    uint64_t seen;
    bool forgot, complete;
};

static workload_status_t stream_next(workload_cursor_t *base, workload_item_t *item)
{
    stream_cursor_t *cursor = (stream_cursor_t *)base;
    workload_status_t status = cursor->current->next(cursor->current, item);
    cursor->taken += status == WORKLOAD_ITEM;
    if (status != WORKLOAD_END || cursor->current == &cursor->lane.cursor) {
        return status;
    }
    const stream_t *stream = cursor->stream;
    if (!stream->complete || stream->forgot) {
        cursor->ran_out = stream->complete;
        return WORKLOAD_END;
    }
    lane_init(&cursor->lane, &stream->source->parser.intake.store, &stream->split, cursor->pair);
    lane_skip(&cursor->lane, cursor->taken);
    if (cursor->passes_begun) {
        lane_begin_passes_after(&cursor->lane, cursor->taken - cursor->taken_in_warmup);
    }
    cursor->current = &cursor->lane.cursor;
    return cursor->current->next(cursor->current, item);
}

static void stream_begin_passes(workload_cursor_t *base)
{
    stream_cursor_t *cursor = (stream_cursor_t *)base;
    cursor->passes_begun = true;
    cursor->taken_in_warmup = cursor->taken;
    cursor->current->begin_passes(cursor->current);
}

/* False once the run is over. */
static bool deal(stream_t *stream, feed_t *feed, workload_item_t item)
{
    const workload_split_t *split = &stream->split;
    if (stream->seen++ < split->first_item) {
        return true;
    }
    uint64_t n = stream->seen - 1 - split->first_item;
    return n % split->shard_count != split->shard_index ||
           feed_put(feed, (uint32_t)(n / split->shard_count % split->pair_count), &item);
}

static bool read_stream(feed_t *feed, void *context, err_t *err)
{
    stream_t *stream = context;
    store_t *store = &stream->source->parser.intake.store;
    for (uint64_t dealt = 0;;) {
        for (; dealt < store->count; dealt++) {
            if (!deal(stream, feed, store_item(store, dealt))) {
                return true;
            }
        }
        if (stream->source->ended) {
            stream->complete = true;
            return true;
        }
        stream->forgot |= store_memory_bytes(store) > SOURCE_PIPE_KEPT_BYTES;
        if (stream->forgot) {
            store_free(store);
            dealt = 0;
        }
        input_status_t status = source_read(stream->source, TIME_NEVER, err);
        if (status == INPUT_STOPPED || status == INPUT_FAILED) {
            return status == INPUT_STOPPED;
        }
    }
}

static bool stream_start(workload_t *workload, const workload_split_t *split,
                         workload_cursor_t **cursors, err_t *err)
{
    stream_t *stream = (stream_t *)workload;
    if (stream->cursors) {
        return err_set(err, "%s can be read only once; save it to a file",
                       input_name(stream->source->input));
    }
    stream->split = *split;
    stream->cursors = aligned_alloc(CACHE_LINE_BYTES, split->pair_count * sizeof *stream->cursors);
    if (!stream->cursors) {
        return err_memory(err);
    }
    stream->feed = feed_start(split->pair_count, QUEUE_BYTES, read_stream, stream, err);
    if (!stream->feed) {
        return false;
    }
    for (uint32_t pair = 0; pair < split->pair_count; pair++) {
        stream->cursors[pair] = (stream_cursor_t){.cursor = {stream_next, stream_begin_passes},
                                                  .current = feed_cursor(stream->feed, pair),
                                                  .stream = stream,
                                                  .pair = pair};
        cursors[pair] = &stream->cursors[pair].cursor;
    }
    feed_wait_primed(stream->feed, clock_now_ns() + PRIMING_NS);
    return true;
}

static bool fell_short(const stream_t *stream)
{
    for (uint32_t pair = 0; pair < stream->split.pair_count; pair++) {
        const stream_cursor_t *cursor = &stream->cursors[pair];
        if (cursor->ran_out &&
            (stream->split.passes != 1 || cursor->taken_in_warmup > 0 || !cursor->passes_begun)) {
            return true;
        }
    }
    return false;
}

static bool stream_stop(workload_t *workload, const remarks_t *warnings, err_t *err)
{
    stream_t *stream = (stream_t *)workload;
    if (!stream->feed) {
        return true;
    }
    input_stop(stream->source->input);
    bool succeeded = feed_finish(stream->feed, err);
    stream->feed = NULL;

    const intake_t *intake = &stream->source->parser.intake;
    intake_tell_rejected(intake, warnings);
    if (fell_short(stream)) {
        remarks_say(warnings,
                    "The test ended early: %s ran out after %" PRIu64 " messages and was too long "
                    "to keep and loop. Save it to a file and give that with -d.",
                    intake->name, stream->seen);
    }
    return succeeded;
}

static void stream_close(workload_t *workload)
{
    stream_t *stream = (stream_t *)workload;
    err_t ignored;
    stream_stop(workload, NULL, &ignored);
    source_close(stream->source);
    free(stream->cursors);
    free(stream);
}

workload_t *stream_open(source_t *source, err_t *err)
{
    stream_t *stream = calloc(1, sizeof *stream);
    if (!stream) {
        (void)err_memory(err);
        return NULL;
    }
    stream->workload = (workload_t){.form = parser_form(source->parser.format),
                                    .start = stream_start,
                                    .stop = stream_stop,
                                    .close = stream_close};
    stream->source = source;
    return &stream->workload;
}

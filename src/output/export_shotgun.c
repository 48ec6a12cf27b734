/* The one JSON document that DNS Shotgun's released plot scripts read. It holds nothing but
 * integers, thousands to each interval, so it is printed as it goes instead of built as a tree. */
#include "dnstide/output/export_writer.h"

#include "dnstide/base/macros.h"
#include "dnstide/base/units.h"
#include "dnstide/output/bins.h"

#include <inttypes.h>

#define FORMAT_VERSION 20200527
#define LONGEST_TIMEOUT (3600 * NS_PER_S)

/* Shotgun's scripts fail on any other name, and on the absence of one that they were asked for. */
static const char *const rcode_names[] = {
    "noerror", "formerr", "servfail", "nxdomain", "notimp",         "refused", "yxdomain",
    "yxrrset", "nxrrset", "notauth",  "notzone",  [16] = "badvers", "badkey",  "badtime",
    "badmode", "badname", "badalg",   "badtrunc", "badcookie"};

typedef struct {
    int64_t timeout_ms; /* also the index of the last slot, which holds the lost */
    bool has_intervals;
    uint64_t missed;
} shotgun_t;

static void append_rcodes(buffer_t *to, const tally_t *rcodes)
{
    uint64_t other = 0;
    for (uint32_t code = 0; code < MAX(rcodes->end, COUNT_OF(rcode_names)); code++) {
        if (code < COUNT_OF(rcode_names) && rcode_names[code]) {
            buffer_printf(to, "\"rcode_%s\":%" PRIu64 ",", rcode_names[code], rcodes->counts[code]);
        } else {
            other += rcodes->counts[code];
        }
    }
    buffer_printf(to, "\"rcode_other\":%" PRIu64 ",", other);
}

static void append_slots(buffer_t *to, const interval_t *stats, int64_t lost_slot)
{
    uint32_t position = 0;
    duration_ns_t value;
    uint64_t count;
    bool more = bins_next_value(&stats->latency, &position, &value, &count);
    for (int64_t slot = 0; slot < lost_slot; slot++) {
        uint64_t answers = 0;
        while (more && MIN(value / NS_PER_MS, lost_slot - 1) == slot) {
            answers += count;
            more = bins_next_value(&stats->latency, &position, &value, &count);
        }
        if (answers > 0) {
            buffer_printf(to, "%" PRIu64 ",", answers);
        } else {
            buffer_append(to, "0,", 2);
        }
    }
    buffer_printf(to, "%" PRIu64, interval_lost(stats));
}

static void append_stats(export_job_t *job, const interval_t *stats)
{
    const shotgun_t *shotgun = job->state;
    const counters_t *count = &stats->count;
    buffer_t *to = &job->text;
    buffer_printf(to, "{\"since_ms\":%" PRId64 ",\"until_ms\":%" PRId64 ",",
                  export_milliseconds(stats->since_ns), export_milliseconds(stats->until_ns));
    buffer_printf(to, "\"requests\":%" PRIu64 ",\"ongoing\":%" PRIu64 ",\"answers\":%" PRIu64 ",",
                  count->queries, count->interrupted, count->responses);
    buffer_printf(to, "\"conn_active\":%" PRIu64 ",\"conn_handshakes\":%" PRIu64 ",",
                  stats->active_connections, count->handshakes);
    buffer_printf(to, "\"conn_resumed\":%" PRIu64 ",\"conn_handshakes_failed\":%" PRIu64 ",",
                  count->resumptions_established, count->handshakes_failed);
    append_rcodes(to, &stats->rcodes);
    buffer_printf(to, "\"latency\":[");
    append_slots(to, stats, shotgun->timeout_ms);
    buffer_printf(to, "]}");
}

static bool begin(export_job_t *job, const run_header_t *header, err_t *err)
{
    shotgun_t *shotgun = job->state;
    if (header->timeout_ns > LONGEST_TIMEOUT) {
        return err_set(err,
                       "a timeout of %s is too long for the shotgun format, which has a slot for "
                       "each millisecond; try --format shotgun-stream",
                       units_duration(header->timeout_ns).text);
    }
    shotgun->timeout_ms = MAX((header->timeout_ns + NS_PER_MS - 1) / NS_PER_MS, 1);
    buffer_printf(&job->text,
                  "{\"version\":%d,\"merged\":false,\"stats_interval_ms\":%" PRId64
                  ",\"timeout_ms\":%" PRId64 ",\"stats_periodic\":[",
                  FORMAT_VERSION, export_milliseconds(header->interval_ns), shotgun->timeout_ms);
    return true;
}

static void add_interval(export_job_t *job, const record_t *record)
{
    shotgun_t *shotgun = job->state;
    buffer_printf(&job->text, "%s\n", shotgun->has_intervals ? "," : "");
    shotgun->has_intervals = true;
    append_stats(job, record->stats);
}

static void end(export_job_t *job, const record_t *total)
{
    shotgun_t *shotgun = job->state;
    const histogram_t *latency = &total->stats->latency;
    shotgun->missed = interval_missed(total->stats);
    buffer_printf(&job->text, "\n],\"stats_sum\":");
    append_stats(job, total->stats);
    if (latency->count > 0 && histogram_quantile(latency, 0.5) < NS_PER_MS) {
        remarks_say(job->remarks, "most answers took under 1 ms, which the shotgun format records "
                                  "as 0; --format shotgun-stream keeps microseconds");
    }
}

/* Not before: the output of an export that fails must not pass for a whole document. */
static void finish(export_job_t *job)
{
    const shotgun_t *shotgun = job->state;
    buffer_printf(&job->text, ",\n\"discarded\":%" PRIu64 "}\n", shotgun->missed);
}

const export_writer_t export_shotgun = {.state_size = sizeof(shotgun_t),
                                        .single_run = true,
                                        .begin = begin,
                                        .interval = add_interval,
                                        .end = end,
                                        .finish = finish};

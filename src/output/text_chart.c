#include "dnstide/output/text_blocks.h"

#include "dnstide/base/macros.h"
#include "dnstide/base/units.h"
#include "dnstide/output/bins.h"

#include <inttypes.h>

#define MAX_EDGES 19 /* one to each power of ten covers every duration */
#define WANTED_ROWS 11
#define LABEL_COLUMNS 40

typedef struct {
    terminal_t terminal;
    uint64_t total, tallest;
} scale_t;

static void append_row(buffer_t *to, const scale_t *scale, const char *label, uint64_t count)
{
    buffer_printf(to, "  %17s %10" PRIu64 " %7.3f%%", label, count,
                  100 * (double)count / (double)scale->total);
    int room = MIN(scale->terminal.columns, 80) - LABEL_COLUMNS - 1;
    if (count > 0 && room > 0) {
        int cells = (int)(room * (double)count / (double)scale->tallest);
        buffer_printf(to, " ");
        for (int i = 0; i < cells; i++) {
            buffer_printf(to, "%s", scale->terminal.unicode ? "\u2588" : "#");
        }
        if (cells == 0) { /* the tail is what matters, however thin */
            buffer_printf(to, "%s", scale->terminal.unicode ? "\u258f" : "|");
        }
    }
    buffer_printf(to, "\n");
}

/* The finest round edges that cover the answers in few enough rows. */
static size_t choose_edges(const histogram_t *h, duration_ns_t edges[MAX_EDGES])
{
    static const int per_decade[] = {6, 3, 2, 1};
    size_t count = 0;
    for (size_t i = 0; h->count > 0 && i < COUNT_OF(per_decade); i++) {
        count = bins_round_edges(per_decade[i], h->min_ns, h->max_ns, edges, MAX_EDGES);
        if (count <= WANTED_ROWS + 1) {
            break;
        }
    }
    return count;
}

void text_chart(buffer_t *to, const interval_t *stats, terminal_t terminal)
{
    uint64_t lost = interval_lost(stats);
    scale_t scale = {.terminal = terminal, .total = stats->latency.count + lost, .tallest = lost};
    if (stats->latency.count == 0) {
        return;
    }
    duration_ns_t edges[MAX_EDGES];
    uint64_t counts[MAX_EDGES];
    size_t rows = choose_edges(&stats->latency, edges) - 1;
    bins_fill(&stats->latency, edges + 1, rows - 1, counts);
    for (size_t i = 0; i < rows; i++) {
        scale.tallest = MAX(scale.tallest, counts[i]);
    }

    buffer_printf(to, "Distribution:\n\n");
    for (size_t i = 0; i < rows; i++) {
        char label[2 * sizeof(units_text_t) + 4];
        duration_ns_t low = i == 0 && stats->latency.min_ns < edges[0] ? 0 : edges[i];
        snprintf(label, sizeof label, "%s to %6s", units_duration(low).text,
                 units_duration(edges[i + 1]).text);
        append_row(to, &scale, label, counts[i]);
    }
    if (lost > 0) {
        append_row(to, &scale, "no answer", lost);
    }
    buffer_printf(to, "\n");
}

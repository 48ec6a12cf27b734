/* Draws with the gnuplot on the PATH. */
#pragma once

#include "dnstide/output/report/script.h"

/* Fails, naming what to install, unless gnuplot runs. */
MUST_CHECK bool gnuplot_check(err_t *err);

/* Appends the image to `out`. With an `id`, an SVG is made to stand in a page: all its IDs start
 * with that word. */
MUST_CHECK bool gnuplot_draw(buffer_t *out, chart_t *chart, const picture_t *picture,
                             const char *id, err_t *err);

/* All of a chart as one image file. `title` may be NULL. */
MUST_CHECK bool gnuplot_draw_chart(buffer_t *out, chart_t *chart, image_format_t format,
                                   const char *title, err_t *err);

/* A sentence on what was merged or left out, or NULL. It belongs to the chart. */
const char *chart_footnote(chart_t *chart);

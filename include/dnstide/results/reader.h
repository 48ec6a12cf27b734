/* The one reader of result files. It streams: memory follows the longest line. */
#pragma once

#include "dnstide/results/record.h"

/* Delivers the records of `path` (`-` for standard input) in order, each with its run's header. A
 * file may hold many runs, and a run may lack its sum. A file that was cut off is read up to its
 * last whole line, with a remark. False if the file is no result file, or the sink fails. Events
 * may follow their run's sum, as a search's result does; a header lasts until the next one. */
MUST_CHECK bool results_read(const char *path, const sink_t *sink, const remarks_t *remarks,
                             err_t *err);

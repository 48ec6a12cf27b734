/* A workload from a pipe that is still open when the run begins. It loops if it ends soon enough to
 * have been kept whole. */
#pragma once

#include "dnstide/workload/source.h"

/* Takes over `source`, unless it fails. */
workload_t *stream_open(source_t *source, err_t *err);

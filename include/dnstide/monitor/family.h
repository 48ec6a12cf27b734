/* A process with its descendants, and their CPU time. A descendant that has been seen stays in the
 * family when its parent ends. The calling process never joins it. */
#pragma once

#include "dnstide/base/buffer.h"

#include <sys/types.h>

typedef struct family family_t;

family_t *family_open(pid_t root, err_t *err);
void family_close(family_t *family);

/* Gives the CPU time used since the previous call or the opening, and appends the members to an
 * array of pid_t. False, with a sentence, once the root has ended. */
MUST_CHECK bool family_sample(family_t *family, uint64_t *cpu_time_ns, buffer_t *pids, err_t *err);

/* What the operating system lets this process have. */
#pragma once

#include "dnstide/base/error.h"

#include <stdint.h>

/* Raises the soft limit on descriptors to the hard one, and returns how many more can be opened
 * while leaving a few for files and commands. Opening them will not pause a thread. */
uint64_t limits_spare_descriptors(void);

/* The same, but fails, saying what to raise, unless `needed` more can be opened. */
MUST_CHECK bool limits_raise_descriptors(uint64_t needed, err_t *err);

/* The least of the host's memory, the container's limit and the address space limit. */
uint64_t limits_memory_bytes(void);

/* This host's share of a test on many hosts. */
#pragma once

#include "dnstide/base/error.h"

#include <stdint.h>

/* `I/N`; or `auto` or `auto/N`, which ask the launcher's environment. */
MUST_CHECK bool shard_parse(const char *text, uint32_t *index, uint32_t *count, err_t *err);

/* DNS messages in a byte stream, each behind a two-byte length. */
#pragma once

#include "dnstide/base/buffer.h"

typedef void frame_handler_t(void *context, const uint8_t *message, size_t size);

/* Calls `handler` for each message that `bytes` completes, however the stream was cut up. `partial`
 * keeps the rest, less than one frame. False when out of memory. */
MUST_CHECK bool framing_split(buffer_t *partial, const uint8_t *bytes, size_t size,
                              frame_handler_t *handler, void *context);

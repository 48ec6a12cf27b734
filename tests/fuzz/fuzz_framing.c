/* A stream gives the same frames whole as cut into pieces of the size in its first byte. */
#include "dnstide/base/macros.h"
#include "dnstide/base/wire.h"
#include "dnstide/net/framing.h"

#include <stdlib.h>
#include <string.h>

static void frame_again(void *context, const uint8_t *message, size_t size)
{
    uint8_t prefix[2];
    wire_store_u16(prefix, (uint16_t)size);
    buffer_append(context, prefix, sizeof prefix);
    buffer_append(context, message, size);
}

/* Returns the size of what was left over, having checked that nothing was lost or invented. */
static size_t split(const uint8_t *stream, size_t size, size_t piece)
{
    buffer_t partial = {0};
    buffer_t rebuilt = {0};
    for (size_t at = 0; at < size; at += piece) {
        if (!framing_split(&partial, stream + at, MIN(piece, size - at), frame_again, &rebuilt)) {
            abort();
        }
    }
    size_t left = partial.size;
    buffer_append(&rebuilt, partial.bytes, left);
    if (rebuilt.size != size || memcmp(rebuilt.bytes, stream, size) != 0 ||
        (left >= 2 && left >= 2U + wire_load_u16(partial.bytes))) {
        abort();
    }
    buffer_free(&partial);
    buffer_free(&rebuilt);
    return left;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 1 && split(data + 1, size - 1, data[0] + 1U) != split(data + 1, size - 1, size)) {
        abort();
    }
    return 0;
}

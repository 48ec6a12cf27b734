#include "dnstide/net/framing.h"

#include "dnstide/base/macros.h"
#include "dnstide/base/wire.h"

#define PREFIX_BYTES 2

/* As far as `size` bytes tell. */
static size_t frame_size(const uint8_t *bytes, size_t size)
{
    return PREFIX_BYTES + (size >= PREFIX_BYTES ? (size_t)wire_load_u16(bytes) : 0);
}

bool framing_split(buffer_t *partial, const uint8_t *bytes, size_t size, frame_handler_t *handler,
                   void *context)
{
    while (size > 0 && !partial->failed) {
        size_t taken = frame_size(bytes, size);
        if (partial->size == 0 && taken <= size) {
            handler(context, bytes + PREFIX_BYTES, taken - PREFIX_BYTES);
        } else {
            taken = MIN(size, frame_size(partial->bytes, partial->size) - partial->size);
            buffer_append(partial, bytes, taken);
            if (partial->size == frame_size(partial->bytes, partial->size)) {
                handler(context, partial->bytes + PREFIX_BYTES, partial->size - PREFIX_BYTES);
                partial->size = 0;
            }
        }
        bytes += taken;
        size -= taken;
    }
    return !partial->failed;
}

/* Length-prefixed DNS, as spoken over TCP and inside TLS. */
#include "dnstide/base/macros.h"
#include "dnstide/base/wire.h"
#include "dnstide/net/framing.h"
#include "dnstide/net/protocol.h"

#include <string.h>

typedef struct {
    conversation_t *talk;
    time_ns_t arrival;
} delivery_t;

static bool dns_begin(conversation_t *talk, err_t *err)
{
    (void)err;
    talk->greeted = true;
    return true;
}

static void deliver(void *context, const uint8_t *message, size_t size)
{
    delivery_t *delivery = context;
    const transport_events_t *events = &delivery->talk->setup->events;
    delivery->talk->replied = true;
    events->reply(events->engine, delivery->talk->client, message, size, delivery->arrival);
}

static bool dns_receive(conversation_t *talk, const uint8_t *bytes, size_t size, time_ns_t arrival,
                        err_t *err)
{
    delivery_t delivery = {talk, arrival};
    return framing_split(&talk->partial, bytes, size, deliver, &delivery) || err_memory(err);
}

static bool dns_produce(conversation_t *talk, uint32_t *quota, time_ns_t now, buffer_t *out,
                        err_t *err)
{
    const transport_events_t *events = &talk->setup->events;
    outgoing_t queries[PROTOCOL_BATCH_QUERIES];
    for (size_t count = 1; count > 0 && *quota > 0 && out->size < PROTOCOL_BATCH_BYTES;) {
        size_t waiting =
            events->waiting(events->engine, talk->client, queries, MIN(*quota, COUNT_OF(queries)));
        for (count = 0; count < waiting && out->size < PROTOCOL_BATCH_BYTES; count++) {
            size_t size = queries[count].size;
            uint8_t *frame = buffer_reserve(out, 2 + size);
            if (!frame) {
                return err_memory(err);
            }
            wire_store_u16(frame, queries[count].size);
            memcpy(frame + 2, queries[count].bytes, size);
            talk->last_query_at = out->size;
            out->size += 2 + size;
        }
        events->written(events->engine, queries, count, (departure_t){now, now});
        *quota -= (uint32_t)count;
    }
    return true;
}

static uint32_t dns_room(const conversation_t *talk)
{
    (void)talk;
    return UINT32_MAX;
}

static void dns_end(conversation_t *talk)
{
    buffer_free(&talk->partial);
}

const protocol_t protocol_dns = {dns_begin, dns_receive, dns_produce, dns_room, dns_end};

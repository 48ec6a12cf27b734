#include "dnstide/engine/rotation.h"

#include "dnstide/base/macros.h"

/* At first a burst is at most a fraction of what each client has sent, so that a run of few queries
 * is even too. After that, the length of a round alone bounds it. */
#define FEW_QUERIES 32768
#define ROUNDS_PER_BURST 16
#define LONE_CLIENT_BURST 64

void rotation_init(rotation_t *rotation, uint32_t clients, uint32_t largest_burst,
                   duration_ns_t longest_round)
{
    uint32_t burst = clients == 1 ? MIN(largest_burst, LONE_CLIENT_BURST) : 1;
    *rotation = (rotation_t){.clients = clients,
                             .largest_burst = largest_burst,
                             .longest_round_ns = longest_round,
                             .left = burst,
                             .burst = burst,
                             .widest_burst = burst};
}

static void begin_round(rotation_t *rotation, time_ns_t now)
{
    uint64_t sent = rotation->sent - rotation->sent_before_round;
    if (sent == 0) {
        return;
    }
    uint64_t burst = rotation->sent < FEW_QUERIES
                         ? rotation->sent / rotation->clients / ROUNDS_PER_BURST
                         : UINT32_MAX;
    if (rotation->clients == 1) {
        burst = MAX(burst, LONE_CLIENT_BURST);
    } else {
        double rounds =
            (double)rotation->longest_round_ns / (double)MAX(now - rotation->round_began_ns, 1);
        burst = MIN(burst, (uint64_t)((double)sent * rounds / rotation->clients));
    }
    rotation->burst = (uint32_t)CLAMP(burst, 1, rotation->largest_burst);
    rotation->widest_burst = MAX(rotation->widest_burst, rotation->burst);
    rotation->sent_before_round = rotation->sent;
    rotation->round_began_ns = now;
}

void rotation_pass(rotation_t *rotation, time_ns_t now)
{
    if (++rotation->client == rotation->clients) {
        rotation->client = 0;
        begin_round(rotation, now);
    }
    rotation->left = rotation->burst;
}

void rotation_took(rotation_t *rotation, uint32_t count, time_ns_t now)
{
    rotation->sent += count;
    rotation->left -= count;
    if (rotation->left == 0 || rotation->clients == 1) {
        rotation_pass(rotation, now);
    }
}

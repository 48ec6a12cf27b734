/* The server's query parser. Three bytes choose the faults, and the rest is the query. Whatever
 * that is, ldns must be able to read the answer. */
#include "dnstide/base/wire.h"
#include "dnstide/server/answer.h"

#include <ldns/ldns.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    wire_t input = wire_over(data, size);
    server_faults_t faults = {.rcode = wire_u8(&input)};
    faults.answer_size = wire_u16(&input);
    answer_t answer;
    if (!answer_plan(input.at, input.left, &faults, 4096, &answer)) {
        return 0;
    }
    uint8_t *bytes = malloc(answer.size); /* exact, so that the sanitizer sees an overrun */
    answer_write(&answer, bytes);

    ldns_pkt *packet = NULL;
    answer_t echo;
    if (answer.size > 4096 || memcmp(bytes, input.at, 2) != 0 ||
        ldns_wire2pkt(&packet, bytes, answer.size) != LDNS_STATUS_OK ||
        answer_plan(bytes, answer.size, &faults, 4096, &echo)) {
        abort();
    }
    ldns_pkt_free(packet);
    free(bytes);
    return 0;
}

#include "dnstide/net/transport.h"

transport_t *transport_new(const transport_setup_t *setup, err_t *err)
{
    return setup->net->kind == TRANSPORT_UDP ? udp_transport_new(setup, err)
                                             : stream_transport_new(setup, err);
}

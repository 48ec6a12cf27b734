/* EDNS options as users type them. */
#include "dnstide/base/wire.h"
#include "dnstide/dns/compose.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>

/* Steps over a decimal number up to `highest`. */
static bool scan_number(const char **at, unsigned highest, unsigned *value)
{
    const char *start = *at;
    for (*value = 0; **at >= '0' && **at <= '9' && *value <= highest; ++*at) {
        *value = *value * 10 + (unsigned)(**at - '0');
    }
    return *at != start && *value <= highest;
}

static bool check_host_bits(dns_ecs_t *ecs, err_t *err)
{
    bool any = false;
    for (unsigned bit = ecs->prefix_bits; bit < 8 * sizeof ecs->address; bit++) {
        uint8_t mask = (uint8_t)(0x80U >> bit % 8);
        any |= (ecs->address[bit / 8] & mask) != 0;
        ecs->address[bit / 8] &= (uint8_t)~mask;
    }
    if (!any) {
        return true;
    }
    char network[INET6_ADDRSTRLEN];
    inet_ntop(ecs->family == 1 ? AF_INET : AF_INET6, ecs->address, network, sizeof network);
    return err_set(err, "the address has bits set past its prefix; the network is %s/%u", network,
                   ecs->prefix_bits);
}

bool dns_ecs_parse(const char *text, dns_ecs_t *ecs, err_t *err)
{
    *ecs = (dns_ecs_t){0};
    const char *at = text + strcspn(text, "/");
    char address[INET6_ADDRSTRLEN + 1];
    snprintf(address, sizeof address, "%.*s", (int)(at - text), text);
    if (inet_pton(AF_INET, address, ecs->address) == 1) {
        ecs->family = 1;
    } else if (inet_pton(AF_INET6, address, ecs->address) == 1) {
        ecs->family = 2;
    } else {
        return err_set(err, "expected PREFIX[:LEN], as in 192.0.2.0/24 or 10.0.0.0/8:24");
    }

    unsigned most = ecs->family == 1 ? 32 : 128;
    unsigned prefix = most;
    if (*at == '/') {
        at++;
        if (!scan_number(&at, most, &prefix) || (*at && *at != ':')) {
            return err_set(err, "the prefix length must be from 0 to %u", most);
        }
    }
    unsigned source = prefix;
    if (*at == ':') {
        at++;
        if (!scan_number(&at, most, &source) || source < prefix || *at) {
            return err_set(err, "the subnets' length must be from %u to %u", prefix, most);
        }
    }
    ecs->prefix_bits = (uint8_t)prefix;
    ecs->source_bits = (uint8_t)source;
    return check_host_bits(ecs, err);
}

bool dns_edns_option_parse(const char *text, buffer_t *options, err_t *err)
{
    unsigned code = 0;
    if (!scan_number(&text, UINT16_MAX, &code) || *text != ':') {
        return err_set(err, "expected CODE:HEX with a code from 0 to 65535, as in 65001:c0ffee");
    }
    const char *hex = text + 1;
    size_t digits = strlen(hex);
    if (digits % 2 != 0 || strspn(hex, "0123456789abcdefABCDEF") != digits) {
        return err_set(err, "the value must be pairs of hexadecimal digits");
    }
    size_t size = digits / 2;
    if (options->size + 4 + size > UINT16_MAX) {
        return err_set(err, "the options must fit in 65535 bytes");
    }
    uint8_t *option = buffer_reserve(options, 4 + size);
    if (!option) {
        return err_memory(err);
    }
    wire_store_u16(option, (uint16_t)code);
    wire_store_u16(option + 2, (uint16_t)size);
    for (size_t i = 0; i < size; i++) {
        option[4 + i] = (uint8_t)(OPENSSL_hexchar2int((uint8_t)hex[2 * i]) * 16 +
                                  OPENSSL_hexchar2int((uint8_t)hex[2 * i + 1]));
    }
    options->size += 4 + size;
    return true;
}

#include "dnstide/dns/reply.h"

#include "dnstide/base/macros.h"
#include "dnstide/base/wire.h"
#include "dnstide/dns/name.h"

#include <string.h>

static void skip_name(wire_t *wire)
{
    for (uint8_t length = wire_u8(wire); length != 0; length = wire_u8(wire)) {
        if (length > DNS_LABEL_MAX_BYTES) {
            wire_take(wire, 1); /* the rest of a pointer */
            return;
        }
        wire_take(wire, length);
    }
}

static void find_cookie(wire_t options, dns_reply_t *details)
{
    while (options.left > 0) {
        uint16_t code = wire_u16(&options);
        uint16_t size = wire_u16(&options);
        const uint8_t *data = wire_take(&options, size);
        if (code == DNS_OPTION_COOKIE && !options.overrun) {
            details->cookie = data;
            details->cookie_size = size;
            return;
        }
    }
}

/* Records that are cut short or broken end the search, and leave the header's code standing. */
static void read_opt(const uint8_t *reply, size_t size, dns_reply_t *details)
{
    wire_t wire = wire_over(reply + DNS_HEADER_BYTES, size - DNS_HEADER_BYTES);
    for (unsigned left = wire_load_u16(reply + DNS_AT_QDCOUNT); left > 0 && !wire.overrun; left--) {
        skip_name(&wire);
        wire_take(&wire, 4);
    }
    unsigned additional = wire_load_u16(reply + DNS_AT_ARCOUNT);
    unsigned left =
        additional + wire_load_u16(reply + DNS_AT_ANCOUNT) + wire_load_u16(reply + DNS_AT_NSCOUNT);
    for (; left > 0; left--) {
        skip_name(&wire);
        const uint8_t *fixed = wire_take(&wire, 10); /* type, class, TTL and data size */
        if (!fixed) {
            return;
        }
        size_t data_size = wire_load_u16(fixed + 8);
        if (left <= additional && wire_load_u16(fixed) == DNS_TYPE_OPT) {
            details->rcode = (uint16_t)(details->rcode | fixed[4] << 4);
            find_cookie(wire_over(wire.at, MIN(data_size, wire.left)), details);
            return;
        }
        wire_take(&wire, data_size);
    }
}

/* Compares up to `end`, which may lie before the question's. Type 65 is not type 97, so case is
 * folded only in the name, whose length bytes are all below the letters. */
static bool same_question(const uint8_t *query, const uint8_t *reply, size_t question_end,
                          size_t end)
{
    if (memcmp(query + DNS_HEADER_BYTES, reply + DNS_HEADER_BYTES, end - DNS_HEADER_BYTES) == 0) {
        return true;
    }
    for (size_t i = DNS_HEADER_BYTES; i < end; i++) {
        if (query[i] != reply[i] &&
            (i >= question_end - 4 || dns_name_fold(query[i]) != dns_name_fold(reply[i]))) {
            return false;
        }
    }
    return true;
}

static dns_reply_kind_t check_question(const uint8_t *query, size_t query_size,
                                       const uint8_t *reply, size_t reply_size,
                                       const dns_reply_t *details)
{
    size_t question_end = dns_question_end(query, query_size);
    if (question_end == 0) {
        return DNS_REPLY_ANSWER; /* a raw message with nothing to compare but its ID */
    }
    unsigned opcode = wire_load_u16(query + DNS_AT_FLAGS) & DNS_FLAG_OPCODE;
    bool same_opcode = opcode == (wire_load_u16(reply + DNS_AT_FLAGS) & DNS_FLAG_OPCODE);
    /* A server that does not know an opcode may not echo it with its error. */
    if (!same_opcode && (details->rcode == 0 || opcode == 0)) {
        return DNS_REPLY_WRONG_QUESTION;
    }
    if (wire_load_u16(reply + DNS_AT_QDCOUNT) == 0) {
        /* RFC 2136 lets any reply to an update be a bare header. */
        bool may_omit =
            details->rcode != 0 || details->truncated || opcode == DNS_FLAG_OPCODE_UPDATE;
        return may_omit ? DNS_REPLY_ANSWER : DNS_REPLY_WRONG_QUESTION;
    }
    if (!same_question(query, reply, question_end, MIN(question_end, reply_size))) {
        return DNS_REPLY_WRONG_QUESTION;
    }
    /* Some servers send an error as the query's header alone, its counts unchanged. */
    bool whole = reply_size >= question_end || details->truncated ||
                 (reply_size == DNS_HEADER_BYTES && details->rcode != 0);
    return whole ? DNS_REPLY_ANSWER : DNS_REPLY_MALFORMED;
}

static bool is_copy(const uint8_t *query, size_t query_size, const uint8_t *reply,
                    size_t reply_size)
{
    return reply_size == query_size && query_size >= DNS_AT_FLAGS &&
           memcmp(query + DNS_AT_FLAGS, reply + DNS_AT_FLAGS, query_size - DNS_AT_FLAGS) == 0;
}

dns_reply_kind_t dns_reply_check(const uint8_t *query, size_t query_size, const uint8_t *reply,
                                 size_t reply_size, bool accept_echo, dns_reply_t *details)
{
    *details = (dns_reply_t){0};
    if (accept_echo && is_copy(query, query_size, reply, reply_size)) {
        return DNS_REPLY_ANSWER;
    }
    if (reply_size < DNS_HEADER_BYTES) {
        return DNS_REPLY_MALFORMED;
    }
    uint16_t flags = wire_load_u16(reply + DNS_AT_FLAGS);
    if (!(flags & DNS_FLAG_QR) && !accept_echo) {
        return DNS_REPLY_NOT_RESPONSE;
    }
    details->rcode = flags & DNS_FLAG_RCODE;
    details->truncated = flags & DNS_FLAG_TC;
    if (wire_load_u16(reply + DNS_AT_ARCOUNT) != 0) {
        read_opt(reply, reply_size, details);
    }
    return check_question(query, query_size, reply, reply_size, details);
}

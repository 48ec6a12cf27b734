/* The fixed parts of a DNS message, and its names and numbers as text. Any thread may call. */
#pragma once

#include "dnstide/base/error.h"

#include <stddef.h>
#include <stdint.h>

#define DNS_HEADER_BYTES 12
#define DNS_MESSAGE_MAX_BYTES 65535
#define DNS_NAME_MAX_BYTES 255
#define DNS_NAME_TEXT_BYTES 1024

typedef struct {
    char text[16];
} dns_code_text_t;

/* `AAAA`, or `TYPE65280` for a number without a name. */
dns_code_text_t dns_type_text(uint16_t type);
MUST_CHECK bool dns_type_parse(const char *text, size_t length, uint16_t *type);

/* `NOERROR`, `BADCOOKIE`, or `RCODE3841`; a parsed code is below 4096. */
dns_code_text_t dns_rcode_text(uint16_t rcode);
MUST_CHECK bool dns_rcode_parse(const char *text, uint16_t *rcode);

/* The first question of any bytes: its name in printable ASCII with RFC 1035 escapes, without the
 * final dot unless it is the root. False, with an empty name and type 0, if there is none. */
bool dns_question_text(const uint8_t *message, size_t size, char name[DNS_NAME_TEXT_BYTES],
                       uint16_t *type);

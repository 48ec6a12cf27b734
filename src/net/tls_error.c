#include "dnstide/net/tls_error.h"

#include <openssl/err.h>
#include <string.h>

const char *tls_error_text(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason ? reason : "unknown TLS error";
}

#pragma once

/* The reason for the oldest error in this thread's OpenSSL queue, which it empties. */
const char *tls_error_text(void);

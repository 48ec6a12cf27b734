/* Signing requests with TSIG (RFC 8945). */
#pragma once

#include "dnstide/dns/compose.h"
#include "dnstide/dns/message.h"

typedef struct {
    const char *name;      /* as users write it */
    const char *wire_name; /* its NUL is the root label */
    const char *digest;    /* OpenSSL's name */
    uint16_t mac_size;
} dns_tsig_algorithm_t;

struct dns_tsig_key {
    const dns_tsig_algorithm_t *algorithm;
    uint8_t name[DNS_NAME_MAX_BYTES]; /* in lower case, as it is signed */
    size_t name_size;
    uint8_t secret[1024];
    size_t secret_size;
};

/* The size of the record that signing adds. */
size_t dns_tsig_record_size(const dns_tsig_key_t *key);

/* Belongs to one thread. `key` outlives it. */
typedef struct dns_tsig_signer dns_tsig_signer_t;

dns_tsig_signer_t *dns_tsig_signer_new(const dns_tsig_key_t *key, err_t *err);
void dns_tsig_signer_free(dns_tsig_signer_t *signer);

/* Appends the record to a finished message, counts it in the header, and returns the new size. */
size_t dns_tsig_sign(dns_tsig_signer_t *signer, uint8_t *message, size_t size, uint64_t epoch_s);

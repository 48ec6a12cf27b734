#include "dnstide/dns/tsig.h"

#include "dnstide/base/wire.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#define FUDGE_S 300
#define TIME_AND_FUDGE_BYTES 8

struct dns_tsig_signer {
    const dns_tsig_key_t *key;
    EVP_MAC_CTX *hmac;
};

static size_t algorithm_size(const dns_tsig_key_t *key)
{
    return strlen(key->algorithm->wire_name) + 1;
}

static size_t data_size(const dns_tsig_key_t *key)
{
    /* Four 16-bit fields: the MAC's size, the original ID, the error and the other data's size. */
    return algorithm_size(key) + TIME_AND_FUDGE_BYTES + key->algorithm->mac_size + 8;
}

size_t dns_tsig_record_size(const dns_tsig_key_t *key)
{
    return key->name_size + 10 + data_size(key);
}

dns_tsig_signer_t *dns_tsig_signer_new(const dns_tsig_key_t *key, err_t *err)
{
    dns_tsig_signer_t *signer = calloc(1, sizeof *signer);
    if (!signer) {
        (void)err_memory(err);
        return NULL;
    }
    signer->key = key;
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    signer->hmac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    OSSL_PARAM digest[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)key->algorithm->digest, 0),
        OSSL_PARAM_construct_end()};
    if (!signer->hmac || !EVP_MAC_init(signer->hmac, key->secret, key->secret_size, digest)) {
        err_format(err, 0, "this system's OpenSSL cannot sign with %s", key->algorithm->name);
        dns_tsig_signer_free(signer);
        return NULL;
    }
    return signer;
}

void dns_tsig_signer_free(dns_tsig_signer_t *signer)
{
    if (signer) {
        EVP_MAC_CTX_free(signer->hmac);
        free(signer);
    }
}

static uint8_t *put_u16(uint8_t *at, uint16_t value)
{
    wire_store_u16(at, value);
    return at + 2;
}

/* The MAC covers the record's first fields too, but for its type and size. */
static uint8_t *put_up_to_fudge(uint8_t *at, const dns_tsig_key_t *key, uint64_t epoch_s,
                                bool as_record)
{
    at = mempcpy(at, key->name, key->name_size);
    at = as_record ? put_u16(at, DNS_TYPE_TSIG) : at;
    at = put_u16(at, DNS_CLASS_ANY);
    at = put_u16(put_u16(at, 0), 0); /* the TTL */
    at = as_record ? put_u16(at, (uint16_t)data_size(key)) : at;
    at = mempcpy(at, key->algorithm->wire_name, algorithm_size(key));
    at = put_u16(at, (uint16_t)(epoch_s >> 32));
    wire_store_u32(at, (uint32_t)epoch_s);
    return put_u16(at + 4, FUDGE_S);
}

size_t dns_tsig_sign(dns_tsig_signer_t *signer, uint8_t *message, size_t size, uint64_t epoch_s)
{
    const dns_tsig_key_t *key = signer->key;

    /* The signed variables are shorter than the record, so they can borrow its place. */
    uint8_t *at = put_up_to_fudge(message + size, key, epoch_s, false);
    at = put_u16(put_u16(at, 0), 0); /* no error, no other data */
    uint8_t mac[EVP_MAX_MD_SIZE] = {0};
    size_t mac_size = 0;
    /* Having worked once, these fail only for lack of memory; the server then refuses the zeros. */
    if (EVP_MAC_init(signer->hmac, NULL, 0, NULL) &&
        EVP_MAC_update(signer->hmac, message, (size_t)(at - message))) {
        EVP_MAC_final(signer->hmac, mac, &mac_size, sizeof mac);
    }

    at = put_up_to_fudge(message + size, key, epoch_s, true);
    at = put_u16(at, key->algorithm->mac_size);
    at = mempcpy(at, mac, key->algorithm->mac_size);
    at = put_u16(at, wire_load_u16(message));
    at = put_u16(put_u16(at, 0), 0);
    put_u16(message + DNS_AT_ARCOUNT, (uint16_t)(wire_load_u16(message + DNS_AT_ARCOUNT) + 1));
    return (size_t)(at - message);
}

/* Reading a TSIG key. Errors quote nothing of it: in a mistyped key, any part may be the secret. */
#include "dnstide/base/macros.h"
#include "dnstide/dns/name.h"
#include "dnstide/dns/tsig.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEY_FILE_MAX_BYTES 16384
#define BLANKS " \t\r\n"

static const dns_tsig_algorithm_t algorithms[] = {
    {"hmac-md5", "\010hmac-md5\007sig-alg\003reg\003int", "MD5", 16},
    {"hmac-sha1", "\011hmac-sha1", "SHA1", 20},
    {"hmac-sha224", "\013hmac-sha224", "SHA224", 28},
    {"hmac-sha256", "\013hmac-sha256", "SHA256", 32},
    {"hmac-sha384", "\013hmac-sha384", "SHA384", 48},
    {"hmac-sha512", "\013hmac-sha512", "SHA512", 64}};

typedef struct {
    const char *text; /* NULL if absent */
    size_t length;
} word_t;

typedef struct {
    word_t algorithm, name, secret;
} key_words_t;

static bool word_is(word_t word, const char *text)
{
    return word.text && word.length == strlen(text) &&
           strncasecmp(word.text, text, word.length) == 0;
}

static bool set_algorithm(dns_tsig_key_t *key, word_t word, err_t *err)
{
    word.length -= word.length > 0 && word.text[word.length - 1] == '.';
    if (!word.text || word_is(word, "hmac-md5.sig-alg.reg.int")) {
        key->algorithm = &algorithms[0]; /* dnsperf's default */
    }
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        if (word_is(word, algorithms[i].name)) {
            key->algorithm = &algorithms[i];
        }
    }
    return key->algorithm || err_set(err, "the key's algorithm must be hmac-md5, hmac-sha1, "
                                          "hmac-sha224, hmac-sha256, hmac-sha384 or hmac-sha512");
}

static bool set_secret(dns_tsig_key_t *key, word_t word, err_t *err)
{
    if (word.length > sizeof key->secret / 3 * 4) {
        return err_set(err, "the key's secret is longer than %zu bytes",
                       sizeof key->secret / 3 * 3);
    }
    EVP_ENCODE_CTX *base64 = EVP_ENCODE_CTX_new();
    if (!base64) {
        return err_memory(err);
    }
    int most = 0;
    int rest = 0;
    EVP_DecodeInit(base64);
    /* OpenSSL would take a hyphen for the end of the data, and drop what follows. */
    bool valid = word.length > 0 && !memchr(word.text, '-', word.length) &&
                 EVP_DecodeUpdate(base64, key->secret, &most, (const uint8_t *)word.text,
                                  (int)word.length) >= 0 &&
                 EVP_DecodeFinal(base64, key->secret + most, &rest) >= 0 && most + rest > 0;
    EVP_ENCODE_CTX_free(base64);
    key->secret_size = (size_t)most + (size_t)rest;
    return valid || err_set(err, "the key's secret is not in base64");
}

static bool set_key(dns_tsig_key_t *key, const key_words_t *words, err_t *err)
{
    key->name_size = dns_name_parse(words->name.text, words->name.length, key->name, err);
    if (key->name_size == 0) {
        return err_set(err, "the key's name is not valid: %s", err->text);
    }
    for (size_t i = 0; i < key->name_size; i++) {
        key->name[i] = dns_name_fold(key->name[i]);
    }
    return set_algorithm(key, words->algorithm, err) && set_secret(key, words->secret, err);
}

/* `text` holds a colon. */
static bool parse_inline(dns_tsig_key_t *key, const char *text, err_t *err)
{
    const char *first = strchr(text, ':');
    const char *last = strrchr(text, ':');
    key_words_t words = {.name = {text, (size_t)(first - text)},
                         .secret = {last + 1, strlen(last + 1)}};
    if (last != first) {
        words.algorithm = words.name;
        words.name = (word_t){first + 1, (size_t)(last - first - 1)};
    }
    return set_key(key, &words, err);
}

static const char *skip_filler(const char *at)
{
    for (;;) {
        at += strspn(at, BLANKS "{};");
        if (*at == '#' || strncmp(at, "//", 2) == 0) {
            at += strcspn(at, "\r\n");
        } else if (strncmp(at, "/*", 2) == 0) {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

static word_t next_word(const char **cursor)
{
    const char *at = skip_filler(*cursor);
    bool quoted = *at == '"';
    word_t word = {*at ? at + quoted : NULL, strcspn(at + quoted, quoted ? "\"" : BLANKS "{};\"")};
    at += quoted + word.length;
    *cursor = at + (quoted && *at);
    return word;
}

/* key "NAME" { algorithm ALGORITHM; secret "SECRET"; }; */
static bool parse_key_clause(dns_tsig_key_t *key, const char *text, err_t *err)
{
    key_words_t words = {0};
    for (word_t word = next_word(&text); word.text; word = next_word(&text)) {
        word_t *value = word_is(word, "key")         ? &words.name
                        : word_is(word, "algorithm") ? &words.algorithm
                        : word_is(word, "secret")    ? &words.secret
                                                     : NULL;
        if (value && value->text) {
            return err_set(err, "it holds more than one key; give a file with one");
        }
        if (value) {
            *value = next_word(&text);
        }
    }
    if (!words.name.text || !words.algorithm.text || !words.secret.text) {
        return err_set(err, "expected key \"NAME\" { algorithm ALGORITHM; secret \"SECRET\"; };");
    }
    return set_key(key, &words, err);
}

static bool parse_file(dns_tsig_key_t *key, const char *path, err_t *err)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        return err_system(err, errno, "neither [ALGORITHM:]NAME:SECRET nor a readable key file");
    }
    char text[KEY_FILE_MAX_BYTES + 1] = {0};
    size_t size = fread(text, 1, KEY_FILE_MAX_BYTES, file);
    int failure = ferror(file) ? errno : 0;
    fclose(file);

    const char *start = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    bool parsed = failure != 0                 ? err_system(err, failure, "cannot read it")
                  : size == KEY_FILE_MAX_BYTES ? err_set(err, "it is too long for a key")
                                               : parse_key_clause(key, start, err);
    OPENSSL_cleanse(text, sizeof text);
    return parsed || err_set(err, "key file %s: %s", path, err->text);
}

dns_tsig_key_t *dns_tsig_key_new(const char *text, err_t *err)
{
    dns_tsig_key_t *key = calloc(1, sizeof *key);
    if (!key) {
        (void)err_memory(err);
        return NULL;
    }
    bool is_inline = strchr(text, ':') && access(text, F_OK) != 0;
    if (is_inline ? parse_inline(key, text, err) : parse_file(key, text, err)) {
        return key;
    }
    dns_tsig_key_free(key);
    return NULL;
}

void dns_tsig_key_free(dns_tsig_key_t *key)
{
    if (key) {
        OPENSSL_cleanse(key, sizeof *key);
        free(key);
    }
}

/* The names of types, classes and response codes, as IANA registers them. */
#include "dnstide/base/macros.h"
#include "dnstide/dns/message.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    char name[14]; /* padded with zeros, so that names compare as blocks */
    uint16_t number;
} code_t;

typedef struct {
    const code_t *codes;
    size_t count;
    const char *prefix; /* of a number without a name */
    uint16_t highest;
} registry_t;

/* Searched in order: the common types lead. Of two names for a number, the first is printed. */
static const code_t type_codes[] = {
    {"A", 1},           {"AAAA", 28},       {"HTTPS", 65},     {"PTR", 12},      {"MX", 15},
    {"TXT", 16},        {"NS", 2},          {"CNAME", 5},      {"SOA", 6},       {"SRV", 33},
    {"DS", 43},         {"DNSKEY", 48},     {"MD", 3},         {"MF", 4},        {"MB", 7},
    {"MG", 8},          {"MR", 9},          {"NULL", 10},      {"WKS", 11},      {"HINFO", 13},
    {"MINFO", 14},      {"RP", 17},         {"AFSDB", 18},     {"X25", 19},      {"ISDN", 20},
    {"RT", 21},         {"NSAP", 22},       {"NSAP-PTR", 23},  {"SIG", 24},      {"KEY", 25},
    {"PX", 26},         {"GPOS", 27},       {"LOC", 29},       {"NXT", 30},      {"EID", 31},
    {"NIMLOC", 32},     {"ATMA", 34},       {"NAPTR", 35},     {"KX", 36},       {"CERT", 37},
    {"A6", 38},         {"DNAME", 39},      {"SINK", 40},      {"OPT", 41},      {"APL", 42},
    {"SSHFP", 44},      {"IPSECKEY", 45},   {"RRSIG", 46},     {"NSEC", 47},     {"DHCID", 49},
    {"NSEC3", 50},      {"NSEC3PARAM", 51}, {"TLSA", 52},      {"SMIMEA", 53},   {"HIP", 55},
    {"NINFO", 56},      {"RKEY", 57},       {"TALINK", 58},    {"CDS", 59},      {"CDNSKEY", 60},
    {"OPENPGPKEY", 61}, {"CSYNC", 62},      {"ZONEMD", 63},    {"SVCB", 64},     {"DSYNC", 66},
    {"HHIT", 67},       {"BRID", 68},       {"UNECE", 69},     {"ISO", 70},      {"SPF", 99},
    {"UINFO", 100},     {"UID", 101},       {"GID", 102},      {"UNSPEC", 103},  {"NID", 104},
    {"L32", 105},       {"L64", 106},       {"LP", 107},       {"EUI48", 108},   {"EUI64", 109},
    {"NXNAME", 128},    {"TKEY", 249},      {"TSIG", 250},     {"IXFR", 251},    {"AXFR", 252},
    {"MAILB", 253},     {"MAILA", 254},     {"ANY", 255},      {"URI", 256},     {"CAA", 257},
    {"AVC", 258},       {"DOA", 259},       {"AMTRELAY", 260}, {"RESINFO", 261}, {"WALLET", 262},
    {"CLA", 263},       {"IPN", 264},       {"TA", 32768},     {"DLV", 32769},   {"DELEG", 61440},
    {"*", 255}};

static const code_t class_codes[] = {{"IN", 1},    {"CH", 3},    {"HS", 4},    {"NONE", 254},
                                     {"ANY", 255}, {"CHAOS", 3}, {"HESIOD", 4}};

/* 16 is BADSIG only inside a TSIG record, which is not where a reply's code is read from. */
static const code_t rcode_codes[] = {
    {"NOERROR", 0},  {"FORMERR", 1},    {"SERVFAIL", 2}, {"NXDOMAIN", 3},  {"NOTIMP", 4},
    {"REFUSED", 5},  {"YXDOMAIN", 6},   {"YXRRSET", 7},  {"NXRRSET", 8},   {"NOTAUTH", 9},
    {"NOTZONE", 10}, {"DSOTYPENI", 11}, {"BADVERS", 16}, {"BADKEY", 17},   {"BADTIME", 18},
    {"BADMODE", 19}, {"BADNAME", 20},   {"BADALG", 21},  {"BADTRUNC", 22}, {"BADCOOKIE", 23}};

static const registry_t types = {type_codes, COUNT_OF(type_codes), "TYPE", UINT16_MAX};
static const registry_t classes = {class_codes, COUNT_OF(class_codes), "CLASS", UINT16_MAX};
static const registry_t rcodes = {rcode_codes, COUNT_OF(rcode_codes), "RCODE", 4095};

static const char *find_name(const registry_t *registry, uint16_t number)
{
    for (size_t i = 0; i < registry->count; i++) {
        if (registry->codes[i].number == number) {
            return registry->codes[i].name;
        }
    }
    return NULL;
}

static dns_code_text_t code_text(const registry_t *registry, uint16_t number)
{
    dns_code_text_t out = {0};
    const char *name = find_name(registry, number);
    if (name) {
        memcpy(out.text, name, sizeof registry->codes->name);
    } else {
        snprintf(out.text, sizeof out.text, "%s%u", registry->prefix, number);
    }
    return out;
}

static bool parse_number(const char *digits, uint16_t highest, uint16_t *number)
{
    uint32_t value = 0;
    for (const char *at = digits; *at; at++) {
        value = value * 10 + (uint32_t)(*at - '0');
        if (*at < '0' || *at > '9' || value > highest) {
            return false;
        }
    }
    if (*digits) {
        *number = (uint16_t)value;
    }
    return *digits;
}

static bool code_parse(const registry_t *registry, const char *text, size_t length,
                       uint16_t *number)
{
    char name[sizeof registry->codes->name] = {0};
    if (length >= sizeof name) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\0') {
            return false;
        }
        name[i] = (char)(text[i] >= 'a' && text[i] <= 'z' ? text[i] - 'a' + 'A' : text[i]);
    }
    if (parse_number(name, registry->highest, number)) {
        return true;
    }
    for (size_t i = 0; i < registry->count; i++) {
        if (memcmp(registry->codes[i].name, name, sizeof name) == 0) {
            *number = registry->codes[i].number;
            return true;
        }
    }
    size_t prefix_length = strlen(registry->prefix);
    return memcmp(name, registry->prefix, prefix_length) == 0 &&
           parse_number(name + prefix_length, registry->highest, number);
}

dns_code_text_t dns_type_text(uint16_t type)
{
    return code_text(&types, type);
}

bool dns_type_parse(const char *text, size_t length, uint16_t *type)
{
    return code_parse(&types, text, length, type);
}

bool dns_type_has_name(uint16_t type)
{
    return find_name(&types, type) != NULL;
}

dns_code_text_t dns_class_text(uint16_t class)
{
    return code_text(&classes, class);
}

bool dns_class_parse(const char *text, size_t length, uint16_t *class)
{
    return code_parse(&classes, text, length, class);
}

dns_code_text_t dns_rcode_text(uint16_t rcode)
{
    return code_text(&rcodes, rcode);
}

bool dns_rcode_parse(const char *text, uint16_t *rcode)
{
    return code_parse(&rcodes, text, strlen(text), rcode);
}

/* The faults of the test server, for `serve` and for --self-test. */
#include "dnstide/base/units.h"
#include "dnstide/cli/load.h"
#include "dnstide/dns/message.h"

#include <stdio.h>
#include <string.h>

#define FAULT(field) .offset = offsetof(server_faults_t, field)
#define LONGEST_S (24 * 60 * 60)

static bool parse_rcode(const option_t *option, const char *text, void *field, err_t *err)
{
    (void)option;
    return dns_rcode_parse(text, field) ||
           err_set(err, "expected a response code such as SERVFAIL, BADCOOKIE or RCODE3841");
}

static bool parse_stall(const option_t *option, const char *text, void *field, err_t *err)
{
    (void)option;
    char copy[128];
    bool fits = snprintf(copy, sizeof copy, "%s", text) < (int)sizeof copy;
    char *rest = copy;
    const char *at = strsep(&rest, ":");
    const char *length = strsep(&rest, ":");
    server_stall_t *stall = field;
    stall->share = 1;
    bool ok = fits && length && units_parse_duration(at, &stall->at_ns) &&
              units_parse_duration(length, &stall->for_ns) &&
              (!rest || units_parse_share(rest, &stall->share));
    return (ok && stall->for_ns > 0 && stall->share > 0 && stall->at_ns <= LONGEST_S * NS_PER_S &&
            stall->for_ns <= LONGEST_S * NS_PER_S) ||
           err_set(err, "expected AT:FOR[:SHARE] such as 2:500ms or 2:500ms:25%%, with times of up "
                        "to 24 h, and FOR and SHARE above 0");
}

const option_t server_fault_options[] = {
    {0, "delay", "T", "answer each query T after it came", option_duration, FAULT(delay_ns),
     .max = LONGEST_S},
    {0, "drop", "SHARE", "leave this share of the queries unanswered", option_share,
     FAULT(drop_share)},
    {0, "rcode", "NAME", "answer with this response code, such as SERVFAIL", parse_rcode,
     FAULT(rcode)},
    {0, "answer-size", "N", "pad each answer to N bytes", option_u32, FAULT(answer_size),
     .min = DNS_HEADER_BYTES, .max = DNS_MESSAGE_MAX_BYTES},
    {0, "close-after", "N", "close each connection after N answers", option_u32, FAULT(close_after),
     .min = 1},
    {0, "stall", "AT:FOR[:SHARE]",
     "from AT after the first query, hold the answers of all clients, or of a share of them, until "
     "FOR has passed",
     parse_stall, FAULT(stall)},
    {0},
};

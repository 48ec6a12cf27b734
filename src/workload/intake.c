#include "dnstide/workload/intake.h"

#include <inttypes.h>
#include <string.h>

#define MOST_WARNINGS 10

void intake_add(intake_t *intake, const uint8_t *item, size_t size)
{
    if (!intake->failed && !store_add(&intake->store, item, size)) {
        intake_fail(intake, "does not fit in memory");
    }
}

void intake_reject(intake_t *intake, uint64_t number, const char *cause, const char *skipped)
{
    if (intake->failed) {
        return;
    }
    intake->rejected++;
    if (intake->strict) {
        intake->failed = true;
        err_format(&intake->failure, 0, "%s, %s %" PRIu64 ": %s (stopped by --strict)",
                   intake->name, intake->unit, number, cause);
    } else if (intake->rejected <= MOST_WARNINGS) {
        remarks_say(&intake->remarks, "%s, %s %" PRIu64 ": %s (%s skipped)", intake->name,
                    intake->unit, number, cause, skipped);
    }
}

void intake_fail(intake_t *intake, const char *cause)
{
    if (!intake->failed) {
        intake->failed = true;
        err_format(&intake->failure, 0, "%s %s", intake->name, cause);
    }
}

void intake_tell_rejected(const intake_t *intake, const remarks_t *remarks)
{
    if (intake->rejected > MOST_WARNINGS) {
        remarks_say(remarks, "%s: %" PRIu64 " more bad %ss skipped, %" PRIu64 " in all",
                    intake->name, intake->rejected - MOST_WARNINGS, intake->unit, intake->rejected);
    }
}

excerpt_t intake_excerpt(const char *text, size_t length)
{
    excerpt_t out = {"'"};
    size_t used = 1;
    size_t at = 0;
    for (; at < length && used + sizeof "\\255...'" <= sizeof out.text; at++) {
        uint8_t byte = (uint8_t)(text[at] == '\t' ? ' ' : text[at]);
        if (byte >= ' ' && byte <= '~') {
            out.text[used++] = (char)byte;
        } else {
            used += (size_t)snprintf(out.text + used, sizeof "\\255", "\\%03u", byte);
        }
    }
    snprintf(out.text + used, sizeof out.text - used, "%s'", at < length ? "..." : "");
    return out;
}

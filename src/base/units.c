#include "dnstide/base/units.h"

#include "dnstide/base/macros.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *suffix;
    uint64_t factor;
} unit_t;

/* A decimal number, kept exactly: digits / scale. */
typedef struct {
    unsigned __int128 digits;
    uint64_t scale;
} decimal_t;

static const unit_t duration_units[] = {
    {"", NS_PER_S}, {"s", NS_PER_S},      {"ms", NS_PER_MS},      {"us", NS_PER_US},
    {"ns", 1},      {"m", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S}, {NULL, 0}};
static const unit_t count_units[] = {{"", 1},        {"k", 1000},       {"K", 1000},
                                     {"M", 1000000}, {"G", 1000000000}, {NULL, 0}};

/* Returns what follows the number, or NULL. Digits past the 18th decimal are ignored. */
static const char *scan_decimal(const char *text, decimal_t *number)
{
    *number = (decimal_t){.scale = 1};
    bool fraction = false;
    bool any = false;
    for (;; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
        } else if (!isdigit((unsigned char)*text)) {
            return any ? text : NULL;
        } else if (number->scale < UINT64_C(1000000000000000000)) {
            any = true;
            number->digits = number->digits * 10 + (unsigned)(*text - '0');
            number->scale *= fraction ? 10 : 1;
            if (number->digits >> 84) { /* leaves room for the largest unit */
                return NULL;
            }
        }
    }
}

static bool scan_with_unit(const char *text, const unit_t *units, decimal_t *number)
{
    const char *rest = scan_decimal(text, number);
    for (; rest && units->suffix; units++) {
        if (strcmp(rest + (rest[0] == ' ' && rest[1]), units->suffix) == 0) {
            number->digits *= units->factor;
            return true;
        }
    }
    return false;
}

bool units_parse_duration(const char *text, duration_ns_t *value)
{
    decimal_t number;
    if (!scan_with_unit(text, duration_units, &number)) {
        return false;
    }
    unsigned __int128 rounded = (number.digits + number.scale / 2) / number.scale;
    *value = (duration_ns_t)rounded;
    return rounded < TIME_NEVER && (rounded > 0 || number.digits == 0);
}

bool units_parse_rate(const char *text, double *value)
{
    decimal_t number;
    if (!scan_with_unit(text, count_units, &number)) {
        return false;
    }
    *value = (double)number.digits / (double)number.scale;
    return true;
}

bool units_parse_share(const char *text, double *value)
{
    decimal_t number;
    const char *rest = scan_decimal(text, &number);
    if (!rest || (*rest && strcmp(rest, "%") != 0)) {
        return false;
    }
    *value = (double)number.digits / ((double)number.scale * (*rest ? 100 : 1));
    return *value <= 1;
}

bool units_parse_count(const char *text, uint64_t *value)
{
    decimal_t number;
    if (!scan_with_unit(text, count_units, &number) || number.digits % number.scale != 0) {
        return false;
    }
    *value = (uint64_t)(number.digits / number.scale);
    return number.digits / number.scale <= UINT64_MAX;
}

static bool parse_rfc3339(const char *text, time_ns_t *wall)
{
    struct tm date = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    if (!rest || !*rest || !strchr("Tt ", *rest)) {
        return false;
    }
    rest = strptime(rest + 1, "%H:%M:", &date);
    decimal_t seconds;
    rest = rest ? scan_decimal(rest, &seconds) : NULL;
    if (!rest || seconds.digits / seconds.scale > 60) {
        return false;
    }
    struct tm zone = {0};
    rest = strcmp(rest, "z") == 0 ? "" : strptime(rest, "%z", &zone);
    int day = date.tm_mday;
    time_t minute = timegm(&date) - zone.tm_gmtoff;
    if (!rest || *rest || date.tm_mday != day || minute < 0 || minute >= TIME_NEVER / NS_PER_S) {
        return false;
    }
    *wall = minute * NS_PER_S + (time_ns_t)(seconds.digits * NS_PER_S / seconds.scale);
    return true;
}

bool units_parse_time(const char *text, time_ns_t *wall)
{
    if (text[strspn(text, "0123456789.")] == '\0') {
        return units_parse_duration(text, wall);
    }
    return parse_rfc3339(text, wall);
}

/* Fixed notation without trailing zeros. */
static units_text_t significant(double value, int digits, const char *suffix)
{
    int magnitude = value != 0 && isfinite(value) ? (int)floor(log10(fabs(value))) : 0;
    int decimals = CLAMP(digits - 1 - magnitude, 0, 12);
    char number[24];
    snprintf(number, sizeof number, "%.*f", decimals, value);
    size_t length = strlen(number);
    while (decimals > 0 && number[length - 1] == '0') {
        length--;
    }
    number[length - (number[length - 1] == '.')] = '\0';

    units_text_t out;
    snprintf(out.text, sizeof out.text, "%s%s", number, suffix);
    return out;
}

units_text_t units_duration(duration_ns_t value)
{
    static const char *const names[] = {" ns", " us", " ms", " s"};
    double scaled = (double)value;
    size_t unit = value == 0 ? COUNT_OF(names) - 1 : 0;
    for (; unit + 1 < COUNT_OF(names) && fabs(scaled) >= 999.5; unit++) {
        scaled /= 1000;
    }
    return significant(scaled, 3, names[unit]);
}

units_text_t units_rate(double value)
{
    static const char *const names[] = {"", "k", "M", "G"};
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(names) && fabs(value) >= 999.95; unit++) {
        value /= 1000;
    }
    return significant(value, 4, names[unit]);
}

units_text_t units_share(double value)
{
    int digits = 3;
    while (value < 1 && digits < 12 && 1 - value < pow(10, -digits)) {
        digits++;
    }
    return significant(value * 100, digits, "%");
}

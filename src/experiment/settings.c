#include "dnstide/experiment/settings.h"

#include "dnstide/base/random.h"
#include "dnstide/base/units.h"
#include "dnstide/results/names.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *const setting_names[SETTING_COUNT] = {
    "workload", "transport", "timeout", "duration",         "arrival",        "options",
    "pacing",   "clients",   "window",  "generator's host", "dnstide version"};

/* Options that shape the load, beyond what the header has fields for; `=` marks those with a value.
 * Their short forms stand at the same place in `letters`. */
static const char *const shaping_options[] = {
    "edns",         "dnssec",     "edns-option=",  "tsig=",           "threads=",
    "buffer-size=", "updates",    "binary",        "edns-size=",      "ecs=",
    "cookie",       "no-recurse", "shuffle",       "warmup=",         "random-label=",
    "accept-echo",  "tls-resume", "doh-method=",   "offload=",        "num-queries-per-conn=",
    "speed=",       "clone=",     "idle-timeout=", "sample-clients=", NULL};
static const char letters[] = "eDEyTbuB";

static PRINTF_LIKE(3, 4) void describe(settings_t *settings, setting_t which, const char *format,
                                       ...)
{
    char *text = settings->texts[which];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof settings->texts[which], format, arguments);
    va_end(arguments);
    settings->hashes[which] = random_hash(0, text, strlen(text));
}

/* The entry of shaping_options that `param` spells, or NULL. `value` is what follows the name. */
static const char *find_option(const char *param, bool extended, const char **value)
{
    bool is_long = strncmp(param, "--", 2) == 0;
    if (!extended && !is_long) {
        const char *letter = param[0] == '-' && param[1] ? strchr(letters, param[1]) : NULL;
        *value = letter && param[2] ? param + 2 : NULL;
        return letter ? shaping_options[letter - letters] : NULL;
    }
    const char *name = is_long ? param + 2 : param;
    size_t length = strcspn(name, "=");
    *value = name[length] ? name + length + 1 : NULL;
    for (const char *const *option = shaping_options; *option; option++) {
        if (strcspn(*option, "=") == length && strncmp(*option, name, length) == 0) {
            return *option;
        }
    }
    return NULL;
}

/* The hash is a sum, so that the order of the options does not matter. */
static void describe_options(const run_header_t *header, settings_t *settings)
{
    char *text = settings->texts[SETTING_OPTIONS];
    const size_t room = sizeof settings->texts[0];
    for (size_t i = 0; i < header->param_count; i++) {
        const char *value = NULL;
        bool extended = strcmp(header->params[i], "-O") == 0 && i + 1 < header->param_count;
        i += extended;
        const char *option = find_option(header->params[i], extended, &value);
        if (!option) {
            continue;
        }
        if (!value && strchr(option, '=') && i + 1 < header->param_count) {
            value = header->params[++i];
        }
        value = value ? value : "";
        size_t used = strlen(text);
        snprintf(text + used, room - used, "%s--%s%s", used > 0 ? " " : "", option, value);
        settings->hashes[SETTING_OPTIONS] +=
            random_hash(random_hash(0, option, strlen(option)), value, strlen(value));
    }
    if (!*text) {
        snprintf(text, room, "the defaults");
    }
}

void settings_of(const run_header_t *header, settings_t *settings)
{
    *settings = (settings_t){0};
    if (header->workload_hash != 0) {
        describe(settings, SETTING_WORKLOAD, "hash %016" PRIx64, header->workload_hash);
    }
    describe(settings, SETTING_TRANSPORT, "%s", transport_names[header->transport]);
    describe(settings, SETTING_TIMEOUT, "%.9g s", clock_to_seconds(header->timeout_ns));
    if (header->time_limit_ns > 0) {
        describe(settings, SETTING_DURATION, "%.9g s", clock_to_seconds(header->time_limit_ns));
    } else if (header->passes > 0) {
        describe(settings, SETTING_DURATION, "-n %" PRIu64, header->passes);
    }
    describe(settings, SETTING_ARRIVAL, "%s", header->poisson ? "poisson" : "uniform");
    describe_options(header, settings);
    describe(settings, SETTING_PACING, "%s",
             header->replay      ? "replay"
             : header->open_loop ? "open loop"
                                 : "closed loop");
    describe(settings, SETTING_CLIENTS, "%" PRIu32, header->clients);
    describe(settings, SETTING_WINDOW, "%" PRIu64, header->window);
    describe(settings, SETTING_HOST, "%s", header->host ? header->host : "");
    describe(settings, SETTING_VERSION, "%s",
             header->generator_version ? header->generator_version : "");
}

bool settings_differ(const settings_t *a, const settings_t *b, setting_t which)
{
    return *a->texts[which] && *b->texts[which] && a->hashes[which] != b->hashes[which];
}

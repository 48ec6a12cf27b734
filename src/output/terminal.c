#include "dnstide/output/terminal.h"

#include "dnstide/base/macros.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

static bool locale_is_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = getenv(variables[i]);
        if (name && *name) {
            return strcasestr(name, "UTF-8") || strcasestr(name, "UTF8");
        }
    }
    return false;
}

terminal_t terminal_describe(FILE *file)
{
    const char *term = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    bool redraws = term && *term && strcmp(term, "dumb") != 0;
    struct winsize size = {0};
    bool sized = ioctl(fileno(file), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return (terminal_t){.redraws = redraws,
                        .colour = redraws && !(no_colour && *no_colour),
                        .unicode = locale_is_utf8(),
                        .columns = sized ? size.ws_col : 80};
}

/* The length of the printable UTF-8 character at `at`, or 0. */
static size_t printable_length(const uint8_t *at)
{
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (at[0] < 0xc0 || at[0] > 0xf4) {
        return at[0] >= ' ' && at[0] < 0x7f ? 1 : 0;
    }
    size_t length = 2U + (at[0] >= 0xe0) + (at[0] >= 0xf0);
    uint32_t code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void terminal_append_text(buffer_t *to, const char *text)
{
    while (*text) {
        size_t length = printable_length((const uint8_t *)text);
        buffer_append(to, length > 0 ? text : "?", MAX(length, 1));
        text += MAX(length, 1);
    }
}

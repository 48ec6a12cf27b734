#include "dnstide/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void err_format(err_t *err, int error_number, const char *format, ...)
{
    err_t fresh; /* the arguments may point into the old text */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);

    if (error_number != 0) {
        char meaning[128];
        size_t used = strlen(fresh.text);
        snprintf(fresh.text + used, sizeof fresh.text - used, ": %s",
                 strerror_r(error_number, meaning, sizeof meaning));
    }
    *err = fresh;
}

void remarks_say(const remarks_t *remarks, const char *format, ...)
{
    if (!remarks || !remarks->say) {
        return;
    }
    err_t sentence;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence.text, sizeof sentence.text, format, arguments);
    va_end(arguments);
    remarks->say(remarks->context, sentence.text);
}

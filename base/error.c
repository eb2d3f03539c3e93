#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#define FORMAT_INTO(error, format)                                            \
    do {                                                                      \
        va_list arguments;                                                    \
        va_start(arguments, format);                                          \
        vsnprintf((error).message, sizeof(error).message, format, arguments); \
        va_end(arguments);                                                    \
    } while (0)

void error_format(struct error *error, const char *format, ...)
{
    /* Format into a copy, since an argument may be the old message. */
    struct error formatted;
    FORMAT_INTO(formatted, format);
    *error = formatted;
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct error context;
    FORMAT_INTO(context, format);
    error_format(error, "%s: %s", context.message, error->message);
}

void warner_say(const struct warner *warner, const char *format, ...)
{
    if (!warner || !warner->say)
        return;
    struct error warning;
    FORMAT_INTO(warning, format);
    warner->say(warner->context, warning.message);
}

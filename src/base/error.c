/* A failure's message, carried up to the one place that prints it. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

int error_set(struct error *error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->text, sizeof(error->text), format, arguments);
    va_end(arguments);
    return code;
}

int error_no_memory(struct error *error)
{
    return error_set(error, -ENOMEM, "out of memory. Free some, or raise this process's limit.");
}

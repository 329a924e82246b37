/* Writes a command's answer to standard output. */
#include "cli/output/print.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/log.h"

void print_part(struct buffer *text)
{
    if (!text->failed)
        fwrite(buffer_string(text), 1, text->size, stdout);
    buffer_truncate(text, 0);
}

bool print_text(struct buffer *text)
{
    struct error error;

    print_part(text);
    if (!text->failed)
        return print_finish();
    error_no_memory(&error);
    log_error("%s", error.text);
    return false;
}

bool print_finish(void)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return true;
    log_error("cannot write to standard output: %s.", strerror(errno));
    return false;
}

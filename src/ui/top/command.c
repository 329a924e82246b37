/* Shortens command lines, which come as text with a space between the arguments. */
#include "ui/top/command.h"

#include <stdint.h>

#include "base/text.h"

/* A shared start up to this long still leaves room for what follows it. */
#define MAX_SHARED_BYTES 12

static const char *without_folder(const char *command)
{
    const char *slash = memrchr(command, '/', strcspn(command, " "));

    return slash && slash[1] ? slash + 1 : command;
}

void command_shorten(const char *command, struct buffer *out)
{
    const char *program = without_folder(command), *space = strchr(program, ' ');

    if (space && space[1] && text_after(program, "python"))
        program = without_folder(text_after(space, " -m ") ?: space + 1);
    buffer_puts(out, program);
}

static bool ends_word(char character)
{
    return character == ' ' || character == '\0';
}

void command_narrow_shared(const char *command, const char *other, size_t *shared)
{
    size_t words = 0, at = 0;

    for (; command[at] && command[at] == other[at]; at++) {
        if (command[at] == ' ')
            words = at;
    }
    if (command[at] == other[at])
        return;
    if (ends_word(command[at]) && ends_word(other[at]))
        words = at;
    if (words < *shared)
        *shared = words;
}

void command_append_distinct(const char *command, size_t shared, const char *ellipsis,
                             struct buffer *out)
{
    if (shared > MAX_SHARED_BYTES && shared < strlen(command))
        buffer_printf(out, "%s%s", ellipsis, command + shared);
    else
        buffer_puts(out, command);
}

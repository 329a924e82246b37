/* Copies a template from standard input, and fills in each line that is a @NAME@. */
#include <string.h>

#include "base/cleanup.h"
#include "parts.h"

static const struct part {
    const char *line;
    void (*print)(void);
} parts[] = {
    {"@SYNOPSIS@\n", man_print_synopsis},   {"@COMMANDS@\n", man_print_commands},
    {"@OPTIONS@\n", man_print_options},     {"@FORMATS@\n", man_print_formats},
    {"@VARIABLES@\n", man_print_variables}, {"@EXAMPLES@\n", man_print_examples},
    {"# @BASH@\n", bash_print_tables},      {"# @ZSH@\n", zsh_print_tables},
};

const struct option_row *option_at(size_t index)
{
    for (const struct option_section *section = option_sections; section->title; section++) {
        for (const struct option_row *row = section->rows; row->name; row++) {
            if (index-- == 0)
                return row;
        }
    }
    return NULL;
}

static void print_line(const char *line)
{
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (strcmp(line, parts[i].line) == 0) {
            parts[i].print();
            return;
        }
    }
    fputs(line, stdout);
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;

    while (getline(&line, &capacity, stdin) > 0)
        print_line(line);
    free(line);
    if (ferror(stdin) || fflush(stdout) != 0 || ferror(stdout)) {
        perror("cannot fill in the template");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

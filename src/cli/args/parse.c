/* Reads the command line against the tables. Unlike getopt_long(), it takes no abbreviations. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/args/options.h"
#include "ui/terminal.h"

/* Cuts a long word, so that the remedy still fits in the message. */
#define QUOTED "'%.200s'"

struct parser {
    char **rest; /* the words not yet read */
    struct options *options;
    struct error *error;
};

enum match {
    MATCH_NAME,
    MATCH_LETTER,
    MATCH_PREFIX,
};

static bool is_listed(const char *name, const char *const *names, size_t count)
{
    while (count > 0 && strcmp(name, names[count - 1]) != 0)
        count--;
    return count > 0;
}

static bool matches(const struct option_row *row, enum match match, const char *text, size_t size)
{
    if (match == MATCH_LETTER)
        return row->letter == text[0];
    return strncmp(row->name, text, size) == 0 && (match == MATCH_PREFIX || !row->name[size]);
}

static const struct option_row *find_row(unsigned commands, enum match match, const char *text,
                                         size_t size)
{
    for (const struct option_section *section = option_sections; section->title; section++) {
        for (const struct option_row *row = section->rows; row->name; row++) {
            if ((row->commands & commands) && matches(row, match, text, size))
                return row;
        }
    }
    return NULL;
}

/* py-spy's one option that has no counterpart here. */
static const struct option_row core_row = {.name = "core", .letter = 'c'};

/* py-spy takes its options even after a program's name. Any other there may be the program's. */
static bool may_follow_program(const struct option_row *row)
{
    static const char *const names[] = {"",
                                        "output",
                                        "format",
                                        "duration",
                                        "rate",
                                        "subprocesses",
                                        "function",
                                        "nolineno",
                                        "threads",
                                        "gil",
                                        "idle",
                                        "native",
                                        "nonblocking",
                                        "full-filenames",
                                        "capture",
                                        "hideprogress",
                                        "delay"};

    return is_listed(row->name, names, ARRAY_SIZE(names));
}

static const struct option_row *find_option(const struct parser *parser, enum match match,
                                            const char *text, size_t size)
{
    const struct option_row *row = find_row(parser->options->command->bit, match, text, size);

    return row && (parser->options->program_words.count == 0 || may_follow_program(row)) ? row
                                                                                         : NULL;
}

static int refuse_option(const struct parser *parser, enum match match, const char *text,
                         size_t size)
{
    const struct command *command = parser->options->command;
    const struct option_row *longer = find_row(command->bit, MATCH_PREFIX, text, size);
    const char *dashes = match == MATCH_LETTER ? "-" : "--";
    int shown = size < 200 ? (int)size : 200;

    if (parser->options->program_words.count > 0)
        return error_set(parser->error, -EINVAL,
                         "%s%.*s may be meant for " QUOTED ". Put -- before the program, and "
                         "pyspybpf's options before that.",
                         dashes, shown, text, parser->options->program_words.words[0]);
    if (command->bit == COMMAND_DUMP && size > 0 && matches(&core_row, match, text, size))
        return error_set(parser->error, -EINVAL,
                         "dump cannot read core files, only running processes. Give -p PID.");
    if (find_row(COMMAND_ANY, match, text, size))
        return error_set(parser->error, -EINVAL, "%s takes no %s%.*s. See 'pyspybpf %s --help'.",
                         command->name, dashes, shown, text, command->name);
    if (match == MATCH_NAME && longer)
        return error_set(parser->error, -EINVAL, "unknown option --%.*s. Did you mean --%s?", shown,
                         text, longer->name);
    return error_set(parser->error, -EINVAL, "unknown option %s%.*s. See 'pyspybpf %s --help'.",
                     dashes, shown, text, command->name);
}

static bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] && (word[1] < '0' || word[1] > '9');
}

bool options_given(const struct options *options, const char *name)
{
    for (const struct option_row *const *row = options->given; *row; row++) {
        if (strcmp((*row)->name, name) == 0)
            return true;
    }
    return false;
}

static int store(struct options *options, const struct option_row *row, const char *value,
                 struct error *error)
{
    size_t at = 0;

    while (at < OPTIONS_MAX_GIVEN - 2 && options->given[at] && options->given[at] != row)
        at++;
    options->given[at] = row;
    return row->store((char *)options + row->offset, value, error);
}

/* `value` is what was joined to the option, or NULL. */
static int apply(struct parser *parser, const struct option_row *row, const char *value)
{
    struct error cause;
    int result;

    if (value && !row->value_name)
        return error_set(parser->error, -EINVAL, "--%s takes no value. Leave it out.", row->name);
    if (!value && row->value_name && *parser->rest) {
        if (looks_like_option(*parser->rest))
            return error_set(parser->error, -EINVAL,
                             "--%s needs a value, but " QUOTED " follows it. Give --%s=%s.",
                             row->name, *parser->rest, row->name, row->value_name);
        value = *parser->rest++;
    }
    if (row->value_name && (!value || !value[0]))
        return error_set(parser->error, -EINVAL, "--%s needs a value. Give --%s %s.", row->name,
                         row->name, row->value_name);
    result = store(parser->options, row, value, &cause);
    if (result < 0 && row->commands == COMMAND_AGENT) /* its value may be a secret */
        return error_set(parser->error, result, "--%s: %s", row->name, cause.text);
    if (result < 0)
        return error_set(parser->error, result, "--%s " QUOTED ": %s", row->name, value ?: "",
                         cause.text);
    return 0;
}

static int take_program(struct parser *parser)
{
    struct word_list *words = &parser->options->program_words;
    int result = 0;

    while (result == 0 && *parser->rest)
        result = word_list_add(words, *parser->rest++, parser->error);
    if (result == 0 && words->count == 0)
        return error_set(parser->error, -EINVAL,
                         "no command follows --. Give one, as in '-- python job.py'.");
    return result;
}

static int parse_long(struct parser *parser, const char *text)
{
    size_t size = text[0] == '=' ? strlen(text) : strcspn(text, "=");
    const struct option_row *row = find_option(parser, MATCH_NAME, text, size);

    if (!row)
        return refuse_option(parser, MATCH_NAME, text, size);
    if (!row->store)
        return take_program(parser);
    return apply(parser, row, text[size] ? text + size + 1 : NULL);
}

/* Letters may share a dash, and the last may be joined to its value: -sp4211. */
static int parse_short(struct parser *parser, const char *text)
{
    int result = 0;

    /* A word such as -all or -pid is a long option that lacks a dash. */
    if (strlen(text) > 2 && find_row(COMMAND_ANY, MATCH_NAME, text, strlen(text)))
        return error_set(parser->error, -EINVAL, "unknown option -%s. Did you mean --%s?", text,
                         text);
    for (; result == 0 && *text; text++) {
        const struct option_row *row = find_option(parser, MATCH_LETTER, text, 1);
        uint32_t character;

        if (!row)
            return refuse_option(parser, MATCH_LETTER, text,
                                 text_decode(text, strlen(text), &character));
        if (row->value_name)
            return apply(parser, row, text[1] ? text + 1 + (text[1] == '=') : NULL);
        result = apply(parser, row, NULL);
    }
    return result;
}

static bool is_number(const char *word)
{
    return word[0] && !word[strspn(word, "0123456789")];
}

/* A number is more likely a PID, and a command's name a slip, than a program. */
static bool is_of_program(const struct options *options, const char *word)
{
    return options->program_words.count > 0 ||
           (options->command_named && options->command->takes_program && word[0] &&
            !is_number(word) && !command_find(word));
}

static int refuse_word(const struct parser *parser, const char *word, bool is_first)
{
    const struct options *options = parser->options;
    const char *remedy = "See 'pyspybpf --help'.";

    if (is_number(word)) {
        if (find_row(options->command->bit, MATCH_LETTER, "p", 1))
            remedy = "Put -p before a PID.";
    } else if (find_row(options->command->bit, MATCH_NAME, "", 0)) {
        remedy = "Put -- before a program to profile, or see 'pyspybpf --help'.";
    }
    return error_set(parser->error, -EINVAL, "%s " QUOTED ". %s",
                     is_first ? "unknown command" : "unexpected argument", word, remedy);
}

/* Whether the word after this option is its value, in any command. */
static bool awaits_value(const char *word)
{
    const struct option_row *row;

    if (text_after(word, "--")) {
        row = find_row(COMMAND_ANY, MATCH_NAME, word + 2, strlen(word + 2));
        return row && row->value_name;
    }
    for (const char *letter = word + 1; *letter; letter++) {
        row = find_row(COMMAND_ANY, MATCH_LETTER, letter, 1);
        if (row && row->value_name)
            return !letter[1];
    }
    return false;
}

/* The first word that is no option or value, and so may name a command; or NULL. */
static const char *first_argument(char **words)
{
    for (; *words && strcmp(*words, "--") != 0; words++) {
        if ((*words)[0] != '-')
            return *words;
        if (words[1] && awaits_value(*words))
            words++;
    }
    return NULL;
}

bool option_variable(const struct option_row *row, char out[OPTION_VARIABLE_BYTES])
{
    static const char *const without[] = {"", "help", "version"};

    snprintf(out, OPTION_VARIABLE_BYTES, "PYSPYBPF_%s", row->name);
    for (char *at = out; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return row->commands & COMMAND_AGENT && !is_listed(row->name, without, ARRAY_SIZE(without));
}

/* Each line counts as one use of the option, so a final newline does no harm. */
static int store_variable(struct options *options, const struct option_row *row, char *text,
                          struct error *error)
{
    const char *separators = strcmp(row->name, "label") == 0 ? "\r\n," : "\r\n";
    int result = 0;

    for (char *rest, *value = strtok_r(text, separators, &rest); result == 0 && value;
         value = strtok_r(NULL, separators, &rest)) {
        if (row->value_name || strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0)
            result = store(options, row, value, error);
        else if (strcmp(value, "0") != 0 && strcasecmp(value, "false") != 0)
            result = error_set(error, -EINVAL, "give 1, true, 0 or false.");
    }
    return result;
}

/* Environment variables supply the options that were not given. */
static int read_variables(struct parser *parser)
{
    struct buffer *copies = &parser->options->variables;
    size_t bytes = 1;
    char *copy;

    for (char **entry = environ; entry && *entry; entry++)
        bytes += text_after(*entry, "PYSPYBPF_") ? strlen(*entry) : 0;
    copy = buffer_extend(copies, bytes);
    if (!copy)
        return error_no_memory(parser->error);
    for (const struct option_section *section = option_sections; section->title; section++) {
        for (const struct option_row *row = section->rows; row->name; row++) {
            char name[OPTION_VARIABLE_BYTES], *text = copy;
            const char *value = option_variable(row, name) ? getenv(name) : NULL;
            struct error cause;
            int result;

            if (!value || options_given(parser->options, row->name))
                continue;
            copy = stpcpy(text, value) + 1;
            result = store_variable(parser->options, row, text, &cause);
            if (result < 0)
                return error_set(parser->error, result, "%s: %s", name, cause.text);
        }
    }
    return 0;
}

int options_parse(char **argv, struct options *options, struct error *error)
{
    struct parser parser = {.rest = argv[0] ? argv + 1 : argv, .options = options, .error = error};
    const char *first = first_argument(parser.rest);
    const struct command *named = first ? command_find(first) : NULL;
    const struct command *command = named ?: command_default();
    bool only_inputs = false;
    int result = 0;

    *options = command->defaults ? *command->defaults : (struct options){0};
    options->command = command;
    options->command_named = named != NULL;
    options->started_ns = clock_now_ns();
    while (result == 0 && *parser.rest) {
        const char *word = *parser.rest++;

        if (command->takes_inputs && word != first && (only_inputs || word[0] != '-' || !word[1]))
            result = word_list_add(&options->inputs, word, error);
        else if (command->takes_inputs && strcmp(word, "--") == 0 &&
                 !find_row(command->bit, MATCH_NAME, "", 0))
            only_inputs = true;
        else if (text_after(word, "--"))
            result = parse_long(&parser, word + 2);
        else if (word[0] == '-' && word[1])
            result = parse_short(&parser, word + 1);
        else if (word != first && is_of_program(options, word))
            result = word_list_add(&options->program_words, word, error);
        else if (word != first || !named)
            result = refuse_word(&parser, word, word == first);
    }
    if (result == 0 && options->program_words.count > 0) {
        result = word_list_add(&options->program_words, NULL, error);
        options->program = (char **)options->program_words.words;
    }
    if (result < 0 || options->help || options->version)
        return result;
    if (command->reads_variables && (result = read_variables(&parser)) < 0)
        return result;
    if (options->quiet && options->verbose)
        return error_set(error, -EINVAL, "--quiet and --verbose contradict each other. Give one.");
    if (!named && options->output_count == 0 && !options->format &&
        !options_given(options, "duration") && modes_have_time(&options->capture.modes) &&
        terminal_is_capable(STDOUT_FILENO))
        options->command = command_find("top");
    return options->command->check ? options->command->check(options, error) : 0;
}

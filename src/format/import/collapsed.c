/* Reads collapsed stacks: ours, py-spy's raw format, those of profiling.sampling, and others. */
#include <errno.h>

#include "base/text.h"
#include "format/import/spellings.h"
#include "format/import/stack_lines.h"

#define NO_COUNT "does not end in a count"
#define MAX_COMMAND_BYTES 131072
#define MAX_LINES_IN_FRAME 200

/* Returns what is wrong with the count, or NULL. Tools that keep it as a float write `12.0`. */
static const char *parse_count(const char *text, int64_t *out)
{
    const char *digits = text + (text[0] == '-');
    char *end;

    if (strspn(digits, DIGITS) == 0)
        return NO_COUNT;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (errno == ERANGE)
        return "has a count beyond 64 bits";
    /* `1.000` may well be a thousand. */
    if (!end[0] || strcmp(end, ".0") == 0 || strcmp(end, ".00") == 0)
        return NULL;
    return end[strspn(end, DIGITS ".,")] ? NO_COUNT
                                         : "has a count that is not a plain whole number";
}

/* Whether `text` is the quote that ends a command line: a frame follows, or the line's count. */
static bool ends_command(const char *text)
{
    if (text[0] != '"')
        return false;

    const char *count = text + 1 + strspn(text + 1, BLANKS);
    const char *rest = count + strspn(count, DIGITS ".,");

    return text[1] == ';' || (count > text + 1 && strspn(count, DIGITS) > 0 &&
                              strchr("\r\n", rest[strspn(rest, BLANKS)]));
}

/* py-spy leaves the line breaks of a command line as they are. Those do not end a stack. */
static int join_command_lines(struct stack_lines *lines)
{
    const char *text = lines->start + strspn(lines->start, BLANKS), *command;
    const char *end = lines->import->data + lines->import->size;

    while ((command = spelling_command_of(text))) {
        const char *limit = end - command < MAX_COMMAND_BYTES ? end : command + MAX_COMMAND_BYTES;

        for (text = command; text < limit && !ends_command(text);)
            text++;
        if (text == limit)
            return error_set(lines->import->error, -EBADMSG,
                             "line %zu has a command line that does not end. Copy the file again.",
                             lines->number);
        text += 2;
    }
    return text > lines->end ? stack_lines_extend(lines, stack_lines_find_end(lines, text)) : 0;
}

/* Where the ` 12` at the end of a line starts; `end` if there is none. */
static const char *before_count(const char *start, const char *end)
{
    const char *digits_end = end, *at;

    while (digits_end > start && strchr(BLANKS, digits_end[-1]))
        digits_end--;
    for (at = digits_end; at > start && at[-1] >= '0' && at[-1] <= '9';)
        at--;
    return at < digits_end && at > start && strchr(BLANKS, at[-1]) ? at - 1 : end;
}

/*
 * py-spy can take any string, such as a docstring, for a function's name, and writes its line
 * breaks too. If the last frame of the text up to `end` lacks its `(file:line)`, returns the end of
 * the later line that supplies it. Returns NULL if the line seems rather to be cut short.
 */
static const char *find_rest_of_frame(const struct stack_lines *lines, const char *end)
{
    const char *separator = memrchr(lines->start, ';', (size_t)(end - lines->start));

    if (!separator || spelling_find_location(separator + 1, end))
        return NULL;
    for (int i = 0; i < MAX_LINES_IN_FRAME && *end; i++) {
        const char *start = stack_lines_skip_break(lines, end);

        end = stack_lines_find_end(lines, start);
        separator = memchr(start, ';', (size_t)(end - start));

        const char *count = before_count(start, end), *frame_end = separator ?: count;

        /* What an earlier stack had as a whole frame starts a stack of its own. */
        if (intern_find(&lines->frames[SPELLING_BRACKETED], start, (size_t)(frame_end - start)) >=
            0)
            return NULL;
        /* The line's break counts, since the name may end with one. */
        if (spelling_find_location(start - 1, frame_end))
            return end;
        if (separator && count < end)
            return NULL;
    }
    return NULL;
}

/* Extends a line that lacks its count over the breaks in its frames, if that gives it one. */
static int join_broken_frames(struct stack_lines *lines)
{
    const char *end = lines->end;

    while ((end = find_rest_of_frame(lines, end)) && before_count(lines->start, end) == end)
        continue;
    if (!end)
        return 0;
    if (!lines->import->caveat.text[0])
        error_set(&lines->import->caveat, 0,
                  "line %zu has no count, and is taken to go on after a line break in a "
                  "function's name, as py-spy can write it.",
                  lines->number);
    return stack_lines_extend(lines, end);
}

/* How many lines were stacks, and how many of those had a number before their count. */
struct line_counts {
    size_t stacks, with_two_numbers;
};

static int read_line(struct stack_lines *lines, struct line_counts *counts)
{
    int64_t count = 0;
    int result = join_command_lines(lines);

    if (result < 0)
        return result;

    const char *first = lines->text + strspn(lines->text, BLANKS);

    if (text_after(first, AUSTIN_FIRST_NOTE))
        return stack_lines_refuse(lines, "starts Austin's output, whose values are no counts",
                                  "Remove the lines before it.");
    if (!first[0] || text_after(first, "# "))
        return 0;

    /* py-spy gives a sample with no frames as a space and its count. */
    char *value = stack_lines_value(lines);
    const char *fault = parse_count(value, &count);

    /* Some profilers put notes on lines that start with #. */
    if (fault && first[0] == '#')
        return 0;
    if (fault && strcmp(fault, NO_COUNT) == 0) {
        result = join_broken_frames(lines);
        if (result < 0)
            return result;
        value = stack_lines_value(lines);
        fault = parse_count(value, &count);
    }
    if (fault)
        return stack_lines_refuse(lines, fault,
                                  "Give pprof, speedscope, cProfile's file, or collapsed stacks "
                                  "with lines such as 'main;work 12'.");

    counts->stacks++;
    counts->with_two_numbers += before_count(lines->text, value) < value;

    /* profiling.sampling starts each stack with its thread. */
    bool has_colons = spelling_numbered(lines->text + strspn(lines->text, BLANKS), "tid:") > 0;

    return stack_lines_add(lines, has_colons ? SPELLING_COLONS : SPELLING_BRACKETED, value, &count);
}

int import_collapsed(struct import *import)
{
    auto_with(stack_lines_release) struct stack_lines lines = stack_lines_start(import);
    int result = builder_set_types(import->profile, (struct value_names[]){SAMPLE_COUNTS, {0}}, 0);
    struct line_counts counts = {0};

    while (result == 0 && (result = stack_lines_next(&lines)) > 0)
        result = read_line(&lines, &counts);
    /* One such line may be a name like `worker 1`. */
    if (counts.stacks > 1 && counts.with_two_numbers == counts.stacks)
        error_set(&import->caveat, 0,
                  "each line ends in two numbers, as difffolded.pl writes them, and the first is "
                  "taken for a part of the name. To compare, give the two profiles to `diff`.");
    return result;
}

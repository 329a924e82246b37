/* What the formats of `root;caller;leaf VALUE` lines share: lines, their stacks, and errors. */
#pragma once

#include "base/buffer.h"
#include "format/import/builder.h"
#include "format/readers.h"
#include "profile/intern.h"

#define BLANKS " \t"
#define AUSTIN_FIRST_NOTE "# austin: "

enum spelling {
    SPELLING_BRACKETED,
    SPELLING_COLONS,
    SPELLING_COUNT,
};

struct stack_lines {
    struct import *import;
    struct builder builder;
    const char *start, *end; /* the current line in the file, without its line break */
    size_t number;           /* of that line, from 1 */
    struct buffer line;      /* a copy, in valid UTF-8 */
    char *text;              /* the copy, without a byte order mark and the blanks at its end */
    struct intern frames[SPELLING_COUNT]; /* from a frame's text to its id, an int */
    struct buffer frame;
};

struct stack_lines stack_lines_start(struct import *import);
void stack_lines_release(struct stack_lines *lines);

/* The end of the line that starts at `text`; and the start of the next after such an end. */
const char *stack_lines_find_end(const struct stack_lines *lines, const char *text);
const char *stack_lines_skip_break(const struct stack_lines *lines, const char *end);

/* Moves to the next line. Returns 1, or 0 at the end of the file, or -ENOMEM. */
int stack_lines_next(struct stack_lines *lines);

/* Makes the current line reach to `end`, over line breaks, each of which becomes LF. */
int stack_lines_extend(struct stack_lines *lines, const char *end);

/* The last word of the line, which is empty if there is only one. */
char *stack_lines_value(const struct stack_lines *lines);

/* Counts the stack that precedes `value`, the line's last word. This overwrites `text`. */
int stack_lines_add(struct stack_lines *lines, enum spelling spelling, char *value,
                    const int64_t *values);

/* Refuses the file for the current line. `fault` follows "line 3", and `remedy` is a sentence. */
int stack_lines_refuse(const struct stack_lines *lines, const char *fault, const char *remedy);

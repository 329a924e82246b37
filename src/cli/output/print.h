/* Prints a command's answer to standard output. A failure is logged, and returns false. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Prints the start of a long text, and empties the buffer. print_text() reports any failure. */
void print_part(struct buffer *text);

/* Prints a text or the last part of one, and finishes. */
bool print_text(struct buffer *text);

/*
 * Flushes standard output, and checks that all of it was written. It is no failure if a reader
 * such as head(1) has left; only ferror(stdout) tells of that.
 */
bool print_finish(void);

/*
 * The labels of stacks that user space has read, by the same reader as the BPF program's. That
 * reader also serves to look up variables and attributes, since it remembers where they lie.
 */
#pragma once

#include "python/frameworks/rules.h"
#include "python/snapshot/frames.h"

struct stack_labeller;

/* It borrows both. Returns NULL for lack of memory. Release it with free(). */
struct stack_labeller *stack_labeller_new(struct python_reader *reader,
                                          const struct label_choice *choice);

/* Sets the stack's labels. `context` is its contextvars.Context, or 0 to read no variables. */
void stack_labeller_apply(struct stack_labeller *labeller, uint64_t context,
                          struct python_stack *stack);

/* These three use the reader's labeller, and return 0 if there is no value. */

/* `frame` may be NULL. */
uint64_t python_variable(struct python_reader *reader, const struct python_frame *frame,
                         const char *name);
/* `index` counts from 0, and must be below the code's count of arguments. */
uint64_t python_argument(struct python_reader *reader, const struct python_frame *frame,
                         size_t index);
/* An attribute of the instance itself, or one of its slots. */
uint64_t python_member(struct python_reader *from, uint64_t object, const char *name);

/* The kernel's functions, by address. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

#define KERNEL_PATH "[kernel]"

/* All zeroes is a table with no names. */
struct kernel_symbols {
    struct kernel_symbol *items;
    size_t count, capacity;
    struct buffer names;
    uint64_t modules; /* a hash of those that were loaded then */
};

void kernel_symbols_release(struct kernel_symbols *symbols);

/* Reads them, unless no module has come or gone since. -EACCES if their addresses are hidden. */
int kernel_symbols_read(struct kernel_symbols *symbols);

/* Fills an empty table from the text of /proc/kallsyms, and returns the same. */
int kernel_symbols_parse(struct kernel_symbols *symbols, FILE *file);

/* NULL if the address is in no function that is known. */
const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address);

/* Whether it is one of the frames between a tracepoint and our program. */
bool kernel_symbol_is_tracing(const char *name);

/* Finds a function's code by its name, through the loaded modules. It need never have run. */
#pragma once

#include "python/object/objects.h"

#define FINDER_MAX_FINDS 32

struct python_find {
    char *name; /* shop.cart:Cart.total */
    uint64_t code;
    uint64_t fingerprint;
};

/* All zeroes is an empty list. */
struct python_finds {
    struct python_find items[FINDER_MAX_FINDS];
    size_t count;
};

void python_finds_release(struct python_finds *finds);

/*
 * `wanted` is MODULE:QUALIFIED.NAME, or the last parts of a name with or without its module. The
 * functions below may block on the target. A search that runs out of time or of bytes to read keeps
 * what it has found, and returns -E2BIG.
 */
int python_find_function(const struct python_runtime *runtime, pid_t pid, const char *wanted,
                         struct python_finds *out);

/* The same within one module object, or within all if that is 0. */
int python_find_in_module(const struct python_runtime *runtime, pid_t pid, uint64_t module,
                          const char *wanted, struct python_finds *out);

/* Whether the code object is still at its address. */
bool python_find_holds(const struct python_runtime *runtime, pid_t pid,
                       const struct python_find *find);

/* Turns the copies that were taken at calls into lines, in the order in which they came. */
#pragma once

#include "base/pool.h"
#include "python/detect/runtime.h"
#include "trace.h"

struct arguments_output {
    struct pool *pool;
    void (*print)(void *context, const char *line);
    void *context;
};

struct arguments_printer {
    struct arguments_output output;
    struct printing *first, *last; /* a queue, of which only the first has a job */
    size_t count;
    bool stopped; /* then freeing the pool frees the rest of the queue */
};

/* `function` is a full name, as shop.cart:Cart.total. A call is dropped if too many wait. */
void arguments_printer_add(struct arguments_printer *printer, const struct arguments_record *record,
                           size_t bytes, const struct python_runtime *runtime, const char *function,
                           uint64_t unix_ns);

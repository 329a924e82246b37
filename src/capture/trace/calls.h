/* Counts every call of one function in a capture's processes, by watchpoints on its code. */
#pragma once

#include "capture/capture.h"

#define CALLS_OVERHEAD_SECONDS 10

struct calls_config {
    const char *name;
    double max_overhead; /* as a share of one core */
    bool may_wait;       /* for a function that no process has yet */
    /* With the capture's `arguments`: a line for a call, without its newline. */
    void (*print)(void *context, const char *line);
    void *context;
};

/* From best to worst. In the last two the watchpoints are gone, and a message has said why. */
enum calls_state {
    CALLS_COUNTING,
    CALLS_TOO_COSTLY,
    CALLS_FAILED,
};

struct calls;

/* Steps the loop until the running processes are watched. The capture has the mode `calls`. */
int calls_open(const struct calls_config *config, struct capture *capture, struct loop *loop,
               struct calls **out, struct error *error);
/* Call it before the capture is freed. */
void calls_free(struct calls *calls);
DEFINE_CLEANUP(struct calls, calls_free)

enum calls_state calls_state(const struct calls *calls);
/* The full name, as shop.cart:Cart.total, or NULL while no process has the function. */
const char *calls_function(const struct calls *calls);

/* Removes the watchpoints, prints the last lines, and checks the count. The state may worsen. */
void calls_stop(struct calls *calls);

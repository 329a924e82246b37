/* Which processes the user asked for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct targets {
    bool all;
    const pid_t *pids;
    size_t pid_count;
    bool subprocesses; /* also the descendants of `pids`, present and future */
};

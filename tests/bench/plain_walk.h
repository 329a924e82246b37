/* What the baseline walker and its loader share. */
#pragma once

#include "fixed.h"

#define PLAIN_MAX_FRAMES 128

struct plain_state {
    /* From the loader. */
    uint64_t namespace_device;
    uint64_t namespace_inode;
    uint64_t pid;
    uint64_t thread_state;
    /* From the last walk, to show that it was a real one. */
    uint64_t depth;
    uint64_t first_lines; /* the sum of co_firstlineno */
    uint64_t stack_id;
};

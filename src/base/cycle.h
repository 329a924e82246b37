/* Notices that a linked list runs in a circle, within three rounds of it (Brent's method). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cycle {
    uint64_t landmark;
    uint64_t steps;
};

/* Call it with each node in turn. None may be 0. */
static inline bool cycle_closes(struct cycle *cycle, uint64_t node)
{
    bool closes = node == cycle->landmark;

    if ((cycle->steps & (cycle->steps + 1)) == 0)
        cycle->landmark = node;
    cycle->steps++;
    return closes;
}

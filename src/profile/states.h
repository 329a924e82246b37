/*
 * The markers that end a stack to say what its thread was doing: [gc], then a wait or a kind of
 * bytes. They are no code, so their value is the own value of the function under them.
 */
#pragma once

#include <stdbool.h>

#include "profile/profile.h"

#define STATE_GC "[gc]"
#define STATE_GIL_WAIT "[gil wait]"
#define STATE_RUNNABLE "[runnable]"

bool is_state(const struct profile *profile, uint32_t function);

/* The stack up to its last frame that is no state. One that has no such frame stays whole. */
uint32_t states_strip(const struct profile *profile, uint32_t stack);

bool states_include(const struct profile *profile, uint32_t stack, const char *name);

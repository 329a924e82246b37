/* The hash behind every id. It is fast and well spread, and no defence against forgery. */
#pragma once

#include "fixed.h"

/* For a given `hash`, different values give different results. */
static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* Starts a hash. Passing two raw values to hash_add() would confuse pairs with an equal XOR. */
static inline uint64_t hash_of(uint64_t value)
{
    return hash_add(0x2545f4914f6cdd1d, value);
}

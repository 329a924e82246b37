/* cmocka with the headers that it needs first, and seeded random numbers for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Defines a test that needs no state. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* A number from 0 to `bound` - 1. The same seed gives the same series everywhere. */
static inline uint32_t random_below(uint64_t *seed, uint32_t bound)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*seed >> 33) % bound;
}

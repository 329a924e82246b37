/* cmocka, and seeded noise for the property tests of what reads a target's bytes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline uint64_t noise(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return *seed >> 24;
}

/* Up to 15 of the given pieces, in any order. An empty piece stands for a NUL. */
static inline void noise_text(uint64_t *seed, const char *const *pieces, size_t count,
                              struct buffer *out)
{
    for (uint64_t left = noise(seed) % 16; left > 0; left--) {
        const char *piece = pieces[noise(seed) % count];

        if (piece[0])
            buffer_puts(out, piece);
        else
            buffer_putc(out, '\0');
    }
}

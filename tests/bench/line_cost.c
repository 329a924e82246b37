/*
 * Prints the nanoseconds that a line look-up takes, at scattered offsets, in the first table that
 * workloads/line_tables.py dumped to standard input.
 */
#include <err.h>
#include <stdio.h>

#include "../tools/line_request.h"
#include "base/clock.h"

#define LOOK_UPS 2000000
#define ROUNDS 9

static uint64_t time_round(const struct line_index *index, uint32_t code_bytes)
{
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    uint32_t random = 1;
    int32_t lines = 0;

    for (int i = 0; i < LOOK_UPS; i++) {
        random = random * 1664525 + 1013904223;
        lines |= line_index_find(index, (uint64_t)random * code_bytes >> 32);
    }
    if (lines == 0)
        errx(1, "no offset has a line");
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

int main(void)
{
    auto_with(line_index_freep) struct line_index *index = NULL;
    uint64_t best_ns = UINT64_MAX;
    uint32_t code_bytes;

    if (line_request_read(stdin, &index, &code_bytes) <= 0)
        errx(1, "cannot decode the table");
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t took_ns = time_round(index, code_bytes);

        if (took_ns < best_ns)
            best_ns = took_ns;
    }
    printf("%f\n", (double)best_ns / LOOK_UPS);
    return 0;
}

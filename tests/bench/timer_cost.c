/*
 * Prints the nanoseconds that one timer interrupt takes from a busy thread, with no BPF program.
 *
 * A loop reads the clock without pause, so each interruption shows as a gap. Under a fast timer
 * nearly all gaps are the timer's, and their median leaves the others out.
 */
#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "timer.h"

#define RATE_HZ 4999
#define MIN_GAP_NS 500
#define GAPS 5000

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

int main(void)
{
    static uint64_t gaps_ns[GAPS];
    int cpu = sched_getcpu();
    uint64_t last_ns;
    cpu_set_t here;

    CPU_ZERO(&here);
    CPU_SET(cpu, &here);
    if (sched_setaffinity(0, sizeof(here), &here) < 0 || timer_open(cpu, RATE_HZ) < 0)
        err(1, "cannot start a timer on CPU %d", cpu);
    last_ns = clock_now_ns();
    for (size_t count = 0; count < GAPS;) {
        uint64_t now_ns = clock_now_ns();

        if (now_ns - last_ns >= MIN_GAP_NS)
            gaps_ns[count++] = now_ns - last_ns;
        last_ns = now_ns;
    }
    qsort(gaps_ns, GAPS, sizeof(*gaps_ns), compare);
    printf("%" PRIu64 "\n", gaps_ns[GAPS / 2]);
    return 0;
}

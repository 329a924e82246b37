/* Chooses the processes to search for leaks: first by CPU time, and then by growth. */
#include "cli/explain/suspects.h"

#include <poll.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "inspect/heap_survey.h"

#define PROBES 6
#define MIN_RISE_BYTES (16 << 10)

static int by_score(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return (a->score < b->score) - (a->score > b->score);
}

static bool has_service(const struct candidates *chosen, const struct candidate *candidate)
{
    for (size_t i = 0; i < chosen->count; i++) {
        if (strcmp(chosen->items[i].process.info.service ?: "",
                   candidate->process.info.service ?: "") == 0)
            return true;
    }
    return false;
}

/*
 * Moves the candidates with the highest scores above 0 to `out`, while they fit. Each service gets
 * one place before any gets a second, since its workers leak alike.
 */
static void pick(struct candidate *items, size_t count, size_t max_count, int64_t max_bytes,
                 struct candidates *out)
{
    qsort(items, count, sizeof(*items), by_score);
    for (int pass = 0; pass < 2; pass++) {
        for (struct candidate *at = items; at < items + count && out->count < max_count; at++) {
            if (at->score <= 0 || at->resident_bytes > max_bytes ||
                (pass == 0 && has_service(out, at)))
                continue;
            max_bytes -= at->resident_bytes;
            out->items[out->count++] = *at;
            at->score = 0;
        }
    }
}

void suspects_list_busy(const struct vitals *vitals, int64_t max_bytes, struct candidates *out)
{
    auto_free struct candidate *all = calloc(vitals->scan.count + 1, sizeof(*all));
    size_t count = 0;

    for (size_t i = 0; all && i < vitals->scan.count; i++) {
        const struct vital *vital = &vitals->items[i];
        const struct python_runtime *runtime = &vital->process->runtime;

        if (vital->reading_count == vitals->reading_count && runtime->verdict == PYTHON_FOUND &&
            !heap_census_obstacle(runtime->build) && vital->resident_bytes[0] <= max_bytes)
            all[count++] = (struct candidate){*vital->process, i, vital->resident_bytes[0],
                                              (int64_t)(vital->cpu_ns - vital->first_cpu_ns)};
    }
    if (all)
        pick(all, count, MAX_CANDIDATES, max_bytes * (MAX_CANDIDATES / MAX_SUSPECTS), out);
}

/* Small objects fill freed blocks before the resident size grows, and large ones are in no pool. */
enum measure {
    POOLED,
    RESIDENT,
    MEASURE_COUNT
};

/* Lowers each of `lows` to what the process has now. */
static void probe(const struct candidate *candidate, int64_t lows[MEASURE_COUNT])
{
    struct resident_sizes sizes = {0};
    int64_t now[MEASURE_COUNT] = {
        heap_pooled_bytes(&candidate->process.runtime, candidate->process.pid)};

    resident_sizes_read(candidate->process.pid, &sizes);
    now[RESIDENT] = (int64_t)sizes.anonymous_bytes;
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        lows[i] = lows[i] == 0 || now[i] < lows[i] ? now[i] : lows[i];
}

/* The lowest of each half of the probes leaves out what a request holds for a moment. */
void suspects_keep_growing(struct candidates *candidates, uint64_t until_ns, int64_t max_bytes,
                           int hurry_fd)
{
    int64_t lows[MAX_CANDIDATES][2][MEASURE_COUNT] = {0};
    struct candidates all = *candidates;

    candidates->count = 0;
    for (uint64_t done = 0; done < PROBES; done++) {
        uint64_t now_ns = clock_now_ns(), left_ns = until_ns > now_ns ? until_ns - now_ns : 0;
        int pause_ms = done ? (int)(left_ns / (PROBES - done) / NS_PER_MS) : 0;

        if (poll(&(struct pollfd){.fd = hurry_fd, .events = POLLIN}, 1, pause_ms) != 0)
            return;
        for (size_t i = 0; i < all.count; i++)
            probe(&all.items[i], lows[i][done >= PROBES / 2]);
    }
    for (size_t i = 0; i < all.count; i++) {
        int64_t pooled = lows[i][1][POOLED] - lows[i][0][POOLED];
        int64_t resident = lows[i][1][RESIDENT] - lows[i][0][RESIDENT];
        int64_t rise = pooled > resident ? pooled : resident;

        all.items[i].score = rise >= MIN_RISE_BYTES ? rise : 0;
    }
    pick(all.items, all.count, MAX_SUSPECTS, max_bytes, candidates);
}

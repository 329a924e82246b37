/* Reads each process's size and CPU time now and then, and its CPU limits at both ends. */
#include "cli/explain/vitals.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "proc/cgroup_mounts.h"
#include "proc/resident.h"

void vitals_release(struct vitals *vitals)
{
    if (!vitals->is_shared)
        process_scan_release(&vitals->scan);
    buffer_release(&vitals->mountinfo);
    free(vitals->items);
    free(vitals->growths);
    free(vitals->throttlings);
}

void vitals_read(struct vitals *vitals)
{
    size_t index = vitals->reading_count;

    if (index == VITALS_READINGS)
        return;
    vitals->times_ns[vitals->reading_count++] = clock_now_ns();
    array_for_each(at, vitals->items, vitals->scan.count) {
        struct resident_sizes sizes;
        clockid_t clock;

        if (at->reading_count != index || resident_sizes_read(at->process->pid, &sizes) < 0 ||
            clock_getcpuclockid(at->process->pid, &clock) != 0)
            continue;
        at->resident_bytes[at->reading_count++] =
            (int64_t)(sizes.anonymous_bytes + sizes.swapped_bytes);
        at->cpu_ns = clock_read_ns(clock);
        at->first_cpu_ns = index == 0 ? at->cpu_ns : at->first_cpu_ns;
    }
}

int vitals_start(struct vitals *vitals, const struct targets *targets, struct error *error)
{
    int result =
        process_scan_take(&(struct scan_request){.targets = targets}, &vitals->scan, error);

    if (result < 0)
        return result;
    vitals->items = calloc(vitals->scan.count + 1, sizeof(*vitals->items));
    vitals->growths = calloc(vitals->scan.count + 1, sizeof(*vitals->growths));
    if (!vitals->items || !vitals->growths)
        return error_no_memory(error);
    cgroup_read_mounts(&vitals->mountinfo);
    for (size_t i = 0; i < vitals->scan.count; i++) {
        const struct scanned_process *process = &vitals->scan.processes[i];
        struct vital *vital = &vitals->items[i];

        vital->process = process;
        vital->limit_count =
            cpu_limits_read(buffer_string(&vitals->mountinfo), process->pid, vital->limits);
        vitals->growths[i] = (struct growth){process->info.service ?: "", .pid = process->pid};
    }
    vitals_read(vitals);
    return 0;
}

/*
 * Memory rises steadily if the lowest readings of the three thirds climb by like steps, and it has
 * risen since. Taking the lowest leaves out what a request holds for a moment.
 */
static void judge_rise(const struct vitals *vitals, const struct vital *vital, struct growth *out)
{
    size_t count = vital->reading_count, lows[3];

    if (count < 2 * ARRAY_SIZE(lows))
        return;
    for (size_t third = 0; third < 3; third++) {
        lows[third] = count * third / 3;
        for (size_t i = lows[third]; i < count * (third + 1) / 3; i++) {
            if (vital->resident_bytes[i] < vital->resident_bytes[lows[third]])
                lows[third] = i;
        }
    }

    int64_t first = vital->resident_bytes[lows[1]] - vital->resident_bytes[lows[0]];
    int64_t second = vital->resident_bytes[lows[2]] - vital->resident_bytes[lows[1]];
    int64_t since = vital->resident_bytes[count - 1] - vital->resident_bytes[lows[2]];

    if (first <= second / 3 || second <= first / 3 || since <= 0)
        return;
    out->resident_bytes = first + second;
    out->resident_span_ns = vitals->times_ns[lows[2]] - vitals->times_ns[lows[0]];
}

/* Keeps one for each service: the limit that stopped it most often. */
static int add_throttling(struct vitals *vitals, struct throttling seen)
{
    size_t i = 0;

    while (i < vitals->throttling_count &&
           strcmp(vitals->throttlings[i].service, seen.service) != 0)
        i++;
    if (array_reserve(vitals->throttlings, vitals->throttling_capacity, i + 1) < 0)
        return -ENOMEM;
    if (i == vitals->throttling_count)
        vitals->throttlings[vitals->throttling_count++] = seen;
    else if (seen.throttled_periods > vitals->throttlings[i].throttled_periods)
        vitals->throttlings[i] = seen;
    return 0;
}

static int judge_limits(struct vitals *vitals, const struct vital *vital)
{
    const struct scanned_process *process = vital->process;
    struct cpu_limit now[MAX_CPU_LIMITS];
    int count = vital->limit_count > 0
                    ? cpu_limits_read(buffer_string(&vitals->mountinfo), process->pid, now)
                    : 0;
    int result = 0;

    for (int i = 0; result == 0 && i < count && i < vital->limit_count; i++) {
        const struct cpu_limit *then = &vital->limits[i];

        if (now[i].cgroup == then->cgroup)
            result = add_throttling(
                vitals, (struct throttling){process->info.service ?: "", process->pid, now[i].cores,
                                            now[i].periods - then->periods,
                                            now[i].throttled_periods - then->throttled_periods});
    }
    return result;
}

int vitals_conclude(struct vitals *vitals)
{
    int result = array_reserve(vitals->throttlings, vitals->throttling_capacity, 1);

    vitals->reads_limits = vitals->scan.count > 0;
    for (size_t i = 0; result == 0 && i < vitals->scan.count; i++) {
        const struct vital *vital = &vitals->items[i];

        vitals->reads_limits &= vital->limit_count >= 0 || vital->limit_count == -ESRCH;
        judge_rise(vitals, vital, &vitals->growths[i]);
        result = judge_limits(vitals, vital);
    }
    return result;
}

/* The rules about time on a CPU: a hot line, the collector, the GIL and a CPU limit. */
#include "analysis/findings/rules.h"

/* A process this busy can take no more work, so its hottest function is named, however small. */
#define SATURATED_CORES 0.9
/* Fewer throttled periods say nothing: one short burst can hit any limit. */
#define MIN_THROTTLED_PERIODS 5

static const struct choice running = {.test = charge_runs};

void judge_hot(struct inquiry *inquiry, const struct charges *threads)
{
    double cores = charges_sum(threads, running);
    struct culprit hot;

    if (cores < inquiry->rule->least)
        return;

    struct heaviest busiest = charges_heaviest(threads, running, charge_process);

    charges_blame(threads, running, &hot);
    if (hot.finding.size >= inquiry->rule->least_share * cores) {
        inquiry_report(inquiry, hot.finding, "%s takes %.0f%% of the %.2f cores in use%s", hot.name,
                       100 * hot.finding.size / cores, cores, hot.in_endpoint);
    } else if (busiest.threads >= SATURATED_CORES && charge_pid(busiest.example)) {
        charges_blame(threads, (struct choice){charge_runs, .process = busiest.example->process},
                      &hot);
        inquiry_report(inquiry, hot.finding,
                       "process %d uses %.2f cores, and the largest part, %.0f%%, goes to %s%s",
                       hot.finding.pid, busiest.threads, 100 * hot.finding.size / busiest.threads,
                       hot.name, hot.in_endpoint);
    }
}

static bool collects(const struct charges *charges, const struct charge *charge)
{
    return charge->collects && charge_runs(charges, charge);
}

void judge_gc(struct inquiry *inquiry, const struct charges *threads)
{
    const struct choice collecting = {.test = collects};
    double cores = charges_sum(threads, running), in_gc = charges_sum(threads, collecting);
    struct culprit trigger;

    if (in_gc < inquiry->rule->least || in_gc < inquiry->rule->least_share * cores)
        return;
    charges_blame(threads, collecting, &trigger);
    inquiry_report(inquiry, trigger.finding,
                   "the garbage collector takes %.0f%% of the %.2f cores in use, and %.0f%% of "
                   "that was set off by %s%s",
                   100 * in_gc / cores, cores, 100 * trigger.finding.size / in_gc, trigger.name,
                   trigger.in_endpoint);
}

static bool awaits_gil(const struct charges *charges, const struct charge *charge)
{
    (void)charges;
    return charge->state == ACTIVITY_GIL_WAIT;
}

/* Without a profile of blame, the code that runs is only likely to be the code with the GIL. */
void judge_gil(struct inquiry *inquiry, const struct charges *threads)
{
    struct heaviest queue =
        charges_heaviest(threads, (struct choice){.test = awaits_gil}, charge_process);

    /* Without PIDs, the short waits of many processes would pass for one queue. */
    if (queue.threads < inquiry->rule->least || !charge_pid(queue.example))
        return;

    const char *service = profile_get_string(threads->profile, queue.example->service);
    struct charges blame = ledger_service_named(&inquiry->blame, service);
    const struct charges *holders = blame.count > 0 ? &blame : threads;
    struct choice choice = blame.count > 0 ? (struct choice){0} : running;
    struct culprit holder;

    charges_blame(holders, choice, &holder);
    if (holder.finding.size == 0)
        return;

    double share = holder.finding.size / charges_sum(holders, choice);

    holder.finding.size = queue.threads;
    inquiry_report(inquiry, holder.finding,
                   "on average %.1f threads of one process wait for the GIL, and %s %s %.0f%% of "
                   "%s%s",
                   queue.threads, holder.name, blame.count > 0 ? "holds it for" : "takes",
                   100 * share, blame.count > 0 ? "their wait" : "the CPU time",
                   holder.in_endpoint);
}

void judge_throttling(struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->evidence->throttling_count; i++) {
        const struct throttling *seen = &inquiry->evidence->throttlings[i];
        struct charges threads = ledger_service_named(&inquiry->threads, seen->service);
        double share = (double)seen->throttled_periods / (double)(seen->periods ?: 1);
        double cores = charges_sum(&threads, running);
        struct culprit hot;

        if (seen->throttled_periods < MIN_THROTTLED_PERIODS || share < inquiry->rule->least_share)
            continue;
        charges_blame(&threads, running, &hot);
        /* A service that sleeps in a throttled cgroup suffers nothing. */
        if (cores < seen->limit_cores / 10 || hot.finding.size == 0)
            continue;

        double hot_share = hot.finding.size / cores;

        hot.finding.pid = seen->pid;
        hot.finding.size = share;
        inquiry_report(inquiry, hot.finding,
                       "a CPU limit of %.4g cores throttled it in %.0f%% of the periods, and %s "
                       "takes %.0f%% of its CPU time%s",
                       seen->limit_cores, 100 * share, hot.name, 100 * hot_share, hot.in_endpoint);
    }
}

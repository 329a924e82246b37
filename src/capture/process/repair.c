/* Compares the table of targets with the processes that exist. */
#include "capture/process/repair.h"

#include "base/log.h"
#include "proc/process.h"

/* A repair examines every Python process, so a host that keeps missing runs gets one this often. */
#define REPAIR_INTERVAL_NS (10 * NS_PER_SECOND)

static void recheck(void *tracker, const struct target *target)
{
    tracker_recheck(tracker, target);
}

static void add_missing_descendants(struct tracker *tracker)
{
    idmap_for_each(root, &tracker->roots) {
        auto_with(pid_list_release) struct pid_list list = {0};
        struct target target;

        if (sampler_get_target(tracker->sampler, (pid_t)root->id, &target) == 0 &&
            target.verdict.flags & TARGET_FOLLOW &&
            process_list_descendants((pid_t)root->id, &list) == 0)
            tracker_add_all(tracker, &list);
    }
}

void repair_if_due(struct repair *repair, struct tracker *tracker, bool all, uint64_t now_ns)
{
    auto_with(pid_list_release) struct pid_list everything = {0};

    if (tracker->lifecycle_missed == repair->missed || now_ns < repair->next_ns)
        return;
    log_debug("the kernel skipped a fork, exec or exit; checking every target");
    *repair = (struct repair){tracker->lifecycle_missed, now_ns + REPAIR_INTERVAL_NS};
    sampler_list_targets(tracker->sampler, recheck, tracker);
    if (!all)
        add_missing_descendants(tracker);
    else if (process_list_all(&everything) == 0)
        tracker_add_all(tracker, &everything);
}

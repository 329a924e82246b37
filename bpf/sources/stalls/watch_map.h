// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The map of watched threads, and the news that goes from it to user space. */
#pragma once

#include "lanes.h"
#include "stall.h"

#define MAX_STEP_WATCHES 32768

MAP(step_watches, HASH, uint32_t, struct step_watch, MAX_STEP_WATCHES, 0);

static __always_inline struct step_watch *watch_of(uint32_t tid)
{
    return entry_of(&step_watches, tid);
}

static __always_inline uint32_t *watch_count_of(uint32_t tid)
{
    return &control.watch_counts[tid % WATCH_COUNT_SLOTS];
}

/*
 * Most switches are of threads without a watch. This spares them a look-up in the map, at the cost
 * of one read from `control`, which is read anyway. TID 0 is the idle task, or a stranger.
 */
static __always_inline bool may_be_watched(uint32_t tid)
{
    return tid && *watch_count_of(tid);
}

/* The key is that of the watch's wait. `time_ns` and `length_ns` are as `news` describes them. */
WALK_GLOBAL int send_step_news(uint32_t tid, uint32_t news, uint64_t time_ns, uint64_t length_ns)
{
    const struct step_watch *watch = watch_of(tid);

    if (!watch)
        return 0;

    struct step_record record = {
        .event = {{RECORD_STEP, control.epoch, news, watch->process}, time_ns, tid, 0},
        .step = watch->step,
        .key = watch->wait,
        .length_ns = length_ns,
    };

    if (!send_record(&record, sizeof(record), news != STEP_PART) && news == STEP_STALLED)
        COUNT_ONE(runs_skipped);
    return 0;
}

/* The version rose at some time since it was last seen, and ticks come at least once a period. */
static __always_inline void note_change(struct step_watch *watch, uint64_t now_ns)
{
    uint64_t gap_ns = now_ns - watch->seen_ns, margin_ns = at_most(gap_ns, settings.tick_ns) / 2;

    watch->changed_ns =
        watch->phase == PHASE_STEP ? watch->seen_ns + margin_ns : now_ns - margin_ns;
}

/* Ends the watch's step, if it has one, at the last change. */
static __always_inline void end_step(struct step_watch *watch, uint32_t tid)
{
    uint64_t length_ns = watch->changed_ns - watch->step.began_ns;

    if (watch->phase == PHASE_STEP && watch->changed_ns > watch->step.began_ns &&
        step_is_stall(&watch->step, length_ns, settings.stall_ns))
        send_step_news(tid, STEP_STALLED, watch->step.began_ns, length_ns);
    watch->phase = PHASE_OUTSIDE;
}

/* Watches come and go even while the source is off, so that no watch outlives its thread. */
static __always_inline bool steps_are_watched(void)
{
    return settings.sources & SOURCE_BIT(STALLS);
}

/* Gives a new thread of a Python process its watch. User space adds those of older threads. */
WALK_GLOBAL int start_watch(uint64_t address)
{
    const struct task_struct *task = (const struct task_struct *)address;
    const struct target *target = entry_of(&targets, task_tid(BPF_CORE_READ(task, group_leader)));

    if (!target || target->verdict.state != TARGET_PYTHON)
        return 0;

    uint32_t tid = task_tid(task);
    struct step_watch watch = {.process = target->id,
                               .may_predate_fork = tid == target_id_pid(target->id)};

    __sync_fetch_and_add(watch_count_of(tid), 1);
    if (!store_entry(&step_watches, &tid, &watch))
        COUNT_ONE(clocks_dropped);
    return 0;
}

WALK_GLOBAL int stop_watch(void)
{
    uint32_t tid = current_tid();
    struct step_watch *watch = watch_of(tid);

    if (!watch)
        return 0;
    note_change(watch, bpf_ktime_get_ns());
    end_step(watch, tid);
    if (bpf_map_delete_elem(&step_watches, &tid) == 0)
        __sync_fetch_and_add(watch_count_of(tid), -1);
    return 0;
}

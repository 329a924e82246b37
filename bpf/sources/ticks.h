// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The timer's ticks, each of which samples whatever thread runs on its CPU. */
#pragma once

#include "sources/stalls.h"
#include "sources/wall.h"
#include "timer_scope.h"

WALK_GLOBAL int count_tick(uint32_t walk_index, uint64_t start_ns)
{
    const struct walk *walk = walk_at(walk_index);

    if (!walk)
        return 0;

    struct count_table *table = current_table(walk_index);
    struct count sample = count_of_walk(walk);

    if (!table)
        return 0;
    sample.time_ns = start_ns;
    sample.weights.amount = 1;
    if (source_is_on(SOURCE_WAITS))
        sample.weights.wall = weigh_tick(sample.tid, start_ns);
    sample.weights.blame = count_blamers(sample.process, walk->gil, sample.key.flags);
    table->totals.ticks += sample.key.stack != LOSS_NOT_ATTACHED;
    count_sample(table, &sample, true);
    if (sample.key.stack >= FIRST_STACK_ID && table->totals.first_stack_ns == 0)
        table->totals.first_stack_ns = start_ns;
    table->totals.bpf_ns += bpf_ktime_get_ns() - start_ns;
    return 0;
}

enum tick_use {
    TICK_SAMPLES = 1 << 0,
    TICK_WALKS_STEP = 1 << 1,
};

/* For stalls the timer may tick several times a period, and only one of those ticks is a sample. */
WALK_GLOBAL int share_tick(uint32_t walk_index, uint32_t tid, uint64_t now_ns)
{
    struct walk *walk = walk_at(walk_index);
    int uses =
        source_is_on(SOURCE_STALLS) && observe_thread(tid, AT_TICK, now_ns) ? TICK_WALKS_STEP : 0;

    if (!walk)
        return 0;
    if (walk->ticks_passed == settings.ticks_per_sample / 2 && source_is_on(SOURCE_TICKS))
        uses |= TICK_SAMPLES;
    walk->ticks_passed = (walk->ticks_passed + 1U) % settings.ticks_per_sample;
    return uses;
}

SEC("perf_event")
int on_tick(void *context)
{
    if (!tick_counts(context))
        return 0;

    struct target *target = entry_of(&targets, current_pid());

    if (!target)
        return 0;
    note_running(target);
    /* While requests are traced, only their threads have clocks, and only those are sampled. */
    if (target->verdict.state == TARGET_OTHER ||
        !(source_is_on(SOURCE_TICKS) || steps_are_watched()) ||
        (source_is_on(SOURCE_REQUESTS) && !clock_of(current_tid())))
        return 0;

    uint64_t start_ns = bpf_ktime_get_ns();
    uint32_t walk_index = walk_index_of(SOURCE_TICKS);
    struct walk *walk = walk_at(walk_index);

    if (!walk)
        return 0;

    uint32_t tid = current_tid_in(target->id);

    if (!tid) /* an ending thread gives up its id in a PID namespace just before its last switch */
        return 0;

    int uses = steps_are_watched() ? share_tick(walk_index, tid, start_ns) : TICK_SAMPLES;

    if (!uses)
        return 0;
    sample_thread(walk_index, walk, target, tid);
    if (uses & TICK_WALKS_STEP)
        take_step_walk(walk->tid, AT_TICK, start_ns);
    if (!(uses & TICK_SAMPLES))
        return 0;
    add_native_frames(context, walk_index, walk, true);
    count_tick(walk_index, start_ns);
    return 0;
}

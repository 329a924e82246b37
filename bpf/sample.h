// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Taking and counting a sample of the running thread. Every caller has interrupts off, so a CPU's
 * walk and table have one user at a time.
 */
#pragma once

#include "lifecycle.h"
#include "maps.h"
#include "task.h"
#include "walk/walk.h"

/* A program's first ticks fall before it has made its interpreter. */
#define START_UP_TICKS 4

static __always_inline struct count_table *current_table(void)
{
    uint32_t index = 2 * bpf_get_smp_processor_id() + control.generation % 2;

    return bpf_map_lookup_elem(&count_tables, &index);
}

static __always_inline void count_sample(struct count_table *table, const struct count *sample)
{
    uint64_t key = hash_add(sample->stack + sample->process + sample->activity, sample->tid);
    uint64_t slot = (key + sample->flags) % COUNT_INDEX_SLOTS;
    uint64_t position = table->index[slot] % COUNT_TABLE_ENTRIES, used = table->totals.used;
    struct count *entry = &table->entries[position];

    opaque(used);
    if (!settings.timeline && !(sample->flags & SAMPLE_LATE) && position < used &&
        entry->stack == sample->stack && entry->process == sample->process &&
        entry->tid == sample->tid && entry->activity == sample->activity &&
        entry->flags == sample->flags) {
        entry->weights.cpu += sample->weights.cpu;
        entry->weights.wall += sample->weights.wall;
        entry->weights.blame += sample->weights.blame;
    } else if (used < COUNT_TABLE_ENTRIES) {
        table->entries[used] = *sample;
        table->index[slot] = used;
        table->totals.used = used + 1;
        /* Ticks come at a known rate, but waits end when they will. */
        if (settings.wall && used == COUNT_TABLE_ENTRIES / 4)
            send_event(&(struct event){.type = EVENT_FILLING}, true);
    } else {
        table->totals.overflow.cpu += sample->weights.cpu;
        table->totals.overflow.wall += sample->weights.wall;
        table->totals.overflow.blame += sample->weights.blame;
    }
}

static __always_inline bool prepare_walk(struct walk *walk, const struct target *target)
{
    uint32_t layout_index = target->layout;

    if (walk->layout_number != layout_index + 1) {
        const struct build_layout *build = bpf_map_lookup_elem(&layouts, &layout_index);

        if (!build)
            return false;
        walk->layout = build->layout;
        walk->places = build->places;
        walk->layout_number = layout_index + 1;
    }
    walk->thread_pointer = task_thread_pointer(task_current());
    walk->epoch = control.epoch;
    walk->max_depth = settings.max_depth;
    walk->watches_gil = settings.watch_gil;
    walk->notes_anchors = settings.native;
    return true;
}

WALK_GLOBAL int announce_thread(uint32_t cpu)
{
    const struct walk *walk = walk_at(cpu);

    if (walk)
        send_event(&(struct event){.type = EVENT_THREAD,
                                   .tid = walk->tid,
                                   .id = walk->target.id,
                                   .detail = walk->thread_id},
                   true);
    return 0;
}

static __always_inline void conclude_walk(uint32_t cpu, struct walk *walk, struct target *target)
{
    target->depth = walk->target.depth;
    target->scan_debt = walk->target.scan_debt;
    if (walk->leaf_state)
        target->collector = walk->target.collector;
    if (walk->wary && is_wary(&walk->target))
        target->wary_until = walk->target.wary_until;

    /* A program that has only begun has not yet touched the page with its list of interpreters. */
    if (walk->stack_id == LOSS_UNREADABLE &&
        ((walk->no_interpreter && target->depth == 0) || task_is_leaving(task_current())))
        walk->stack_id = LOSS_NONE;
    /* Another copy of libpython may be the one that runs. */
    if (walk->no_interpreter && target->ticks > START_UP_TICKS)
        request_look(target);
    if (walk->new_thread)
        announce_thread(cpu);
}

/* Leaves the running thread's stack in the walk, or the reason why there is none. */
static __always_inline void sample_thread(uint32_t cpu, struct walk *walk, struct target *target,
                                          uint32_t tid)
{
    walk->target = *target;
    walk->tid = tid;
    walk->stack_id = target->state == TARGET_UNSUPPORTED ? LOSS_UNSUPPORTED : LOSS_NOT_ATTACHED;
    walk->thread_id = walk->leaf_state = walk->flags = 0;
    if (target->state != TARGET_PYTHON || !prepare_walk(walk, target))
        return;
    walk_stack(cpu, walk);
    walk->flags = judge_activity(cpu);
    conclude_walk(cpu, walk, target);
}

// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Whether the running thread is in a step of an event loop. */
#pragma once

#include "sources/stalls/watch_map.h"

/* After a Context's header. */
#define CONTEXT_PREVIOUS 0
#define CONTEXT_ENTERED 24
#define MAX_NESTED_CONTEXTS 6

/* The entry for the running loop in a thread state's dict, or 0. */
WALK_GLOBAL uint64_t find_loop_entry(uint32_t walk_index, uint64_t dict)
{
    struct label_reader *reader = reader_at(walk_index);

    if (!reader || !dict)
        return 0;

    uint64_t keys = word_at(reader, dict, reader->layout.dict_keys);

    if (!reader_read(reader, reader->header,
                     at_most(reader->layout.keys_indices, LAYOUT_MAX_HEADER_BYTES), keys))
        return 0;

    uint64_t stride = 8 * keys_entry_words(&reader->layout, reader->header);
    uint64_t first_key = keys + keys_entries_offset(&reader->layout, reader->header) + stride - 16;

    reader->step =
        (struct rule_step){.name = label_rules()->running_loop, .max_bytes = MAX_STEP_NAME_BYTES};

    uint32_t index = search_names(walk_index, first_key, stride,
                                  field64(reader->header, reader->objects.keys_count));

    return index == NOT_FOUND ? 0 : word_at(reader, first_key, stride * index + 8);
}

/* What getpid() gives the running thread. */
static __always_inline uint32_t own_pid(void)
{
    const struct task_struct *task = task_current();
    const struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    const struct upid *innermost = pid_at_level(pid, BPF_CORE_READ(pid, level));

    return BPF_CORE_READ(innermost, nr);
}

/* As asyncio.get_running_loop(), which uvloop serves too. */
WALK_GLOBAL int runs_asyncio(uint32_t layout, uint64_t version_address)
{
    uint32_t walk_index = walk_index_of(SOURCE_STALLS);
    struct label_reader *reader = reader_at(walk_index);

    if (!reader)
        return false;
    if (reader->layout_number != layout + 1)
        load_reader_layout(walk_index, layout);

    const struct inspection_layout *inspection = &reader->inspection;
    uint64_t state = version_address - 8 - inspection->thread_context;

    if (inspection->thread_public_bytes)
        return word_at(reader, state + inspection->thread_public_bytes, inspection->thread_loop) !=
               0;

    uint64_t loop = find_loop_entry(walk_index, word_at(reader, state, inspection->thread_dict));

    /* Before 3.12 a holder has the loop and a PID, which disowns it in a fork. */
    if (loop && !(reader->layout.flags & LAYOUT_SHIM_FRAMES)) {
        uint64_t fields = loop + reader->objects.object_bytes;

        loop = (uint32_t)word_at(reader, fields, 8) == own_pid() ? word_at(reader, fields, 0) : 0;
    }
    /* A loop that has stopped leaves None. */
    return loop &&
           word_at(reader, type_of(reader, loop), reader->objects.type_flags) & TYPE_ON_HEAP;
}

static __always_inline uint64_t context_field(const struct step_watch *watch, uint64_t context,
                                              uint64_t offset)
{
    const struct build_layout *build = entry_of(&layouts, watch->layout);

    return build && context ? read_pointer(context + build->objects.object_bytes + offset) : 0;
}

/*
 * For a thread that blocks in epoll. A step can do that too, but then its context was entered from
 * the one in which the loop waits; under uvloop, by way of another. The loop's context may be
 * entered itself, as each thread's is from 3.14.
 */
WALK_GLOBAL int waits_for_work(uint32_t tid, uint64_t context)
{
    struct step_watch *watch = watch_of(tid);
    uint64_t outer = context;

    if (!watch || watch->step.framed_loop == FRAMED_GEVENT || context == watch->idle_context)
        return true;
    for (int i = 0; i < MAX_NESTED_CONTEXTS && outer; i++) {
        outer = context_field(watch, outer, CONTEXT_PREVIOUS);
        if (outer && outer == watch->idle_context)
            return false;
    }
    watch->idle_context = context;
    return true;
}

/* For gevent and trio, the next walk may still show otherwise. */
static __always_inline bool is_in_step(const struct step_watch *watch, uint64_t context)
{
    /* A fork keeps the frames of its parent's loop, but does not run that loop. */
    if (watch->may_predate_fork && watch->step.framed_loop != FRAMED_NONE)
        return false;
    if (watch->step.framed_loop == FRAMED_GEVENT)
        return true;
    if (context == watch->idle_context || !(uint32_t)context_field(watch, context, CONTEXT_ENTERED))
        return false;
    return watch->step.framed_loop == FRAMED_TRIO ||
           runs_asyncio(watch->layout, watch->version_address);
}

/* The roles of the walked frames, a bit for each. */
WALK_GLOBAL int collect_roles(uint32_t walk_index)
{
    struct walk *walk = walk_at(walk_index);

    if (!walk || !code_role(walk->ids_seen))
        return 0;
    walk->frames_left = walk->frame_count;
    walk->roles = 0;
    for (int i = 0; i < MAX_FRAMES / FRAME_BATCH + MAX_ROLE_FRAMES && walk->frames_left > 0; i++)
        walk->roles |= 1U << (uint32_t)find_role_frame(walk_index) % MAX_ROLES;
    return (int)walk->roles;
}

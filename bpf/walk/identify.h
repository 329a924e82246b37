// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Turns the frames that a walk has noted into the stack's record, by giving their code its ids. */
#pragma once

#include "walk/code_check.h"

/* The most ticks until a frame has its turn. As primes, they suit threads that tick by turns. */
#define ROTATION_TICKS 67
#define COUNTED_ROTATION_TICKS 1021
#define MAX_PREFETCHED 128

/* Adds the next frame to the stack's record and hash. Returns an enum loss. */
WALK_INLINE int identify_frame(uint32_t walk_index, struct walk *walk, struct code_cache *cache)
{
    uint64_t index = walk->identified % MAX_FRAMES;
    const struct seen_frame *frame = &walk->frames[index];

    walk->known = *near_slot(cache, walk, frame);
    walk->is_cached = sealed_key(&walk->known) == code_key(walk, frame);
    if (rarely(has_turn(walk)))
        walk->suspect = true;
    if (rarely(!walk->is_cached || !is_vouched_for(walk))) {
        int loss = check_stamp(walk_index);

        if (loss == CHECK_IN_FULL)
            loss = check_in_full(walk_index);
        if (loss != LOSS_NONE)
            return loss;
    }

    uint64_t shift = walk->layout.frame_tlbc_index ? walk->known.bytecode_shift : 0;
    int32_t offset = offset_at(frame->offset - (int64_t)shift);

    walk->stack.frames[index] = (struct record_frame){.code = walk->known.id, .offset = offset};
    walk->hash = hash_add(walk->hash, walk->known.id + (uint64_t)offset);
    walk->ids_seen |= walk->known.id;
    walk->identified++;
    return LOSS_NONE;
}

WALK_GLOBAL int identify_batch(uint32_t walk_index)
{
    struct walk *walk = walk_at(walk_index);
    struct code_cache *cache = shared_code_cache();

    if (!walk || !cache)
        return LOSS_UNREADABLE;
    for (int step = 0; step < STEP_BATCH; step++) {
        if (walk->identified >= walk->frame_count)
            return LOSS_NONE;

        int loss = identify_frame(walk_index, walk, cache);

        if (loss != LOSS_NONE) {
            walk->frame_count = walk->identified;
            return loss;
        }
    }
    return STEP_AGAIN;
}

/* Loads the frames' slots in a loop so tight that the CPU waits for all of them at once. */
WALK_GLOBAL int prefetch_slots(uint32_t walk_index)
{
    const struct walk *walk = walk_at(walk_index);
    struct code_cache *cache = shared_code_cache();

    if (!walk || !cache)
        return 0;
    for (uint64_t i = 0; i < MAX_PREFETCHED && i < walk->frame_count; i++)
        prefetch(near_slot(cache, walk, &walk->frames[i]));
    return 0;
}

/* Cuts the stack short at a frame that cannot be identified, and returns why. */
WALK_INLINE int identify_rest(uint32_t walk_index)
{
    for (int batch = 0; batch <= MAX_FRAMES / STEP_BATCH; batch++) {
        int result = identify_batch(walk_index);

        if (result != STEP_AGAIN)
            return result;
    }
    return LOSS_TOO_DEEP;
}

/* Identifies the frames that the walk has found in `walk->interpreter`. Returns an enum loss. */
WALK_INLINE int identify_new_frames(uint32_t walk_index, struct walk *walk)
{
    uint64_t counter = field_address(walk, &walk->offsets.code_counter, walk->interpreter);
    uint32_t ticks = walk->target.ticks;

    walk->code_seed = hash_add(walk->process_seed, walk->interpreter);
    walk->clock = (ticks + walk->time) | 1;
    walk->generation = counter && !walk->wary ? read_pointer(counter) : 0;
    if (walk->generation != 0 && is_counted(walk)) {
        /* A restarted interpreter counts from the start again, so frames still have turns. */
        walk->turn = (ticks + TURNS) % COUNTED_ROTATION_TICKS;
        walk->suspect = false;
    } else {
        begin_private_generation(walk);
        walk->turn = ticks % ROTATION_TICKS % ((uint32_t)walk->frame_count ?: 1);
        walk->may_trust = walk->suspect = true;
    }
    prefetch_slots(walk_index);
    return identify_rest(walk_index);
}

/* Goes over the frames once more, for a stack that turns out to be new. Returns an enum loss. */
WALK_INLINE int identify_again(uint32_t walk_index, struct walk *walk)
{
    begin_private_generation(walk);
    walk->turn = TURNS;
    walk->suspect = false;
    walk->identified = walk->hash = 0;
    return identify_rest(walk_index);
}

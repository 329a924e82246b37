// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * From a code object's address to an id that stands for its names and lines.
 *
 * An address is no identity: code is freed, and other code takes its place. Reading every frame's
 * code would double a walk's reads, so a cached answer is trusted for a while if the code has been
 * on the stack for long and runs for the same function and globals. Once a look-alike has passed
 * those tests in a process, all of its frames are checked for a long time.
 */
#pragma once

#include "walk/code_copy.h"
#include "walk/state.h"

#define USES_PER_TRUSTED_TICK 32
#define MAX_TRUSTED_TICKS 64
#define MAX_ABSENT_TICKS 8
#define WARY_TICKS 65536

WALK_INLINE bool slot_is_trusted(const struct walk *walk, const struct code_slot *slot)
{
    uint32_t tick = walk->target.ticks, unchecked = tick - slot->checked_tick;

    if (slot->function != walk->code.function || walk->stack.depth == 0)
        return false;
    if (unchecked == 0) /* recursion */
        return true;
    /* A shallow stack is cheap to check, and a deep one has two frames checked a tick. */
    return unchecked < MAX_TRUSTED_TICKS && unchecked < walk->target.depth / 2 &&
           unchecked < slot->uses / USES_PER_TRUSTED_TICK &&
           tick - slot->seen_tick <= MAX_ABSENT_TICKS &&
           walk->target.wary_until - tick > WARY_TICKS;
}

WALK_INLINE void slot_count_use(const struct walk *walk, struct code_slot *slot)
{
    if (slot->seen_tick != walk->target.ticks) {
        slot->seen_tick = walk->target.ticks;
        slot->uses++;
    }
}

WALK_INLINE uint64_t code_stamp(const struct walk *walk)
{
    const struct layout *layout = &walk->layout;
    const uint8_t *object = walk->record.object;
    uint64_t stamp = hash_of(field64(object, layout->code_name));

    stamp = hash_add(stamp, field64(object, layout->code_filename));
    stamp = hash_add(stamp, field64(object, layout->code_line_table));
    stamp = hash_add(stamp, field32(object, layout->code_first_line));
    if (layout->flags & LAYOUT_CODE_VERSION)
        stamp = hash_add(stamp, field32(object, layout->code_version));
    return stamp;
}

/* The version is 0 in code made after the interpreter ran out of them. */
WALK_INLINE bool stamp_is_exact(const struct walk *walk)
{
    return walk->layout.flags & LAYOUT_CODE_VERSION &&
           field32(walk->record.object, walk->layout.code_version) != 0;
}

WALK_INLINE uint64_t code_bytecode(const struct walk *walk)
{
    const struct layout *layout = &walk->layout;

    if (walk->code.tlbc_index == 0)
        return walk->code.address + layout->code_bytecode;
    return read_pointer(field64(walk->record.object, layout->code_tlbc) + layout->tlbc_entries +
                        8 * (uint64_t)walk->code.tlbc_index);
}

/* Gives the copied code its id, and sends it unless a fork or an earlier tick has. */
WALK_INLINE bool publish_code(uint32_t number, struct walk *walk)
{
    struct code_record *record = &walk->record;

    copy_module(number, walk);
    walk->code.id =
        hash_add(hash_add(walk->code.hash, walk->target.family), walk->epoch) | 1ULL << 63;
    if (was_sent(walk->code.id))
        return true;

    copy_owners(number);
    record->header =
        (struct record_header){RECORD_CODE, walk->epoch, walk->code.id, walk->target.id};
    record->address = walk->code.address;
    record->globals = walk->code.globals;
    if (!send_record(record,
                     offsetof(struct code_record, data) +
                         at_most(walk->code.data_bytes, CODE_MAX_DATA_BYTES),
                     walk->code.incomplete))
        return false;
    mark_sent(walk->code.id);
    return true;
}

/* Reads the code object, and confirms or replaces its slot. Returns an enum loss. */
WALK_GLOBAL int check_code(uint32_t number)
{
    struct walk *walk = walk_at(number);

    if (!walk)
        return LOSS_UNREADABLE;

    struct walk_code *code = &walk->code;
    struct code_slot *slot = code_slot_at(code->key % CODE_CACHE_SLOTS);

    if (!slot ||
        !read_target(walk->record.object, at_most(walk->layout.code_bytes, LAYOUT_MAX_CODE_BYTES),
                     code->address))
        return LOSS_UNREADABLE;
    if (field64(walk->record.object, walk->layout.object_type) != walk->target.code_type)
        return LOSS_IN_TRANSITION;

    uint64_t stamp = code_stamp(walk), content = slot->content, cached_id = slot->id;
    bool cached = slot->seal == code->key + cached_id + slot->bytecode;
    bool same = cached && slot->stamp == stamp;

    if (!same || !stamp_is_exact(walk)) {
        content = copy_content(number, walk);
        same = same && slot->content == content;
    }
    code->id = cached_id;
    code->bytecode = code_bytecode(walk);
    if (!same) {
        if (cached && slot->function == code->function && slot->content != content)
            walk->target.wary_until = walk->target.ticks + WARY_TICKS;
        if (!publish_code(number, walk))
            return LOSS_RING_FULL;
        slot->uses = 0;
    }

    slot->id = code->id;
    slot->bytecode = code->bytecode;
    slot->stamp = stamp;
    slot->content = content;
    slot->seal = code->key + code->id + code->bytecode;
    slot->function = code->function;
    slot->checked_tick = walk->target.ticks;
    slot_count_use(walk, slot);
    return LOSS_NONE;
}

/* Sets the id and the bytecode of `walk->code`. Returns an enum loss. */
WALK_INLINE int identify_code(uint32_t number, struct walk *walk)
{
    struct walk_code *code = &walk->code;

    code->key = hash_add(hash_add(walk->key_seed + code->tlbc_index, code->address), code->globals);

    struct code_slot *slot = code_slot_at(code->key % CODE_CACHE_SLOTS);

    if (slot) {
        code->id = slot->id;
        code->bytecode = slot->bytecode;
        if (slot->seal == code->key + code->id + code->bytecode && slot_is_trusted(walk, slot)) {
            slot_count_use(walk, slot);
            return LOSS_NONE;
        }
    }
    return check_code(number);
}

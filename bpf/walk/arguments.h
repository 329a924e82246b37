// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Copies the leaf frame's arguments as they are at the call, and what their containers hold,
 * nearest first. User space renders the copies, and shows `...` for an object that found no room.
 */
#pragma once

#include "trace.h"
#include "walk/code_copy.h"
#include "walk/state.h"

#define MAX_OBJECTS 64
#define MAX_SLOTS 24
#define CELL_SLOTS 4    /* before 3.11, an argument that a closure uses lies after the locals */
#define COPIED_ITEMS 17 /* one more than are shown */
#define OBJECT_BYTES 96

/* The bits of tp_flags. */
#define FLAG_LONG (1 << FAMILY_LONG)
#define FLAG_LIST (1 << FAMILY_LIST)
#define FLAG_TUPLE (1 << FAMILY_TUPLE)
#define FLAG_BYTES (1 << FAMILY_BYTES)
#define FLAG_UNICODE (1 << FAMILY_UNICODE)
#define FLAG_DICT (1 << FAMILY_DICT)

struct arguments {
    struct call_layout calls; /* set by the caller */
    uint64_t used_bytes;
    uint64_t queued;
    uint64_t queue[MAX_OBJECTS];
    struct arguments_record record;
    uint8_t slack[MAX_RANGE_BYTES + 8]; /* never written, but the verifier cannot tell */
};

/* Part of the seam. */
WALK_INLINE struct arguments *arguments_at(uint32_t walk_index);

/* Returns whether the range was copied. One that reaches into a missing page is cut short. */
WALK_GLOBAL int copy_range(uint32_t walk_index, uint64_t address, uint64_t bytes)
{
    struct arguments *arguments = arguments_at(walk_index);

    if (!arguments)
        return false;

    uint64_t start = at_most(arguments->used_bytes, RANGES_BYTES);
    uint64_t index = arguments->record.range_count;
    uint8_t *out = arguments->record.data + start;

    bytes = at_most(bytes, MAX_RANGE_BYTES);
    if (!read_target(out, bytes, address)) {
        bytes = at_most(at_most(PAGE_BYTES - address % PAGE_BYTES, bytes), MAX_RANGE_BYTES);
        if (!read_target(out, bytes, address))
            return false;
    }
    opaque(index);
    if (index >= MAX_RANGES || start + bytes > RANGES_BYTES)
        return false;
    arguments->record.ranges[index] = (struct record_range){address, start, bytes};
    arguments->record.range_count = index + 1;
    arguments->used_bytes = start + ((bytes + 7) & ~7);
    return true;
}

WALK_GLOBAL int queue_object(uint32_t walk_index, uint64_t slot)
{
    struct arguments *arguments = arguments_at(walk_index);

    if (!arguments)
        return 0;

    uint64_t object = read_pointer(slot), index = arguments->queued;

    opaque(index);
    /* From 3.14 the low bits of a frame's slot are tags, and 3 marks a bare number. */
    if (object > PAGE_BYTES && (object & 3) != 3 && index < MAX_OBJECTS) {
        arguments->queue[index] = object & ~3;
        arguments->queued = index + 1;
    }
    return 0;
}

/* Copies entries of `words` each, and queues the last two words of each at most. */
WALK_GLOBAL int copy_entries(uint32_t walk_index, uint64_t address, uint64_t count, uint64_t words)
{
    count = at_most(count, MAX_SLOTS);
    if (!count || !copy_range(walk_index, address, count * words * 8))
        return 0;
    for (uint64_t i = 0; i < MAX_SLOTS && i < count; i++) {
        address += words * 8;
        if (words > 1)
            queue_object(walk_index, address - 16);
        queue_object(walk_index, address - 8);
        opaque(words);
    }
    return 0;
}

WALK_INLINE void copy_dict(uint32_t walk_index, struct walk *walk, uint64_t dict)
{
    const struct layout *layout = &walk->layout;
    uint64_t entries = first_entry(walk, dict);

    /* The number of entries comes last before the indices. */
    if (entries &&
        copy_range(walk_index, read_pointer(dict + layout->dict_keys), layout->keys_indices))
        copy_entries(walk_index, entries,
                     at_most(field64(walk->header, layout->keys_indices - 8), COPIED_ITEMS),
                     keys_entry_words(layout, walk->header));
}

WALK_GLOBAL int copy_object(uint32_t walk_index, uint64_t object, uint64_t is_in_frame)
{
    struct walk *walk = walk_at(walk_index);

    if (!walk)
        return 0;

    const struct arguments *arguments = arguments_at(walk_index);

    if (!arguments)
        return 0;

    const struct call_layout *calls = &arguments->calls;
    uint64_t flags =
        read_pointer(read_pointer(object + walk->layout.object_type) + calls->type_flags);
    uint64_t count = at_most(read_pointer(object + calls->object_size), COPIED_ITEMS);

    if (!flags || !copy_range(walk_index, object,
                              flags & (FLAG_LONG | FLAG_BYTES | FLAG_UNICODE) ? MAX_RANGE_BYTES / 3
                                                                              : OBJECT_BYTES))
        return 0;
    if (flags & FLAG_UNICODE) {
        uint64_t data = read_text_header(walk, object, false, 0);

        if (data && data + walk->part.size_bytes - object > MAX_RANGE_BYTES / 3)
            copy_range(walk_index, data, walk->part.size_bytes);
    } else if (flags & FLAG_TUPLE) {
        copy_entries(walk_index, object + calls->tuple_items, count, 1);
    } else if (flags & FLAG_LIST) {
        copy_entries(walk_index, read_pointer(object + calls->list_items), count, 1);
    } else if (flags & FLAG_DICT) {
        copy_dict(walk_index, walk, object);
    } else if (!(flags & (FLAG_LONG | FLAG_BYTES)) && is_in_frame) {
        queue_object(walk_index, object + walk->layout.cell_value); /* in case it is a cell */
    }
    return 0;
}

/* Fills the record's ranges for `walk->leaf`. */
WALK_GLOBAL int copy_arguments(uint32_t walk_index)
{
    struct walk *walk = walk_at(walk_index);

    if (!walk)
        return 0;

    struct arguments *arguments = arguments_at(walk_index);

    if (!arguments)
        return 0;

    const struct layout *layout = &walk->layout;
    uint64_t slots = (uint32_t)read_pointer(walk->leaf.code + layout->code_local_count);

    arguments->used_bytes = arguments->queued = arguments->record.range_count = 0;
    copy_entries(walk_index, walk->leaf.frame + layout->frame_locals,
                 slots + (layout->flags & LAYOUT_DATA_STACK ? 0 : CELL_SLOTS), 1);
    slots = arguments->queued;
    /* An object is copied whole or not at all, and takes three ranges at most. */
    for (uint64_t i = 0; i < MAX_OBJECTS && i < arguments->queued &&
                         arguments->used_bytes < RANGES_BYTES - 2 * MAX_RANGE_BYTES &&
                         arguments->record.range_count <= MAX_RANGES - 3;
         i++) /* (i - slots) >> 63 is i < slots, without a branch for the verifier to explore */
        copy_object(walk_index, arguments->queue[i], (i - slots) >> 63);
    return 0;
}

// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Copies what names a code object into a record, and hashes it on the way. */
#pragma once

#include "walk/state.h"

/* Of a longer part, the rest is stood in for by its address. */
#define MAX_HASHED_BYTES 4096
#define HASH_BLOCK_BYTES 64
#define DUNDER_NAME 0x5f5f656d616e5f5f /* "__name__" */

/* Adds the `bytes` at `start` in the record's data to the hash: a multiple of 8, at most a block.
 */
WALK_GLOBAL int hash_block(uint32_t number, uint64_t start, uint64_t bytes)
{
    struct walk *walk = walk_at(number);

    if (!walk)
        return 0;

    const uint8_t *data = walk->record.data + at_most(start, CODE_MAX_DATA_BYTES);
    uint64_t hash = walk->code.hash;

    for (uint64_t done = 0; done < HASH_BLOCK_BYTES && done < bytes; done += 8)
        hash = hash_add(hash, field64(data, done));
    walk->code.hash = hash;
    return 0;
}

/* Fills in what the object's header tells, and returns the address of its data, or 0. */
WALK_INLINE uint64_t describe_part(struct walk *walk, struct record_part *part, bool is_bytes)
{
    const struct layout *layout = &walk->layout;
    uint64_t header_bytes = is_bytes ? layout->bytes_data : layout->string_ascii_data;
    uint64_t length, data, width = 1;

    if (!read_target(walk->header, at_most(header_bytes, LAYOUT_MAX_HEADER_BYTES), part->address))
        return 0;
    part->type = field64(walk->header, layout->object_type);
    if (is_bytes) {
        length = field64(walk->header, layout->bytes_size);
        data = part->address + header_bytes;
    } else {
        uint32_t state =
            field32(walk->header, layout->string_state) >> (layout->string_kind_shift & 31);
        bool compact = state & 8, ascii = state & 16;

        length = field64(walk->header, layout->string_length);
        width = state & 7;
        data = part->address + (ascii && compact ? header_bytes : layout->string_data);
        if (!compact) /* an instance of a subclass of str */
            data = read_pointer(data);
    }
    if (length >= 1 << 28 || width == 0 || width == 3 || width > 4)
        return 0;
    part->width = width;
    part->size_bytes = length * width;
    return data;
}

/* Appends the str or bytes object at `address` to the record, as its part `index`. */
WALK_GLOBAL int copy_part(uint32_t number, uint64_t index, uint64_t address)
{
    struct walk *walk = walk_at(number);

    if (!walk)
        return 0;

    struct record_part *part = &walk->record.parts[at_most(index, CODE_PART_COUNT - 1)];
    bool is_table = index == CODE_PART_LINE_TABLE;

    *part = (struct record_part){.address = address};

    uint64_t data = describe_part(walk, part, is_table || walk->layout.flags & LAYOUT_BYTE_STRINGS);
    uint64_t start = at_most(walk->code.data_bytes, CODE_MAX_DATA_BYTES - 8);
    uint64_t bytes =
        at_most(part->size_bytes, is_table ? CODE_MAX_TABLE_BYTES : CODE_MAX_TEXT_BYTES);
    uint8_t *out = walk->record.data + start;

    __builtin_memset(out + (bytes & ~7), 0, 8);
    if (!data || !read_target(out, bytes, data))
        bytes = 0;
    part->copied_bytes = bytes;
    walk->code.data_bytes = start + ((bytes + 7) & ~7);
    walk->code.hash = hash_add(walk->code.hash, part->size_bytes);
    if (!data || bytes < part->size_bytes)
        walk->code.incomplete = true;
    if (!data || bytes < part->size_bytes || bytes > MAX_HASHED_BYTES)
        walk->code.hash = hash_add(hash_add(walk->code.hash, address), walk->target.id);
    return 0;
}

WALK_GLOBAL int hash_data(uint32_t number, uint64_t start, uint64_t end)
{
    for (int i = 0; i < MAX_HASHED_BYTES / HASH_BLOCK_BYTES && start < end; i++) {
        hash_block(number, start, end - start);
        start += HASH_BLOCK_BYTES;
        opaque(start);
    }
    return 0;
}

WALK_INLINE void add_part(uint32_t number, struct walk *walk, uint64_t index, uint64_t address)
{
    uint64_t start = walk->code.data_bytes;

    copy_part(number, index, address);
    hash_data(number, start, walk->code.data_bytes);
}

/* Copies the name, file name and line table of the record's object, and returns their hash. */
WALK_INLINE uint64_t copy_content(uint32_t number, struct walk *walk)
{
    const struct layout *layout = &walk->layout;
    const uint8_t *object = walk->record.object;

    walk->code.data_bytes = 0;
    walk->code.incomplete = false;
    walk->code.hash = hash_of(field32(object, layout->code_first_line));
    add_part(number, walk, CODE_PART_NAME, field64(object, layout->code_name));
    add_part(number, walk, CODE_PART_FILENAME, field64(object, layout->code_filename));
    add_part(number, walk, CODE_PART_LINE_TABLE, field64(object, layout->code_line_table));
    return walk->code.hash;
}

/* The address of the key in the first entry of the frame's globals, which the value follows. */
WALK_INLINE uint64_t first_global(struct walk *walk)
{
    const struct layout *layout = &walk->layout;

    if (!(layout->flags & (LAYOUT_KEYS_SIZED | LAYOUT_KEYS_LOG2)))
        return 0;

    uint64_t keys = read_pointer(walk->code.globals + layout->dict_keys);
    uint64_t indices = keys + layout->keys_indices;

    if (!read_target(walk->header, at_most(layout->keys_indices, LAYOUT_MAX_HEADER_BYTES), keys))
        return 0;

    uint64_t size = field64(walk->header, layout->keys_size);

    if (layout->flags & LAYOUT_KEYS_SIZED)
        return indices + size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : 4) + 8;
    return indices + ((uint64_t)1 << (size & 31)) +
           (walk->header[(uint8_t)layout->keys_kind] ? 0 : 8);
}

/* Appends the module's name where it is the first global, as it is in every imported module. */
WALK_INLINE void copy_module(uint32_t number, struct walk *walk)
{
    uint64_t *entry = walk->code.first_global;
    struct record_part *parts = walk->record.parts;
    uint64_t start = walk->code.data_bytes, address = first_global(walk);

    parts[CODE_PART_GLOBAL_KEY] = parts[CODE_PART_GLOBAL_VALUE] = (struct record_part){0};
    if (address && read_target(entry, sizeof(walk->code.first_global), address)) {
        add_part(number, walk, CODE_PART_GLOBAL_KEY, entry[0]);
        if (parts[CODE_PART_GLOBAL_KEY].copied_bytes == 8 &&
            field64(walk->record.data + at_most(start, CODE_MAX_DATA_BYTES), 0) == DUNDER_NAME) {
            add_part(number, walk, CODE_PART_GLOBAL_VALUE, entry[1]);
            return;
        }
    }
    walk->code.incomplete = true;
}

/* Before 3.11, notes what may be `self` or `cls`. An argument that a closure uses is in a cell. */
WALK_GLOBAL int copy_owners(uint32_t number)
{
    struct walk *walk = walk_at(number);

    if (!walk)
        return 0;

    const struct layout *layout = &walk->layout;
    struct record_owner *owners = walk->record.owners;

    __builtin_memset(owners, 0, sizeof(walk->record.owners));
    if (!(layout->flags & LAYOUT_BARE_NAMES) ||
        field32(walk->record.object, layout->code_argument_count) == 0)
        return 0;

    uint64_t locals = walk->code.frame + layout->frame_locals;
    uint64_t cells = locals + 8 * (uint64_t)field32(walk->record.object, layout->code_local_count);
    uint64_t first = read_pointer(locals);

    walk->code.incomplete = true;
    for (uint64_t i = 0; i < CODE_MAX_OWNERS; i++) {
        owners[i].object =
            first ? first : read_pointer(read_pointer(cells + 8 * i) + layout->cell_value);
        owners[i].type = read_pointer(owners[i].object + layout->object_type);
        if (first)
            break;
    }
    return 0;
}

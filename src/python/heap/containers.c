/* The built-in containers and buffers, and NumPy's arrays. Sizes follow their __sizeof__. */
#include "base/cycle.h"
#include "python/heap/walk.h"
#include "python/object/deque.h"

#define SET_ENTRY_BYTES 16
#define ORDERED_NODE_BYTES 32
#define DEQUE_BLOCK_BYTES ((DEQUE_BLOCK_ITEMS + 2) * UINT64_C(8))

/* No header declares array.array's struct or NumPy's. These are words after the PyObject. */
enum array_word {
    ARRAY_LENGTH,
    ARRAY_DATA,
    ARRAY_ALLOCATED,
    ARRAY_DESCRIPTOR, /* a type code, then the size of an item in 32 bits */
};

/* The same in NumPy 1 and 2, whose ABI fixes them. */
enum ndarray_word {
    NDARRAY_DATA,
    NDARRAY_DIMENSIONS,
    NDARRAY_SHAPE,
    NDARRAY_STRIDES,
    NDARRAY_BASE,
    NDARRAY_DTYPE,
    NDARRAY_FLAGS,
};
#define NDARRAY_OWNS_DATA 4
#define NDARRAY_MAX_DIMENSIONS 64
#define DTYPE_KIND_WORD 1

static uint64_t word_of(struct walk *walk, const struct heap_object *object, unsigned index)
{
    return walk_field(walk, object, walk->memory.objects->object_bytes + UINT64_C(8) * index);
}

/* Saturates, so that walk_add_block() refuses a torn size. */
static uint64_t times(uint64_t count, uint64_t bytes)
{
    uint64_t product;

    return __builtin_mul_overflow(count, bytes, &product) ? UINT64_MAX : product;
}

void heap_visit_list(struct walk *walk, struct heap_object *list)
{
    uint64_t items = walk_field(walk, list, walk->memory.inspection->list_items);
    uint64_t count = walk_field(walk, list, walk->memory.objects->object_size);
    uint64_t allocated = walk_field(walk, list, walk->layout->list_allocated);

    /* A list that is being sorted has lent its items out. */
    if (items && walk_follow_array(walk, list->path, list->type->item_step, items,
                                   count < allocated ? count : allocated, 1, REFERENCE_SURE))
        walk_add_block(walk, list, items, times(allocated, 8));
}

struct heap_entries heap_locate_entries(struct walk *walk, uint64_t keys, uint64_t values,
                                        struct heap_object *owner)
{
    const struct layout *layout = walk->memory.walk;
    uint8_t header[FIELD_REACH];

    if (!walk_read(walk, keys, header, layout->keys_indices))
        return (struct heap_entries){0};

    uint64_t offset = keys_entries_offset(layout, header);
    uint64_t room = keys_slot_count(layout, header) * 2 / 3;
    struct heap_entries entries = {
        .address = keys + offset,
        .count = field64(header, walk->memory.objects->keys_count),
        .words = (unsigned)keys_entry_words(layout, header),
        .values = values ? values + walk->memory.objects->values_items : 0,
    };

    if (entries.count > room) {
        walk->census->torn++;
        return (struct heap_entries){0};
    }
    /* The first word counts the dicts and the class that share the keys. */
    if (owner && field64(header, 0) == 1)
        walk_add_block(walk, owner, keys, offset + times(room, UINT64_C(8) * entries.words));
    if (owner && values && layout->flags & LAYOUT_KEYS_LOG2)
        room = entries.count + field64(header, walk->layout->keys_usable);
    if (owner && values)
        walk_add_block(walk, owner, values, times(room, 8));
    /* From 3.13 the array may be shorter than the keys have become. Its size is its first byte. */
    if (values && walk->memory.objects->values_valid) {
        uint8_t capacity = 0;

        resident_read(&walk->pages, values + walk->layout->values_capacity, &capacity, 1);
        entries.count = entries.count < capacity ? entries.count : capacity;
    }
    return entries;
}

void heap_visit_dict(struct walk *walk, struct heap_object *dict)
{
    struct heap_entries entries =
        heap_locate_entries(walk, walk_field(walk, dict, walk->memory.walk->dict_keys),
                            walk_field(walk, dict, walk->memory.objects->dict_values), dict);
    uint64_t words[WALK_BATCH_WORDS], entry_bytes = UINT64_C(8) * entries.words;
    const struct heap_type *type = dict->type;

    if (entries.values) {
        walk_follow_array(walk, dict->path, type->item_step, entries.values, entries.count, 1,
                          REFERENCE_SURE);
        return;
    }
    for (uint64_t done = 0, taken; done < entries.count; done += taken) {
        taken = entries.count - done;
        taken = taken < WALK_BATCH_WORDS / 3 ? taken : WALK_BATCH_WORDS / 3;
        if (!walk_spend(walk, (int64_t)taken / 2) ||
            !walk_read(walk, entries.address + done * entry_bytes, words, taken * entry_bytes))
            return;
        for (uint64_t i = 1; i <= taken; i++) {
            const uint64_t *end = words + i * entries.words;

            walk_follow(walk, dict->path, type->key_step, end[-2], REFERENCE_SURE);
            walk_follow(walk, dict->path, type->item_step, end[-1], REFERENCE_SURE);
        }
    }
}

/* An OrderedDict is a dict, with a node for each key and a pointer to a node for each slot. */
void heap_visit_ordered_dict(struct walk *walk, struct heap_object *dict)
{
    uint64_t count = walk_field(walk, dict, walk->layout->dict_used), before = dict->size.bytes;
    uint8_t header[FIELD_REACH];

    heap_visit_dict(walk, dict);
    if (count == 0 || count > dict->size.bytes - before ||
        resident_read(&walk->pages, walk_field(walk, dict, walk->memory.walk->dict_keys), header,
                      walk->memory.walk->keys_indices) < 0)
        return;
    walk_add_block(walk, dict, 0, times(keys_slot_count(walk->memory.walk, header), 8));
    dict->size.bytes += count * ORDERED_NODE_BYTES;
    dict->size.pooled_bytes += count * ORDERED_NODE_BYTES;
}

void heap_visit_set(struct walk *walk, struct heap_object *set)
{
    uint64_t table = walk_field(walk, set, walk->memory.inspection->set_table);
    uint64_t slots = walk_field(walk, set, walk->memory.inspection->set_mask) + 1;

    if ((slots & (slots - 1)) == 0 &&
        walk_follow_array(walk, set->path, set->type->item_step, table, slots, SET_ENTRY_BYTES / 8,
                          REFERENCE_SURE) &&
        table != set->address + walk->layout->set_small_table)
        walk_add_block(walk, set, table, times(slots, SET_ENTRY_BYTES));
}

void heap_visit_deque(struct walk *walk, struct heap_object *deque)
{
    uint64_t left = word_of(walk, deque, DEQUE_LENGTH);
    uint64_t block = word_of(walk, deque, DEQUE_FIRST_BLOCK);
    uint64_t index = word_of(walk, deque, DEQUE_FIRST_INDEX);
    struct cycle cycle = {0};

    while (index < DEQUE_BLOCK_ITEMS && block && !cycle_closes(&cycle, block) &&
           walk_spend(walk, DEQUE_BLOCK_ITEMS / 8)) {
        uint64_t count = left < DEQUE_BLOCK_ITEMS - index ? left : DEQUE_BLOCK_ITEMS - index;

        if (!walk_follow_array(walk, deque->path, deque->type->item_step, block + 8 * (1 + index),
                               count, 1, REFERENCE_SURE))
            return;
        walk_add_block(walk, deque, block, DEQUE_BLOCK_BYTES);
        left -= count;
        index = 0;
        if (left == 0 || !walk_read(walk, block + DEQUE_BLOCK_BYTES - 8, &block, 8))
            return;
    }
}

void heap_visit_bytearray(struct walk *walk, struct heap_object *array)
{
    walk_add_block(walk, array, walk_field(walk, array, walk->layout->bytearray_data),
                   walk_field(walk, array, walk->layout->bytearray_allocated));
}

void heap_visit_array(struct walk *walk, struct heap_object *array)
{
    uint64_t descriptor = word_of(walk, array, ARRAY_DESCRIPTOR);
    int32_t item_bytes = python_int(&walk->memory, descriptor, 4);

    /* From 3.15 the type code is a pointer to a string. */
    if (item_bytes < 1 || item_bytes > 16 || python_int(&walk->memory, descriptor, 0) > 0xffff)
        item_bytes = python_int(&walk->memory, descriptor, 8);
    walk_add_block(walk, array, word_of(walk, array, ARRAY_DATA),
                   times(word_of(walk, array, ARRAY_ALLOCATED), (uint64_t)item_bytes));
}

/*
 * An array that owns its data has no gaps, so the axis with the longest stride spans it all. That
 * spares reading the item's size, which NumPy 2 has moved.
 */
static uint64_t ndarray_data_bytes(struct walk *walk, const struct heap_object *array,
                                   uint32_t dimensions)
{
    uint64_t shape[NDARRAY_MAX_DIMENSIONS], strides[NDARRAY_MAX_DIMENSIONS], bytes = 0;

    if (dimensions == 0 ||
        !walk_read(walk, word_of(walk, array, NDARRAY_SHAPE), shape, (size_t)8 * dimensions) ||
        !walk_read(walk, word_of(walk, array, NDARRAY_STRIDES), strides, (size_t)8 * dimensions))
        return 0;
    for (uint32_t i = 0; i < dimensions; i++) {
        if (shape[i] == 0)
            return 0;
        /* The stride of an axis of length 1 is never used, and may be anything. */
        if (shape[i] > 1 && times(shape[i], strides[i]) > bytes)
            bytes = times(shape[i], strides[i]);
    }
    return bytes ?: strides[dimensions - 1];
}

void heap_visit_ndarray(struct walk *walk, struct heap_object *array)
{
    uint32_t dimensions = (uint32_t)word_of(walk, array, NDARRAY_DIMENSIONS);
    uint64_t data = word_of(walk, array, NDARRAY_DATA), dtype = word_of(walk, array, NDARRAY_DTYPE);
    uint64_t kind_offset = walk->memory.objects->object_bytes + UINT64_C(8) * DTYPE_KIND_WORD;

    walk_follow(walk, array->path, 0, word_of(walk, array, NDARRAY_BASE), REFERENCE_SURE);
    walk_follow(walk, array->path, 0, dtype, REFERENCE_SURE);
    if (dimensions > NDARRAY_MAX_DIMENSIONS)
        return;
    array->size.bytes += UINT64_C(16) * dimensions;
    if (!(word_of(walk, array, NDARRAY_FLAGS) & NDARRAY_OWNS_DATA))
        return;

    uint64_t bytes = ndarray_data_bytes(walk, array, dimensions);

    /* NumPy takes even small buffers from malloc(). */
    if (bytes <= MAX_POOLED_BYTES)
        array->size.bytes += bytes;
    else
        walk_add_block(walk, array, data, bytes);
    if (python_byte(&walk->memory, dtype, kind_offset) == 'O')
        walk_follow_array(walk, array->path, array->type->item_step, data, bytes / 8, 1,
                          REFERENCE_SURE);
}

/* Visits one object: its own size, the part of the built-in type, its fields and its attributes. */
#include <errno.h>

#include "base/array.h"
#include "hash.h"
#include "python/heap/walk.h"
#include "python/object/deque.h"

/* From this many items, a container is read afresh, and again if its table moves meanwhile. */
#define MIN_LARGE_ITEMS 256
#define MAX_READINGS 4
/* A smaller one may move too, and is looked at once more at the end. Each look can cost a read. */
#define MIN_REVISITED_ITEMS 8
#define MAX_SMALL_REVISITS 65536
#define STAMPED_WORDS 5

static uint64_t item_count(struct walk *walk, const struct heap_object *object)
{
    return walk_field(walk, object, walk->memory.objects->object_size);
}

/* Adds the object's own block, with room for this many items. */
static void add_self(struct walk *walk, struct heap_object *object, uint64_t items)
{
    const struct heap_type *type = object->type;

    walk_add_block(walk, object, object->address,
                   items > walk->max_bytes
                       ? UINT64_MAX
                       : type->header_bytes + type->basic_bytes + items * type->item_bytes);
}

static void visit_int(struct walk *walk, struct heap_object *number)
{
    const struct object_layout *objects = walk->memory.objects;
    bool negative;

    add_self(walk, number,
             integer_digits(objects, walk_field(walk, number, objects->long_size), &negative));
}

static void visit_str(struct walk *walk, struct heap_object *string)
{
    const struct layout *layout = walk->memory.walk;
    uint64_t length = walk_field(walk, string, layout->string_length);
    uint64_t state = walk_field(walk, string, layout->string_state) >> layout->string_kind_shift;
    uint64_t text_bytes =
        length > walk->max_bytes ? length : (length + 1) * (state & STRING_WIDTH_MASK);
    uint64_t utf8;

    if (state & STRING_COMPACT) {
        walk_add_block(
            walk, string, string->address,
            text_bytes + (state & STRING_ASCII ? layout->string_ascii_data : layout->string_data));
    } else {
        add_self(walk, string, 0);
        walk_add_block(walk, string, walk_field(walk, string, layout->string_data), text_bytes);
    }
    /* A copy in UTF-8, made when C code asks for one. Its pointer follows its length. */
    if (!(state & STRING_ASCII) &&
        (utf8 = walk_field(walk, string, walk->layout->string_utf8_length + 8)))
        walk_add_block(walk, string, utf8,
                       walk_field(walk, string, walk->layout->string_utf8_length) + 1);
}

static void visit_tuple(struct walk *walk, struct heap_object *tuple)
{
    uint64_t count = item_count(walk, tuple);
    bool is_whole = walk_follow_array(walk, tuple->path, tuple->type->item_step,
                                      tuple->address + walk->memory.objects->tuple_items, count, 1,
                                      REFERENCE_SURE);

    add_self(walk, tuple, is_whole ? count : 0);
}

/* The nodes of a Context's trie are such objects: a size, then references. */
static void visit_plain(struct walk *walk, struct heap_object *object)
{
    const struct heap_type *type = object->type;
    uint64_t count = type->item_bytes ? item_count(walk, object) : 0;

    /* Not every C type with items keeps their count in ob_size. */
    if (count > walk->max_bytes / (type->item_bytes ?: 1))
        count = 0;
    add_self(walk, object, count);
    if (type->is_collected && type->item_bytes == 8 && count <= WALK_BATCH_WORDS)
        walk_follow_array(walk, object->path, type->item_step, object->address + type->basic_bytes,
                          count, 1, REFERENCE_GUESSED);
}

static void visit_cell(struct walk *walk, struct heap_object *cell)
{
    walk_follow(walk, cell->path, 0, walk_field(walk, cell, walk->memory.walk->cell_value),
                REFERENCE_SURE);
}

/* Until 3.13 asyncio knows its tasks only by weak references. */
static void visit_weak(struct walk *walk, struct heap_object *weak)
{
    uint64_t callback = walk_field(walk, weak, walk->layout->weak_callback);

    walk_follow(walk, weak->path, 0, callback, REFERENCE_SURE);
    if (callback && !walk->suspects && walk->paths->items[weak->path].flags & PATH_HOLDS_NO_TASKS)
        heap_add_task(walk, walk_field(walk, weak, walk->memory.inspection->weak_referent));
}

static const struct visitor {
    void (*visit)(struct walk *walk, struct heap_object *object); /* or NULL */
    bool adds_self; /* `visit` sizes the object's own block, which may have items */
} visitors[] = {
    [KIND_PLAIN] = {visit_plain, true},
    [KIND_ATOM] = {visit_plain, true},
    [KIND_INT] = {visit_int, true},
    [KIND_STR] = {visit_str, true},
    [KIND_TUPLE] = {visit_tuple, true},
    [KIND_LIST] = {heap_visit_list, false},
    [KIND_DICT] = {heap_visit_dict, false},
    [KIND_ORDERED_DICT] = {heap_visit_ordered_dict, false},
    [KIND_SET] = {heap_visit_set, false},
    [KIND_DEQUE] = {heap_visit_deque, false},
    [KIND_BYTEARRAY] = {heap_visit_bytearray, false},
    [KIND_ARRAY] = {heap_visit_array, false},
    [KIND_NDARRAY] = {heap_visit_ndarray, false},
    [KIND_CELL] = {visit_cell, false},
    [KIND_WEAK] = {visit_weak, false},
    [KIND_LRU] = {NULL, false},
    [KIND_CODE] = {visit_plain, true},
    [KIND_FUNCTION] = {heap_visit_function, false},
    [KIND_GENERATOR] = {heap_visit_generator, true},
    [KIND_FRAME] = {heap_visit_frame_object, true},
    [KIND_MODULE] = {heap_visit_module, false},
    [KIND_CLASS] = {heap_visit_class, true},
    [KIND_FUTURE] = {NULL, false},
    [KIND_TASK] = {NULL, false},
};
_Static_assert(ARRAY_SIZE(visitors) == KIND_COUNT, "a visitor for each kind");

/* The offset of the pointer to a container's table; 0 for a smaller one, or any other object. */
static uint64_t table_offset_of(struct walk *walk, const struct heap_object *object,
                                uint64_t min_items)
{
    const struct inspection_layout *inspection = walk->memory.inspection;
    uint64_t size_offset = walk->memory.objects->object_size, table_offset;

    switch (object->type->kind) {
    case KIND_LIST:
        table_offset = inspection->list_items;
        break;
    case KIND_DEQUE:
        table_offset = walk->memory.objects->object_bytes + UINT64_C(8) * DEQUE_FIRST_BLOCK;
        break;
    case KIND_DICT:
    case KIND_ORDERED_DICT:
        size_offset = walk->layout->dict_used;
        table_offset = walk->memory.walk->dict_keys;
        break;
    case KIND_SET:
        size_offset = inspection->set_mask;
        table_offset = inspection->set_table;
        break;
    default:
        return 0;
    }
    return walk_field(walk, object, size_offset) >= min_items ? table_offset : 0;
}

static bool reload(struct walk *walk, struct heap_object *object)
{
    struct heap_object fresh;

    resident_forget(&walk->pages, object->address, object->type->basic_bytes);
    if (walk_load(walk, object->address, &fresh) < 0 || fresh.type != object->type)
        return false;
    memcpy(object->copy, fresh.copy, fresh.copied_bytes);
    return true;
}

/* A hash of a container's sizes and pointers, which most changes to it alter. */
static uint64_t stamp_of(struct walk *walk, const struct heap_object *object)
{
    uint64_t stamp = hash_of(0), start = walk->memory.objects->object_bytes;

    for (uint64_t i = 0; i < STAMPED_WORDS && start + 8 * i < object->type->basic_bytes; i++)
        stamp = hash_add(stamp, walk_field(walk, object, start + 8 * i));
    return stamp;
}

static void remember(struct walk *walk, const struct heap_object *object)
{
    if (array_reserve(walk->containers, walk->container_capacity, walk->container_count + 1) < 0)
        return walk_fail(walk, -ENOMEM);
    walk->containers[walk->container_count++] =
        (struct heap_container){object->address, stamp_of(walk, object), object->path};
}

/* A leak is a container that grows, and so the one most likely to move while it is read. */
static void visit_large(struct walk *walk, struct heap_object *object, uint64_t table_offset)
{
    uint64_t torn = walk->census->torn;
    struct heap_size size = object->size;

    reload(walk, object);
    remember(walk, object);
    for (int readings = 1;; readings++) {
        uint64_t table = walk_field(walk, object, table_offset);

        /* Our copies of its pages may be from before it moved there. */
        if (object->type->kind == KIND_LIST)
            resident_forget(&walk->pages, table,
                            8 * walk_field(walk, object, walk->layout->list_allocated));
        visitors[object->type->kind].visit(walk, object);
        if (readings == MAX_READINGS || !reload(walk, object) ||
            walk_field(walk, object, table_offset) == table)
            return;
        walk->census->torn = torn;
        object->size = size;
    }
}

void heap_visit(struct walk *walk, struct heap_object *object)
{
    const struct heap_type *type = object->type;
    const struct visitor *visitor = &visitors[type->kind];
    uint64_t table_offset = walk->suspects ? 0 : table_offset_of(walk, object, MIN_LARGE_ITEMS);

    if (!visitor->adds_self)
        add_self(walk, object, 0);
    if (table_offset) {
        visit_large(walk, object, table_offset);
    } else if (visitor->visit) {
        if (!walk->suspects && walk->container_count < MAX_SMALL_REVISITS &&
            table_offset_of(walk, object, MIN_REVISITED_ITEMS))
            remember(walk, object);
        visitor->visit(walk, object);
    }
    if (type->has_attributes)
        heap_visit_attributes(walk, object);
    for (size_t i = 0; i < type->field_count; i++) {
        const struct heap_field *field = &type->fields[i];

        walk_follow(walk, object->path, field->step, walk_field(walk, object, field->offset),
                    field->is_guessed ? REFERENCE_GUESSED : REFERENCE_SURE);
    }
}

/* The containers keep the sizes that they were charged. */
void heap_revisit_containers(struct walk *walk)
{
    for (size_t i = 0, count = walk->container_count; i < count && walk_spend(walk, 1); i++) {
        struct heap_container container = walk->containers[i];
        struct heap_object object;

        if (walk_load(walk, container.address, &object) < 0 ||
            !table_offset_of(walk, &object, MIN_REVISITED_ITEMS) ||
            stamp_of(walk, &object) == container.stamp)
            continue;
        object.path = container.path;
        visitors[object.type->kind].visit(walk, &object);
    }
}

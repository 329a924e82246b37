/*
 * Describes a type from its type object. A C type's references are known only to its tp_traverse,
 * which cannot be run from outside. So its declared members are followed by name, and each other
 * word of its struct is followed if it proves to point to an object.
 */
#include <errno.h>

#include "base/array.h"
#include "base/text.h"
#include "python/heap/walk.h"
#include "python/object/dict.h"

#define TYPE_COLLECTED (1 << 14)
#define MEMBER_OBJECT 6
#define MEMBER_OBJECT_EX 16

#define MAX_TYPES (1 << 20)
#define MAX_BASES 64
#define MAX_BASIC_BYTES (1 << 20)
#define MAX_FIELD_WORDS 1024
#define MAX_NAME_BYTES 256

/* By tp_name. Modules gained their prefixes in different versions. */
static const struct known_type {
    const char *name;
    enum heap_kind kind;
    bool has_fields; /* else the visit of its kind follows all that the built-in part holds */
} known_types[] = {
    {"float", KIND_ATOM, false},
    {"complex", KIND_ATOM, false},
    {"bytes", KIND_ATOM, false},
    {"decimal.Decimal", KIND_ATOM, false},
    {"int", KIND_INT, false},
    {"str", KIND_STR, false},
    {"tuple", KIND_TUPLE, false},
    {"list", KIND_LIST, false},
    {"dict", KIND_DICT, false},
    {"frozendict", KIND_DICT, false},
    {"collections.OrderedDict", KIND_ORDERED_DICT, false},
    {"set", KIND_SET, false},
    {"frozenset", KIND_SET, false},
    {"collections.deque", KIND_DEQUE, false},
    {"bytearray", KIND_BYTEARRAY, false},
    {"array.array", KIND_ARRAY, false},
    {"numpy.ndarray", KIND_NDARRAY, false},
    {"cell", KIND_CELL, false},
    {"weakref", KIND_WEAK, false},
    {"weakproxy", KIND_WEAK, false},
    {"weakcallableproxy", KIND_WEAK, false},
    {"weakref.ReferenceType", KIND_WEAK, false},
    {"weakref.ProxyType", KIND_WEAK, false},
    {"weakref.CallableProxyType", KIND_WEAK, false},
    {"functools._lru_cache_wrapper", KIND_LRU, true},
    {"functools._lru_list_elem", KIND_LRU, true},
    {"code", KIND_CODE, true},
    {"function", KIND_FUNCTION, true},
    {"generator", KIND_GENERATOR, false},
    {"coroutine", KIND_GENERATOR, false},
    {"async_generator", KIND_GENERATOR, false},
    {"frame", KIND_FRAME, false},
    {"module", KIND_MODULE, false},
    {"type", KIND_CLASS, false},
    {"_asyncio.Future", KIND_FUTURE, true},
    {"_asyncio.Task", KIND_TASK, true},
};

void heap_type_free(void *pointer)
{
    struct heap_type *type = pointer;

    free(type->fields);
    free(type->attributes);
    free(type);
}

static void read_c_name(struct walk *walk, uint64_t address, char name[MAX_NAME_BYTES])
{
    if (remote_string(&walk->memory.remote, address, name, MAX_NAME_BYTES) < 0)
        name[0] = '\0';
}

static uint64_t flags_of(struct walk *walk, uint64_t type)
{
    return python_word(&walk->memory, type, walk->memory.objects->type_flags);
}

/* The type of a type is a metaclass, and a few such steps lead to `type`, which is its own. */
static bool is_type(struct walk *walk, uint64_t address)
{
    for (int i = 0; i < 8 && address % 8 == 0; i++) {
        uint64_t meta = python_type_of(&walk->memory, address);

        if (!(flags_of(walk, meta) >> FAMILY_TYPE & 1))
            return false;
        if (meta == address)
            return meta == python_type_of(&walk->memory, walk->runtime->code_type);
        address = meta;
    }
    return false;
}

static void name_type(struct walk *walk, uint64_t address, struct heap_type *type)
{
    struct python_memory *memory = &walk->memory;
    auto_buffer struct buffer module = {0};
    auto_buffer struct buffer qualified = {0};
    char c_name[MAX_NAME_BYTES];
    const char *dot;

    read_c_name(walk, python_word(memory, address, memory->objects->type_name), c_name);
    dot = strrchr(c_name, '.');
    if (type->flags & TYPE_ON_HEAP) {
        uint64_t dict = python_word(memory, address, memory->objects->type_dict);

        python_read_text(memory, python_dict_get(memory, dict, "__module__"), &module);
        python_read_text(memory, python_word(memory, address, memory->objects->type_qualname),
                         &qualified);
    }
    if (module.size == 0)
        text_append_valid(&module, dot ? c_name : "builtins", dot ? (size_t)(dot - c_name) : 8);
    if (qualified.size == 0)
        buffer_puts(&qualified, dot ? dot + 1 : c_name[0] ? c_name : "?");

    const char *bare = buffer_string(&qualified), *in = buffer_string(&module);
    uint32_t flags = type->kind == KIND_FUTURE || type->kind == KIND_TASK ? STEP_OF_FUTURE : 0;

    type->module = heap_name(walk->paths, "%s", in);
    type->qualified_name = heap_name(walk->paths, "%s", bare);
    type->name = strcmp(in, "builtins") == 0 ? type->qualified_name
                                             : heap_name(walk->paths, "%s.%s", in, bare);
    type->item_step = heap_name(walk->paths, "%s[]", bare) | STEP_INTO_CONTAINER | flags;
    if (type->kind == KIND_DICT || type->kind == KIND_ORDERED_DICT)
        type->key_step = heap_name(walk->paths, "%s.keys()", bare) | STEP_INTO_CONTAINER;
}

/* A Python class, even one named "list", is a heap type with no dot in tp_name. */
static const struct known_type *recognise(struct walk *walk, uint64_t address)
{
    char name[PYTHON_TYPE_NAME_BYTES];

    python_type_name(&walk->memory, address, name);
    if (flags_of(walk, address) & TYPE_ON_HEAP && !strchr(name, '.'))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(known_types); i++) {
        if (strcmp(name, known_types[i].name) == 0)
            return &known_types[i];
    }
    return NULL;
}

static bool is_event_loop(struct walk *walk, uint64_t address)
{
    struct python_memory *memory = &walk->memory;
    uint64_t mro[MAX_BASES];
    size_t count = python_read_mro(memory, address, mro, MAX_BASES);
    char name[PYTHON_TYPE_NAME_BYTES];

    while (count-- > 0) {
        python_type_name(memory, mro[count], name);
        if (strcmp(name, "AbstractEventLoop") == 0)
            return true;
    }
    return false;
}

static struct heap_field *field_at(struct heap_type *type, uint64_t offset)
{
    size_t after = array_first_above(type->fields, type->field_count, .offset, offset);

    return after > 0 && type->fields[after - 1].offset == offset ? &type->fields[after - 1] : NULL;
}

static void name_members(struct walk *walk, uint64_t base, struct heap_type *type)
{
    struct python_memory *memory = &walk->memory;
    uint64_t member = python_word(memory, base, walk->layout->type_members), text;

    for (int i = 0; i < MAX_FIELD_WORDS && (text = python_word(memory, member, 0));
         i++, member += walk->layout->member_bytes) {
        int32_t kind = python_int(memory, member, walk->layout->member_kind);
        struct heap_field *field =
            field_at(type, python_word(memory, member, walk->layout->member_offset));
        char name[MAX_NAME_BYTES];

        if (!field || !field->is_guessed || (kind != MEMBER_OBJECT && kind != MEMBER_OBJECT_EX))
            continue;
        read_c_name(walk, text, name);
        field->is_guessed = false;
        field->step = heap_name(walk->paths, "%s.%s",
                                heap_name_text(walk->paths, type->qualified_name), name) |
                      (type->item_step & STEP_OF_FUTURE);
    }
}

/* Lists the words from `start` on as guesses. */
static void list_fields(struct walk *walk, uint64_t start, struct heap_type *type)
{
    uint32_t step = type->item_step;
    uint64_t end = type->basic_bytes;

    /* A struct that the collector does not traverse may have words that were never set. */
    if (!type->is_collected && type->kind != KIND_LRU)
        step |= STEP_UNSURE;
    if (type->kind == KIND_CODE || type->kind == KIND_FUNCTION)
        step = 0;
    /* Before 3.11 code keeps a spare frame there, which a call may since have taken. */
    if (type->kind == KIND_CODE && !(walk->memory.walk->flags & LAYOUT_DATA_STACK) &&
        type->weak_list_offset - 8 < end)
        end = type->weak_list_offset - 8;
    for (uint64_t offset = (start + 7) & ~UINT64_C(7);
         offset + 8 <= end && type->field_count < MAX_FIELD_WORDS; offset += 8) {
        if (offset == type->weak_list_offset || (int64_t)offset == type->dict_offset)
            continue;
        if (array_reserve(type->fields, type->field_capacity, type->field_count + 1) < 0) {
            walk_fail(walk, -ENOMEM);
            return;
        }
        type->fields[type->field_count++] = (struct heap_field){(uint32_t)offset, step, true};
    }
}

static void describe(struct walk *walk, uint64_t address, struct heap_type *type)
{
    struct python_memory *memory = &walk->memory;
    const struct object_layout *objects = memory->objects;
    uint64_t bases[MAX_BASES], start = objects->object_bytes;
    const struct known_type *known = NULL;
    size_t count = 0;

    for (uint64_t base = address; base && count < MAX_BASES;
         base = python_word(memory, base, walk->layout->type_base)) {
        if (!known && (known = recognise(walk, base)) && !known->has_fields) {
            start = python_word(memory, base, objects->type_basic_size);
            break;
        }
        bases[count++] = base;
    }
    type->kind = known ? known->kind : KIND_PLAIN;
    type->is_collected = type->flags & TYPE_COLLECTED;
    type->header_bytes = (type->is_collected ? walk->layout->gc_header_bytes : 0) +
                         (type->flags & walk->layout->pre_header_flags ? 16 : 0);
    type->dict_offset = (int64_t)python_word(memory, address, objects->type_dict_offset);
    type->weak_list_offset = python_word(memory, address, walk->layout->type_weak_list);
    type->has_attributes = type->kind != KIND_MODULE && type->kind != KIND_CLASS &&
                           (type->dict_offset || type->flags & TYPE_MANAGED_DICT);
    if (type->flags & TYPE_ON_HEAP && objects->type_cached_keys)
        type->shared_keys = python_word(memory, address, objects->type_cached_keys);
    type->is_loop = type->flags & TYPE_ON_HEAP && is_event_loop(walk, address);
    name_type(walk, address, type);

    /* lru_cache's wrapper and its links start with two pointers of a list, which own nothing. */
    if (type->kind == KIND_LRU)
        start += 16;
    /* In a subclass of a built-in with items, those lie where the further fields would. */
    if (start < type->basic_bytes &&
        (!type->item_bytes || type->kind == KIND_PLAIN || type->kind == KIND_CODE))
        list_fields(walk, start, type);
    for (size_t i = 0; i < count && type->kind != KIND_CODE; i++)
        name_members(walk, bases[i], type);
    if (type->kind == KIND_FUNCTION && field_at(type, walk->layout->function_defaults))
        field_at(type, walk->layout->function_defaults)->step =
            heap_name(walk->paths, "function.__defaults__");
}

struct heap_type *heap_type_find(struct walk *walk, uint64_t address)
{
    struct python_memory *memory = &walk->memory;
    struct heap_type *type = idmap_pointer(&walk->types, address);

    if (type || walk->types.count >= MAX_TYPES || !is_type(walk, address))
        return type;

    uint64_t flags = flags_of(walk, address);
    /* A type that was never made ready has not inherited a size. */
    uint64_t basic_bytes = python_word(memory, address, memory->objects->type_basic_size)
                               ?: memory->objects->object_bytes;
    uint64_t item_bytes = python_word(memory, address, walk->layout->type_item_size);

    if (basic_bytes < memory->objects->object_bytes || basic_bytes > MAX_BASIC_BYTES ||
        item_bytes > MAX_BASIC_BYTES)
        return NULL;
    type = idmap_get_or_new(&walk->types, address, sizeof(*type));
    if (!type) {
        walk_fail(walk, -ENOMEM);
        return NULL;
    }
    type->flags = flags;
    type->basic_bytes = (uint32_t)basic_bytes;
    type->item_bytes = (uint32_t)item_bytes;
    describe(walk, address, type);
    walk_spend(walk, (int64_t)type->field_count);
    /* Instances keep their class alive, even if no variable names it. */
    if (!walk->suspects)
        walk_queue(walk, walk_root(walk, "[interpreter]", TIER_INTERPRETER, 0), address,
                   REFERENCE_GUESSED);
    return type;
}

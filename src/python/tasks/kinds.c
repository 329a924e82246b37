/* Many of these types are private to CPython or to a library, so only their names tell them. */
#include "python/tasks/kinds.h"

#include <string.h>

#include "python/object/deque.h"

#define MAX_BASES 32
#define KIND_BITS 8

/* A class written in Python has no dot in its name, so only it can pose as a built-in type. */
static const struct {
    const char *name;
    enum object_kind kind;
    bool is_class;
} known[] = {
    {"NoneType", KIND_NONE, false},
    {"float", KIND_FLOAT, false},
    {"set", KIND_SET, false},
    {"collections.deque", KIND_DEQUE, false},
    {"coroutine", KIND_COROUTINE, false},
    {"generator", KIND_COROUTINE, false},
    {"async_generator", KIND_COROUTINE, false},
    {"async_generator_asend", KIND_WRAPPER, false},
    {"async_generator_athrow", KIND_WRAPPER, false},
    {"coroutine_wrapper", KIND_WRAPPER, false},
    {"anext_awaitable", KIND_WRAPPER, false},
    {"function", KIND_FUNCTION, false},
    {"method", KIND_METHOD, false},
    {"builtin_function_or_method", KIND_METHOD, false},
    {"TaskWakeupMethWrapper", KIND_WAKE_UP, false},
    {"functools.partial", KIND_PARTIAL, false},
    {"_asyncio.Future", KIND_FUTURE, false},
    {"_asyncio.Task", KIND_TASK, false},
    {"Future", KIND_PYTHON_FUTURE, true},
    {"Task", KIND_PYTHON_TASK, true},
    {"TimerHandle", KIND_TIMER, true},
    {"uvloop.loop.TimerHandle", KIND_TIMER, false},
    {"greenlet.greenlet", KIND_GREENLET, false},
    {"Hub", KIND_HUB, true},
    {"_socket.socket", KIND_SOCKET, false},
    {"uvloop.loop.UVStream", KIND_UV_STREAM, false},
};

static enum object_kind kind_by_name(struct python_memory *memory, uint64_t type)
{
    bool is_on_heap = python_word(memory, type, memory->objects->type_flags) & TYPE_ON_HEAP;
    char name[PYTHON_TYPE_NAME_BYTES];

    python_type_name(memory, type, name);
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (strcmp(name, known[i].name) == 0 &&
            (strchr(name, '.') || known[i].is_class == is_on_heap))
            return known[i].kind;
    }
    return KIND_OTHER;
}

/* Whether a class of kind `own` changes the kind that its bases have given it. */
static bool refines(enum object_kind own, enum object_kind base)
{
    switch (own) {
    case KIND_TASK:
        return base == KIND_FUTURE;
    case KIND_PYTHON_TASK:
        return base == KIND_PYTHON_FUTURE;
    case KIND_HUB:
        return base == KIND_GREENLET;
    default:
        return base == KIND_OTHER;
    }
}

/* Returns the kind, and in the bits above it what python_base_bytes() does. */
static uint64_t judge(struct python_memory *memory, uint64_t type)
{
    uint64_t bases[MAX_BASES], bytes = 0;
    size_t count = python_read_mro(memory, type, bases, MAX_BASES);
    enum object_kind kind = KIND_OTHER;

    /* Before 3.10 some built-in types are never made ready, and so have no list of bases. */
    if (count == 0)
        bases[count++] = type;
    while (count-- > 0) {
        enum object_kind own = kind_by_name(memory, bases[count]);

        if (own == KIND_OTHER || !refines(own, kind))
            continue;
        if (kind == KIND_OTHER)
            bytes = python_word(memory, bases[count], memory->objects->type_basic_size);
        kind = own;
    }
    return bytes << KIND_BITS | kind;
}

static uint64_t verdict_on(struct python_reader *reader, uint64_t object)
{
    uint64_t type = python_type_of(&reader->memory, object);
    struct idmap_entry *entry = idmap_find(&reader->kinds, type);

    if (entry || !type)
        return entry ? entry->number : KIND_OTHER;

    uint64_t verdict = judge(&reader->memory, type);

    /* A read that was refused proves nothing. */
    if (!python_reader_is_spent(reader) && (entry = idmap_insert(&reader->kinds, type)))
        entry->number = verdict;
    return verdict;
}

enum object_kind python_kind_of(struct python_reader *reader, uint64_t object)
{
    return (enum object_kind)(verdict_on(reader, object) % (1 << KIND_BITS));
}

uint64_t python_base_bytes(struct python_reader *reader, uint64_t object)
{
    return verdict_on(reader, object) >> KIND_BITS;
}

bool python_is_frame(struct python_reader *reader, uint64_t word)
{
    struct python_memory *memory = &reader->memory;

    if (!reader->frame_type && python_is_exactly(memory, word, "frame"))
        reader->frame_type = python_type_of(memory, word);
    return reader->frame_type && python_type_of(memory, word) == reader->frame_type;
}

struct set_scan set_scan_of(struct python_reader *reader, uint64_t set)
{
    struct python_memory *memory = &reader->memory;

    if (python_kind_of(reader, set) != KIND_SET)
        return (struct set_scan){.memory = memory};
    return (struct set_scan){memory, set, python_word(memory, set, memory->inspection->set_table),
                             python_word(memory, set, memory->inspection->set_mask) + 1, 0};
}

uint64_t set_scan_next(struct set_scan *scan)
{
    struct set_slot slot;

    while (scan->next < scan->slot_count && scan->slot_count <= SET_MAX_SLOTS &&
           remote_read(&scan->memory->remote, scan->table + sizeof(slot) * scan->next++, &slot,
                       sizeof(slot)) == 0) {
        if (set_slot_member(slot))
            return slot.key;
    }
    return 0;
}

bool set_scan_was_whole(struct set_scan *scan)
{
    remote_refresh(&scan->memory->remote);
    return scan->slot_count <= SET_MAX_SLOTS &&
           python_word(scan->memory, scan->set, scan->memory->inspection->set_table) == scan->table;
}

uint64_t python_deque_first(struct python_reader *reader, uint64_t deque)
{
    uint64_t index = python_field(reader, deque, DEQUE_FIRST_INDEX);

    if (python_kind_of(reader, deque) != KIND_DEQUE || !python_field(reader, deque, DEQUE_LENGTH) ||
        index >= DEQUE_BLOCK_ITEMS)
        return 0;
    return python_word(&reader->memory, python_field(reader, deque, DEQUE_FIRST_BLOCK),
                       8 * (1 + index));
}

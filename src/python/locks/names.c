/* Tries the kinds of name in turn, those that mean the same in every thread first. */
#include "python/locks/names.h"

#include "python/locks/waits.h"
#include "python/object/dict.h"

#define MAX_FRAMES_SEARCHED 8
#define MAX_GLOBALS_OPENED 1024

struct search {
    struct python_memory *memory;
    uint64_t target;
    struct buffer name;
};

static uint64_t key_of(struct dict_scan *scan, uint64_t value)
{
    while (dict_scan_next(scan)) {
        if (dict_scan_value(scan) == value)
            return scan->key;
    }
    return 0;
}

/* The name of the attribute of an object, or of its class, that has the target; or 0. */
static uint64_t attribute_of(struct search *search, uint64_t object)
{
    struct dict_scan scan;
    uint64_t key;

    dict_scan_attributes(&scan, search->memory, object);
    key = key_of(&scan, search->target);
    if (key)
        return key;
    dict_scan_attributes(&scan, search->memory, python_type_of(search->memory, object));
    return key_of(&scan, search->target);
}

static bool append_key(struct search *search, const char *before, uint64_t key)
{
    buffer_puts(&search->name, before);
    return python_read_text(search->memory, key, &search->name) == 0;
}

static void scan_globals(struct dict_scan *scan, struct python_memory *memory,
                         const struct python_frame *frame)
{
    dict_scan_start(scan, memory, python_word(memory, frame->address, memory->walk->frame_globals));
}

static bool as_global(struct search *search, const struct python_frame *frame)
{
    struct dict_scan scan;

    scan_globals(&scan, search->memory, frame);
    return append_key(search, "", key_of(&scan, search->target));
}

/* One thread's `self` is another's `other`, so the class stands for the variable. */
static bool as_attribute_of_local(struct search *search, const struct python_frame *frame)
{
    auto_with(python_locals_release) struct python_locals locals = {0};
    struct python_memory *memory = search->memory;

    python_locals_read(memory, frame->address, frame->code, 1, &locals);
    for (size_t i = 0; i < locals.count; i++) {
        uint64_t object = locals.items[i].address, key = attribute_of(search, object);

        if (!key)
            continue;
        if (python_is(memory, object, FAMILY_TYPE))
            append_key(search, "", python_word(memory, object, memory->objects->type_qualname));
        else
            python_append_type(memory, object, &search->name);
        return append_key(search, ".", key);
    }
    return false;
}

static bool as_attribute_of_global(struct search *search, const struct python_frame *frame)
{
    struct dict_scan scan;

    scan_globals(&scan, search->memory, frame);
    for (int i = 0; i < MAX_GLOBALS_OPENED && dict_scan_next(&scan); i++) {
        uint64_t key = attribute_of(search, dict_scan_value(&scan));

        if (key)
            return append_key(search, "", scan.key) && append_key(search, ".", key);
    }
    return false;
}

static bool as_local(struct search *search, const struct python_frame *frame)
{
    auto_with(python_locals_release) struct python_locals locals = {0};

    python_locals_read(search->memory, frame->address, frame->code, 1, &locals);
    for (size_t i = 0; i < locals.count; i++) {
        if (locals.items[i].address == search->target) {
            buffer_puts(&search->name, locals.items[i].name);
            return true;
        }
    }
    return false;
}

static bool search_thread(struct search *search, const struct python_thread *thread,
                          bool (*finds)(struct search *search, const struct python_frame *frame))
{
    for (size_t i = 0; thread && i < thread->stack.count && i < MAX_FRAMES_SEARCHED; i++) {
        const struct python_frame *frame = &thread->stack.frames[i];

        buffer_truncate(&search->name, 0);
        if (!python_frame_is_threading(frame) && finds(search, frame))
            return true;
    }
    return false;
}

char *python_lock_name(struct python_reader *reader, const struct python_thread *waiter,
                       const struct python_thread *holder)
{
    static bool (*const kinds[])(struct search *, const struct python_frame *) = {
        as_global, as_attribute_of_local, as_attribute_of_global, as_local};
    struct python_memory *memory = &reader->memory;
    const struct python_frame *leaf = waiter->stack.frames;
    struct search search = {memory, waiter->lock.address, {0}};
    bool found = false;

    if (waiter->lock.kind == PYTHON_LOCK_IMPORT)
        return NULL;
    if (waiter->lock.kind == PYTHON_LOCK_MODULE)
        return python_copy_text(memory, python_attribute(memory, search.target, "name"));
    /* The program knows the lock of a Condition by the Condition's name. */
    if (python_frame_condition_lock(memory, leaf) == search.target)
        search.target = python_frame_self(memory, leaf);
    for (size_t i = 0; !found && i < ARRAY_SIZE(kinds); i++)
        found =
            search_thread(&search, waiter, kinds[i]) || search_thread(&search, holder, kinds[i]);
    if (found && !search.name.failed)
        return search.name.data;
    buffer_release(&search.name);
    return NULL;
}

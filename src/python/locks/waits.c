/*
 * No header declares the lock objects of _threadmodule.c. After the object's header, each has a
 * PyMutex or a pointer to a semaphore, and an RLock has its owner in the next word.
 */
#include "python/locks/waits.h"

#include "python/locks/with_blocks.h"
#include "python/object/dict.h"

#define MAX_BASES 16
#define MAX_VALUE_SLOTS 256

bool python_frame_is_threading(const struct python_frame *frame)
{
    return python_frame_runs(frame, "threading", NULL);
}

bool python_frame_is_importer(const struct python_frame *frame)
{
    return frame->function &&
           strcmp(frame->function->code.path, "<frozen importlib._bootstrap>") == 0;
}

uint64_t python_frame_self(struct python_memory *memory, const struct python_frame *frame)
{
    return python_slot(memory, frame->address + memory->walk->frame_locals);
}

uint64_t python_frame_condition_lock(struct python_memory *memory, const struct python_frame *frame)
{
    return python_frame_is_threading(frame)
               ? python_attribute(memory, python_frame_self(memory, frame), "_lock")
               : 0;
}

static enum python_lock_kind kind_of(struct python_memory *memory, uint64_t object)
{
    uint64_t bases[MAX_BASES];
    size_t count = python_read_mro(memory, python_type_of(memory, object), bases, MAX_BASES);

    for (size_t i = 0; i < count; i++) {
        char name[PYTHON_TYPE_NAME_BYTES];

        python_type_name(memory, bases[i], name);
        if (strcmp(name, "_thread.lock") == 0)
            return PYTHON_LOCK_PLAIN;
        if (strcmp(name, "_thread.RLock") == 0)
            return PYTHON_LOCK_REENTRANT;
    }
    return PYTHON_LOCK_NONE;
}

/* A freed object has 0 or an allocator's pointer in place of its reference count. */
static bool is_alive(struct python_reader *reader, uint64_t object)
{
    uint64_t references =
        python_word(&reader->memory, object, reader->memory.walk->object_type - 8);

    return python_build_is_free_threaded(reader->runtime->build) ||
           (references > 0 && references <= UINT32_MAX);
}

/* Nothing leads from a semaphore to its lock, but the call has left that on the value stack. */
static uint64_t lock_of_semaphore(struct python_reader *reader, const struct python_frame *leaf,
                                  uint64_t semaphore)
{
    struct python_memory *memory = &reader->memory;
    uint64_t values = python_value_stack(reader, leaf);
    int32_t slots =
        python_int(memory, leaf->code, reader->runtime->build->offsets.locks.code_stack_size);

    for (int32_t i = 0; i < slots && i < MAX_VALUE_SLOTS; i++) {
        uint64_t value = python_slot(memory, values + 8 * (uint64_t)i);
        uint64_t object = python_builtin_self(reader, value) ?: value;

        if (python_word(memory, object, memory->objects->object_bytes) == semaphore &&
            kind_of(memory, object) && is_alive(reader, object))
            return object;
    }
    return 0;
}

/* In parking_lot.c's struct wait_entry, the address of the PyMutex comes before the semaphore. */
static uint64_t lock_of_parked(struct python_memory *memory, uint64_t semaphore)
{
    uint64_t object = remote_word(&memory->remote, semaphore - 8) - memory->objects->object_bytes;

    return kind_of(memory, object) ? object : 0;
}

static bool is_any_of(const struct python_frame *frame, const char *const *names)
{
    while (*names && strcmp(frame->function->bare_name, *names) != 0)
        names++;
    return *names != NULL;
}

/* Condition.wait() and Thread.join() sleep on a private lock, which is only a signal. */
static bool is_signal(struct python_memory *memory, const struct python_frame *leaf, uint64_t lock)
{
    static const char *const waits[] = {"wait", "_wait_for_tstate_lock", "_shutdown", NULL};

    return python_frame_is_threading(leaf) && is_any_of(leaf, waits) &&
           python_frame_condition_lock(memory, leaf) != lock;
}

/* The global import lock is no object. Its module's globals stand for it. */
static void find_import_lock(struct python_memory *memory, const struct python_frame *leaf,
                             uint64_t lock, struct python_lock_wait *wait)
{
    static const char *const takers[] = {"__enter__", "_get_module_lock", "cb", NULL};
    uint64_t self = python_frame_self(memory, leaf);

    if (lock && python_attribute(memory, self, "wakeup") == lock) {
        wait->kind = PYTHON_LOCK_MODULE;
        wait->address = self;
    } else if (!lock && !wait->has_timeout && is_any_of(leaf, takers)) {
        wait->kind = PYTHON_LOCK_IMPORT;
        wait->address = python_word(memory, leaf->address, memory->walk->frame_globals);
    }
}

void python_lock_awaited(struct python_reader *reader, const struct python_thread *thread,
                         struct python_lock_wait *out)
{
    struct python_memory *memory = &reader->memory;
    const struct python_frame *leaf = thread->stack.frames;
    uint64_t futex = thread->os ? os_thread_futex(thread->os) : 0, lock = 0;

    if (!futex || thread->awaits_gil || thread->stack.moving || thread->stack.count == 0 ||
        !leaf->function)
        return;
    if (reader->runtime->build->version_hex >= PYTHON_VERSION(3, 13))
        lock = lock_of_parked(memory, futex);
    if (!lock)
        lock = lock_of_semaphore(reader, leaf, futex);

    struct python_lock_wait wait = {.kind = kind_of(memory, lock),
                                    .address = lock,
                                    .has_timeout = os_thread_futex_has_timeout(thread->os)};

    if (python_frame_is_importer(leaf))
        find_import_lock(memory, leaf, lock, &wait);
    if (wait.kind && wait.address && !is_signal(memory, leaf, lock))
        *out = wait;
}

uint64_t python_lock_owner(struct python_memory *memory, const struct python_lock_wait *wait)
{
    uint64_t owner;

    if (wait->kind == PYTHON_LOCK_REENTRANT)
        return python_word(memory, wait->address, memory->objects->object_bytes + 8);
    if (wait->kind == PYTHON_LOCK_MODULE &&
        python_read_integer(memory, python_attribute(memory, wait->address, "owner"), &owner) == 0)
        return owner;
    return 0;
}

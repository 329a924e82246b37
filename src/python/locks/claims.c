/* Goes through the `with` blocks of a stack, and through the managers that wrap a lock. */
#include "python/locks/claims.h"

#include <errno.h>

#include "base/array.h"
#include "python/locks/waits.h"
#include "python/locks/with_blocks.h"
#include "python/object/dict.h"
#include "python/snapshot/coroutines.h"

#define MAX_MANAGERS 64 /* behind the `with` blocks of one frame */
#define MAX_NAMES 1024

struct search {
    struct python_reader *reader;
    const struct idmap *wanted;
    const struct python_stack *stack;
    uint64_t awaited;  /* the lock that the thread itself waits for, or 0 */
    uint64_t given_up; /* the lock that Condition.wait() has released for now, or 0 */
    struct lock_claims *out;
};

/* A queue of the blocks of one frame, and then of the generators that manage them. */
struct blocks {
    struct with_block items[MAX_MANAGERS + MAX_WITH_BLOCKS];
    size_t count;
};

static bool mentions_release(struct python_reader *reader, const struct python_frame *frame)
{
    struct python_memory *memory = &reader->memory;
    uint16_t field = reader->runtime->build->offsets.locks.code_names;
    uint64_t names[MAX_NAMES];
    size_t count =
        python_read_tuple(memory, python_word(memory, frame->code, field), names, MAX_NAMES);

    while (count > 0 && !python_text_equals(memory, names[count - 1], "release"))
        count--;
    return count > 0;
}

/*
 * A function that calls release() may have let go of the lock inside its block, unless it is just
 * acquiring another, which explains the call. A thread that waits for a lock which it claims has
 * either deadlocked with itself, or is taking the lock back, perhaps in a function further in.
 */
static bool may_be_released(const struct search *search, size_t index, uint64_t lock)
{
    if (lock != search->awaited)
        return !(index == 0 && search->awaited) &&
               mentions_release(search->reader, &search->stack->frames[index]);
    for (size_t i = 0; i <= index; i++) {
        if (mentions_release(search->reader, &search->stack->frames[i]))
            return true;
    }
    return false;
}

/* The import system takes its locks on behalf of an `import` line further out. */
static struct python_place place_of(const struct python_stack *stack, size_t index, int32_t line)
{
    for (size_t i = index; i < stack->count && stack->frames[i].function; i++) {
        const struct python_frame *frame = &stack->frames[i];

        if (!python_frame_is_importer(frame))
            return (struct python_place){frame->function, i == index ? line : frame->line};
    }
    return (struct python_place){stack->frames[index].function, line};
}

/* Queues the blocks that the suspended generator of a @contextmanager is in. */
static int add_generator(struct python_reader *reader, struct with_block outer,
                         struct blocks *blocks)
{
    uint64_t generator = python_attribute(&reader->memory, outer.manager, "gen"), frame;
    auto_with(python_stack_release) struct python_stack stack = {0};
    size_t first = blocks->count;

    if (first > MAX_MANAGERS ||
        python_awaitable_state(reader, generator, &frame) != COROUTINE_UNFINISHED)
        return 0;
    if (python_stack_add_chain(reader, frame, frame, &stack) < 0)
        return -ENOMEM;
    if (stack.count == 1 && !mentions_release(reader, stack.frames))
        blocks->count += python_with_blocks(reader, stack.frames, blocks->items + first);
    for (size_t i = first; i < blocks->count; i++)
        blocks->items[i].line = outer.line;
    return 0;
}

/* Sets `lock` to what may be a lock that the block holds, or to 0. */
static int look_behind(struct python_reader *reader, struct with_block block, struct blocks *blocks,
                       uint64_t *lock)
{
    struct python_memory *memory = &reader->memory;
    auto_free char *name = python_copy_text(
        memory, python_word(memory, block.exit_function, memory->objects->function_qualname));

    *lock = block.exit_function ? 0 : block.manager;
    if (!name)
        return 0;
    if (strcmp(name, "_GeneratorContextManager.__exit__") == 0)
        return add_generator(reader, block, blocks);
    if (strcmp(name, "Condition.__exit__") == 0 || strcmp(name, "_ModuleLockManager.__exit__") == 0)
        *lock = python_attribute(memory, block.manager, "_lock");
    else if (strcmp(name, "_ImportLockContext.__exit__") == 0)
        *lock = python_word(memory, block.exit_function, memory->inspection->function_globals);
    return 0;
}

static int search_frame(struct search *search, size_t index)
{
    const struct python_frame *frame = &search->stack->frames[index];
    struct lock_claims *out = search->out;
    struct blocks blocks;

    blocks.count = python_with_blocks(search->reader, frame, blocks.items);
    for (size_t i = 0; i < blocks.count; i++) {
        uint64_t lock;

        if (look_behind(search->reader, blocks.items[i], &blocks, &lock) < 0)
            return -ENOMEM;
        if (!lock || lock == search->given_up || !idmap_find(search->wanted, lock))
            continue;
        if (array_reserve(out->items, out->capacity, out->count + 1) < 0)
            return -ENOMEM;
        out->items[out->count++] = (struct lock_claim){
            lock, frame->address, place_of(search->stack, index, blocks.items[i].line),
            may_be_released(search, index, lock)};
    }
    return 0;
}

static int search_stack(struct search search)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < search.stack->count; i++) {
        const struct python_frame *frame = &search.stack->frames[i];

        if (python_frame_runs(frame, "threading", "wait"))
            search.given_up =
                python_frame_condition_lock(&search.reader->memory, frame) ?: search.given_up;
        result = search_frame(&search, i);
    }
    return result;
}

static bool has_claim(const struct lock_claims *claims, const struct lock_claim *claim)
{
    for (size_t i = 0; i < claims->count; i++) {
        const struct lock_claim *other = &claims->items[i];

        if (other->lock == claim->lock && other->frame == claim->frame &&
            other->taken.function == claim->taken.function &&
            other->taken.line == claim->taken.line)
            return true;
    }
    return false;
}

int python_lock_claims(struct python_reader *reader, const struct python_snapshot *snapshot,
                       size_t thread, const struct idmap *wanted, struct lock_claims *out)
{
    const struct python_thread *claimant = &snapshot->threads[thread];
    struct search search = {reader, wanted, &claimant->stack, claimant->lock.address, 0, out};
    auto_with(python_stack_release) struct python_stack now = {0};
    auto_with(lock_claims_release) struct lock_claims again = {0};
    int result = search_stack(search);
    size_t kept = 0;

    if (result < 0 || out->count == 0)
        return result;
    for (size_t i = 0; result == 0 && i < snapshot->state_count; i++) {
        if (snapshot->states[i].thread == thread)
            result = python_stack_add_thread(reader, snapshot->states[i].address, &now);
    }
    search.stack = &now;
    search.out = &again;
    if (result == 0)
        result = search_stack(search);
    for (size_t i = 0; i < out->count; i++) {
        if (has_claim(&again, &out->items[i]))
            out->items[kept++] = out->items[i];
    }
    out->count = kept;
    return result;
}

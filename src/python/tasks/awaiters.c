/*
 * Only from 3.14 does asyncio record who awaits a task. But on every version its helpers keep that
 * in their callbacks and frames, under the names in the tables here.
 */
#include "python/tasks/awaiters.h"

#include <string.h>

#include "python/snapshot/coroutines.h"
#include "python/snapshot/stack_labels.h"

#define MAX_CALLBACKS 8
#define MAX_NESTING 6 /* of gather() and shield() */
#define MAX_CELLS 16
#define MAX_EXAMINED 64
#define SEARCHED_STACK_SLOTS 8

#define BOUND_SELF 1 /* the same field in a method and in a built-in one */
#define PARTIAL_FUNCTION 0
#define PARTIAL_ARGUMENTS 1

/* A function that passes a result on, and the variable of its closure that leads to the taker. */
struct relay {
    const char *function;
    const char *variable;
};

static const struct relay upward_relays[] = {
    {"_done_callback", "outer"},       /* gather() */
    {"_inner_done_callback", "outer"}, /* shield() */
    {"_on_completion", "waiter"},      /* wait() */
    {"_on_completion", "done"},        /* as_completed() before 3.13: a queue */
    {"task_done", "self"},             /* anyio's TaskGroup */
    {NULL, NULL},
};

static const struct relay downward_relays[] = {
    {"_outer_done_callback", "inner"}, /* shield() */
    {NULL, NULL},
};

/* A function that waits for other tasks, and the way from its frame to them. */
static const struct waiting_site {
    const char *module, *function;
    size_t max_depth; /* how many frames it may have below it as it waits */
    const char *variable, *member;
    bool asks_callers; /* the variable is that of the nearest caller in its module that has one */
} waiting_sites[] = {
    {"asyncio.tasks", "_wait", .variable = "fs"},
    {"asyncio.tasks", "wait_for", .variable = "fut"},
    {"asyncio.tasks", "_cancel_and_wait", .variable = "fut"},
    {"asyncio.tasks", "_wait_for_one", 1, "self", .member = "_todo"},
    {"asyncio.taskgroups", "__aexit__", 0, "self", .member = "_tasks"},
    {"asyncio.taskgroups", "_aexit", 0, "self", .member = "_tasks"},
    {"anyio._backends._asyncio", "__aexit__", 0, "self", .member = "_tasks"},
    /* Starlette's HTTP middleware runs the application in a task, and waits for its messages. */
    {"starlette.middleware.base", "call_next", 4, "task_group", .member = "_tasks"},
    {"starlette.middleware.base", "body_stream", 4, "task_group", "_tasks", true},
};

static bool code_has_name(struct python_memory *memory, uint64_t code, const char *name)
{
    return python_text_equals(memory, python_word(memory, code, memory->inspection->code_bare_name),
                              name);
}

static uint64_t code_of(struct python_memory *memory, uint64_t function)
{
    return python_word(memory, function, memory->objects->function_code);
}

/* The value of a function's free variable, or 0. From 3.11 those are the last of all names. */
static uint64_t captured(struct python_memory *memory, uint64_t function, const char *name)
{
    const struct inspection_layout *layout = memory->inspection;
    uint64_t cells[MAX_CELLS];
    size_t count = python_read_tuple(
        memory, python_word(memory, function, memory->objects->function_closure), cells, MAX_CELLS);
    uint64_t names = python_word(memory, code_of(memory, function),
                                 layout->code_free_names ?: layout->code_local_names);
    uint64_t first = python_word(memory, names, memory->objects->object_size) - count;

    for (size_t i = 0; i < count; i++) {
        if (python_text_equals(
                memory, python_word(memory, names, memory->objects->tuple_items + 8 * (first + i)),
                name))
            return python_word(memory, cells[i], memory->walk->cell_value);
    }
    return 0;
}

static uint64_t follow_relay(struct python_memory *memory, uint64_t function,
                             const struct relay *relay)
{
    uint64_t taker = 0;

    for (; !taker && relay->function; relay++) {
        if (code_has_name(memory, code_of(memory, function), relay->function))
            taker = captured(memory, function, relay->variable);
    }
    return taker;
}

/* The object that a callback tells of a future's end: a task, a future, a group or a queue. */
static uint64_t taker_of(struct python_reader *reader, uint64_t callback)
{
    struct python_memory *memory = &reader->memory;

    switch (python_kind_of(reader, callback)) {
    case KIND_METHOD:
        return python_field(reader, callback, BOUND_SELF);
    case KIND_WAKE_UP:
        return python_field(reader, callback, 0);
    case KIND_FUNCTION:
        return follow_relay(memory, callback, upward_relays);
    case KIND_PARTIAL: /* wait_for() before 3.12 */
        if (!code_has_name(memory,
                           code_of(memory, python_field(reader, callback, PARTIAL_FUNCTION)),
                           "_release_waiter"))
            return 0;
        return python_word(memory, python_field(reader, callback, PARTIAL_ARGUMENTS),
                           memory->objects->tuple_items);
    default:
        return 0;
    }
}

/* Before 3.13 as_completed() is a generator, which the loop over it keeps on its value stack. */
static uint64_t left_to_complete(struct python_reader *reader, const struct python_frame *caller)
{
    struct python_memory *memory = &reader->memory;
    uint64_t end = python_value_stack_end(memory, caller->address);

    for (uint64_t i = 1; end && i <= SEARCHED_STACK_SLOTS; i++) {
        struct python_frame frame = {0};

        if (python_awaitable_state(reader, python_slot(memory, end - 8 * i), &frame.address) !=
            COROUTINE_UNFINISHED)
            continue;
        frame.code = python_word(memory, frame.address, memory->walk->frame_code);
        if (code_has_name(memory, frame.code, "as_completed"))
            return python_variable(reader, &frame, "todo");
    }
    return 0;
}

static uint64_t awaited_at(struct python_reader *reader, const struct waiting_site *site,
                           const struct python_frame *frame, const struct python_frame *root)
{
    uint64_t object = python_variable(reader, frame, site->variable);

    while (site->asks_callers && !object && frame < root) {
        if (python_frame_runs(++frame, site->module, NULL))
            object = python_variable(reader, frame, site->variable);
    }
    if (!object && frame < root)
        return left_to_complete(reader, frame + 1);
    return site->member ? python_member(reader, object, site->member) : object;
}

/* The future, or the set of them, that a task's innermost frames wait for; or 0. */
static uint64_t awaited_in_frames(struct python_reader *reader, const struct python_stack *stack)
{
    for (size_t i = 0; i < ARRAY_SIZE(waiting_sites); i++) {
        const struct waiting_site *site = &waiting_sites[i];

        for (size_t k = 0; k <= site->max_depth && k < stack->count; k++) {
            if (python_frame_runs(&stack->frames[k], site->module, site->function))
                return awaited_at(reader, site, &stack->frames[k],
                                  &stack->frames[stack->count - 1]);
        }
    }
    return 0;
}

static bool is_future(enum object_kind kind)
{
    return kind == KIND_FUTURE || kind == KIND_PYTHON_FUTURE;
}

static uint64_t owner_of_group(struct python_reader *reader, uint64_t group)
{
    return python_member(reader, group, "_parent_task")
               ?: python_member(reader, python_member(reader, group, "cancel_scope"), "_host_task");
}

static bool waits_for_group(struct python_reader *reader, uint64_t owner, uint64_t group)
{
    auto_with(python_stack_release) struct python_stack stack = {0};
    struct asyncio_task task;

    if (!asyncio_task_read(reader, owner, &task) || !task.waiter)
        return false;
    python_coroutine_stack(reader, task.coroutine, &stack);

    uint64_t awaited = awaited_in_frames(reader, &stack);

    return awaited && awaited == python_member(reader, group, "_tasks");
}

/* The future on which as_completed() waits, given its queue or from 3.13 its iterator; or 0. */
static uint64_t getter_of(struct python_reader *reader, uint64_t object)
{
    uint64_t queue = python_member(reader, object, "_done") ?: object;

    return python_deque_first(reader, python_member(reader, queue, "_getters"));
}

/* NOLINTNEXTLINE(misc-no-recursion): it is bounded by MAX_NESTING. */
static void find_links(struct python_reader *reader, uint64_t future, int nesting,
                       struct task_links *links)
{
    uint64_t callbacks[MAX_CALLBACKS];
    size_t count =
        nesting < MAX_NESTING ? asyncio_callbacks(reader, future, callbacks, MAX_CALLBACKS) : 0;

    for (size_t i = 0; i < count && !links->awaiter; i++) {
        uint64_t taker = taker_of(reader, callbacks[i]), owner;
        struct asyncio_task task;

        if (!taker)
            continue;
        if (asyncio_task_read(reader, taker, &task)) {
            links->awaiter = task.waiter == future ? taker : 0;
        } else if (is_future(python_kind_of(reader, taker))) {
            find_links(reader, taker, nesting + 1, links);
        } else if ((owner = owner_of_group(reader, taker))) {
            links->owner = owner;
            /* A task that something awaits by name belongs there rather than to its group. */
            if (i + 1 == count && waits_for_group(reader, owner, taker))
                links->awaiter = owner;
        } else {
            find_links(reader, getter_of(reader, taker), nesting + 1, links);
        }
    }
}

struct task_links asyncio_links_of(struct python_reader *reader, uint64_t task)
{
    struct task_links links = {0};

    find_links(reader, task, 0, &links);
    return links;
}

struct descent {
    struct python_reader *reader;
    uint64_t parent;
    struct task_children *out;
    size_t examined;
    size_t finished;
    bool has_unfinished;
};

static bool goes_on(struct descent *descent)
{
    if (descent->out->count == descent->out->wanted)
        return false;
    descent->out->has_more |= descent->examined == MAX_EXAMINED && descent->finished > 0;
    descent->has_unfinished |= descent->examined == MAX_EXAMINED;
    return descent->examined < MAX_EXAMINED;
}

static void examine_task(struct descent *descent, uint64_t address, const struct asyncio_task *task)
{
    uint64_t frame;

    if (python_awaitable_state(descent->reader, task->coroutine, &frame) == COROUTINE_FINISHED) {
        descent->finished++;
        return;
    }
    descent->has_unfinished = true;
    if (asyncio_links_of(descent->reader, address).awaiter == descent->parent)
        descent->out->tasks[descent->out->count++] = address;
}

/* The future that shield() has wrapped in this one, or 0. */
static uint64_t shielded_by(struct python_reader *reader, uint64_t future)
{
    uint64_t first;

    if (asyncio_callbacks(reader, future, &first, 1) == 0 ||
        python_kind_of(reader, first) != KIND_FUNCTION)
        return 0;
    return follow_relay(&reader->memory, first, downward_relays);
}

/* `object` is a task, another future, or a set of either. */
/* NOLINTNEXTLINE(misc-no-recursion): it is bounded by MAX_NESTING. */
static void descend(struct descent *descent, uint64_t object, int nesting)
{
    struct python_reader *reader = descent->reader;
    struct python_memory *memory = &reader->memory;
    struct set_scan scan = set_scan_of(reader, object);
    struct asyncio_task task;
    uint64_t inner;

    descent->examined++;
    if (asyncio_task_read(reader, object, &task)) {
        examine_task(descent, object, &task);
    } else if (nesting < MAX_NESTING && scan.slot_count > 0) {
        while (goes_on(descent) && (inner = set_scan_next(&scan)))
            descend(descent, inner, nesting + 1);
    } else if (nesting < MAX_NESTING && (inner = python_member(reader, object, "_children")) &&
               python_is(memory, inner, FAMILY_LIST)) {
        uint64_t items = python_word(memory, inner, memory->inspection->list_items);

        /* The last children of gather() are the likeliest to be unfinished. */
        for (uint64_t i = python_word(memory, inner, memory->objects->object_size);
             i > 0 && goes_on(descent); i--)
            descend(descent, python_word(memory, items, 8 * (i - 1)), nesting + 1);
    } else if (nesting < MAX_NESTING && (inner = shielded_by(reader, object))) {
        descend(descent, inner, nesting + 1);
    } else {
        descent->has_unfinished = true;
    }
}

void asyncio_children_of(struct python_reader *reader, uint64_t task, uint64_t waiter,
                         const struct python_stack *stack, struct task_children *out)
{
    struct descent descent = {reader, task, .out = out};

    out->count = 0;
    out->has_more = false;
    descend(&descent, awaited_in_frames(reader, stack) ?: waiter, 0);
    out->all_finished = descent.finished > 0 && !descent.has_unfinished;
}

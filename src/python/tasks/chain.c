/* Reads a task's own frames, judges its state, and adds the frames of the tasks that await it. */
#include "python/tasks/chain.h"

#include <string.h>

#include "base/clock.h"
#include "python/snapshot/coroutines.h"
#include "python/snapshot/stack_labels.h"
#include "python/tasks/greenlets.h"

#define MAX_AWAITERS 64
#define SORTED_FRAMES 2
#define MAX_OWNERS 4
#define SEARCHED_ARGUMENTS 4
/* Loops round their timers to milliseconds, and uvloop its clock too. */
#define TIMER_SLACK_NS (2 * NS_PER_MS)

void python_chain_release(struct await_chain *chain)
{
    python_stack_release(&chain->stack);
}

static bool read_float(struct python_reader *reader, uint64_t object, double *out)
{
    return python_kind_of(reader, object) == KIND_FLOAT &&
           remote_read(&reader->memory.remote, object + reader->memory.inspection->float_value, out,
                       sizeof(*out)) == 0;
}

/* A busy loop completes a sleep late. asyncio's and uvloop's timers both end with the due time. */
static bool has_overslept(struct python_reader *reader, const struct python_stack *stack,
                          uint64_t now_ns)
{
    if (!now_ns || stack->count == 0 || !python_frame_runs(stack->frames, "asyncio.tasks", "sleep"))
        return false;

    uint64_t timer = python_variable(reader, stack->frames, "h");
    double due_seconds;

    return python_kind_of(reader, timer) == KIND_TIMER &&
           read_float(reader,
                      python_word(&reader->memory, timer, python_base_bytes(reader, timer) - 8),
                      &due_seconds) &&
           due_seconds * NS_PER_SECOND + TIMER_SLACK_NS < (double)now_ns;
}

/* Whether the task reads a stream that its first coroutine got as an argument. */
static bool reads_own_stream(struct python_reader *reader, const struct python_stack *stack)
{
    struct python_memory *memory = &reader->memory;

    if (stack->count == 0 || !python_frame_runs(stack->frames, "asyncio.streams", "_wait_for_data"))
        return false;

    const struct python_frame *root = &stack->frames[stack->count - 1];
    uint64_t stream = python_variable(reader, stack->frames, "self");
    int32_t count = python_int(memory, root->code, memory->walk->code_argument_count);

    if (python_frame_runs(root, "asyncio.streams", NULL))
        return false;
    for (int32_t i = 0; i < count && i < SEARCHED_ARGUMENTS; i++) {
        if (python_argument(reader, root, (size_t)i) == stream)
            return true;
    }
    return false;
}

struct awaiters {
    uint64_t tasks[MAX_AWAITERS]; /* the task itself, and then each one's awaiter */
    size_t count;
    uint64_t owner;
    bool is_cut;
    bool is_cycle; /* the task awaits itself, by way of the others */
};

static void find_awaiters(struct python_reader *reader, uint64_t task, struct awaiters *out)
{
    out->count = 0;
    out->is_cut = out->is_cycle = false;
    while (task && !out->is_cut) {
        struct task_links links = asyncio_links_of(reader, task);

        out->tasks[out->count++] = task;
        out->owner = links.owner;
        task = links.awaiter;
        out->is_cycle = task == out->tasks[0];
        for (size_t i = 0; i < out->count; i++)
            task = task == out->tasks[i] ? 0 : task;
        out->is_cut = task && out->count == MAX_AWAITERS;
    }
}

static int add_awaiters(struct python_reader *reader, const struct awaiters *awaiters,
                        struct await_chain *chain)
{
    int result = 0;

    for (size_t i = 1; result == 0 && i < awaiters->count; i++) {
        struct asyncio_task task;

        if (chain->stack.count >= PYTHON_MAX_FRAMES) {
            chain->stack.truncated = true;
            break;
        }
        asyncio_task_read(reader, awaiters->tasks[i], &task);
        result = python_coroutine_stack(reader, task.coroutine, &chain->stack);
    }
    chain->stack.truncated |= awaiters->is_cut;
    chain->owner = awaiters->owner;
    return result;
}

/* The state of a task that is suspended, by its own frames. */
static enum chain_state judge_task(struct python_reader *reader, uint64_t address, uint64_t waiter,
                                   uint64_t now_ns, struct await_chain *chain)
{
    enum object_kind kind = python_kind_of(reader, waiter);
    uint64_t callback;

    chain->is_parked = asyncio_callbacks(reader, waiter, &callback, 1) > 0;
    /* Whether a future of an unknown kind is done cannot be told. */
    if (!chain->is_parked)
        return waiter && kind == KIND_OTHER ? CHAIN_WAITING : CHAIN_READY;
    if (has_overslept(reader, &chain->stack, now_ns))
        return CHAIN_READY;
    asyncio_children_of(reader, address, waiter, &chain->stack, &chain->children);
    if (chain->children.count > 0 || chain->children.has_more)
        return CHAIN_DELEGATED;
    return chain->children.all_finished ? CHAIN_READY : CHAIN_WAITING;
}

static int read_task(struct python_reader *reader, uint64_t address, uint64_t now_ns,
                     struct await_chain *chain)
{
    struct asyncio_task task;
    struct awaiters awaiters;
    uint64_t frame;

    if (!asyncio_task_read(reader, address, &task))
        return 0;

    enum coroutine_state state = python_awaitable_state(reader, task.coroutine, &frame);

    if (state == COROUTINE_FINISHED || (state == COROUTINE_FOREIGN && !task.waiter))
        return 0;
    chain->loop = task.loop;
    chain->context = task.context;
    chain->digest = hash_add(hash_of(task.coroutine), task.waiter);
    chain->state = CHAIN_RUNNING;
    if (!task.waiter && python_coroutine_is_running(reader, task.coroutine))
        return 0;

    int result = python_coroutine_stack(reader, task.coroutine, &chain->stack);

    chain->state = judge_task(reader, address, task.waiter, now_ns, chain);
    find_awaiters(reader, address, &awaiters);
    /* Tasks that await each other would all pass their time on. */
    if (chain->state == CHAIN_DELEGATED && awaiters.is_cycle)
        chain->state = CHAIN_WAITING;
    if (chain->state == CHAIN_WAITING && awaiters.count == 1 &&
        reads_own_stream(reader, &chain->stack))
        chain->state = CHAIN_IDLE;
    if (result < 0 || chain->state == CHAIN_DELEGATED)
        return result;
    return add_awaiters(reader, &awaiters, chain);
}

/* gevent.sleep(0) has a waiter in place of a timer. Other ready greenlets cannot be told. */
static bool only_yields(struct python_reader *reader, const struct python_stack *stack)
{
    return stack->count > 0 && python_frame_runs(stack->frames, "gevent.hub", "sleep") &&
           python_variable(reader, stack->frames, "waiter");
}

/* The count of references is the first field, and 0 in an object that has been freed. */
bool python_greenlet_is_gone(struct python_reader *reader, uint64_t greenlet)
{
    return python_kind_of(reader, greenlet) != KIND_GREENLET ||
           !python_word(&reader->memory, greenlet, 0);
}

static int read_greenlet(struct python_reader *reader, uint64_t address, struct await_chain *chain)
{
    struct suspended_greenlet greenlet;

    if (python_greenlet_is_gone(reader, address))
        return 0;
    chain->state = CHAIN_RUNNING;
    if (!python_greenlet_read(reader, address, &greenlet))
        return 0;

    int result = python_stack_add_chain(reader, greenlet.frame, 0, &chain->stack);

    chain->state = only_yields(reader, &chain->stack) ? CHAIN_READY : CHAIN_WAITING;
    chain->stack_pointer = greenlet.stack_pointer;
    chain->context = greenlet.context;
    return result;
}

int python_chain_read(struct python_reader *reader, uint64_t address,
                      const struct chain_request *request, struct await_chain *out)
{
    *out = (struct await_chain){.children.wanted = request->children};

    int result = python_kind_of(reader, address) == KIND_GREENLET
                     ? read_greenlet(reader, address, out)
                     : read_task(reader, address, request->now_ns, out);

    out->digest = hash_add(out->digest, out->state);
    for (size_t i = 0; i < out->stack.count; i++) {
        const struct python_frame *frame = &out->stack.frames[i];

        out->digest = hash_add(hash_add(out->digest, frame->address), frame->code);
        out->digest = hash_add(out->digest, (uint64_t)frame->offset);
    }
    return result;
}

/* A task in a group works for the endpoint of the group's owner, whatever that now awaits. */
static void inherit_endpoint(struct python_reader *reader, struct await_chain *chain)
{
    auto_with(python_chain_release) struct await_chain above = {.owner = chain->owner};
    auto_buffer struct buffer labels = {0};
    struct awaiters awaiters;

    for (int i = 0; i < MAX_OWNERS && above.owner; i++) {
        struct asyncio_task task;

        asyncio_task_read(reader, above.owner, &task);
        find_awaiters(reader, above.owner, &awaiters);
        python_coroutine_stack(reader, task.coroutine, &above.stack);
        add_awaiters(reader, &awaiters, &above);
    }
    stack_labeller_apply(reader->labeller, 0, &above.stack);
    if (!above.stack.labels)
        return;
    python_labels_for_each(key, chain->stack.labels)
        python_labels_add(&labels, key, python_label_value(key));
    python_labels_add(&labels, "endpoint",
                      python_labels_find(above.stack.labels, "endpoint") ?: "");
    if (!labels.failed) {
        free(chain->stack.labels);
        chain->stack.labels = take_ptr(labels.data);
    }
}

void python_chain_label(struct python_reader *reader, struct await_chain *chain)
{
    stack_labeller_apply(reader->labeller, chain->context, &chain->stack);
    if (chain->owner && !python_labels_find(chain->stack.labels, "endpoint"))
        inherit_endpoint(reader, chain);
}

static uint64_t sort_of_task(struct python_reader *reader, uint64_t coroutine)
{
    struct python_memory *memory = &reader->memory;
    uint64_t sort = 0, frame;

    for (int depth = 1; python_awaitable_state(reader, coroutine, &frame) == COROUTINE_UNFINISHED;
         depth++) {
        sort = hash_add(sort, python_slot(memory, frame + memory->walk->frame_code));
        if (depth == SORTED_FRAMES)
            break;
        sort = hash_add(sort, (uint32_t)python_int(memory, frame, memory->walk->frame_instruction));
        coroutine = python_frame_awaited(memory, frame);
    }
    return sort;
}

uint64_t python_chain_sort(struct python_reader *reader, uint64_t address)
{
    auto_with(python_stack_release) struct python_stack stack = {0};
    struct suspended_greenlet greenlet;
    struct asyncio_task task;

    if (asyncio_task_read(reader, address, &task))
        return sort_of_task(reader, task.coroutine);
    if (python_kind_of(reader, address) != KIND_GREENLET ||
        !python_greenlet_read(reader, address, &greenlet))
        return 0;
    python_stack_add_chain(reader, greenlet.frame, 0, &stack);
    return python_stack_hash(&stack);
}

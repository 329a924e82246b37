/* Searches the small strata, where a request's tasks are, and only once all the others. */
#include "capture/await/followed.h"

#include "python/snapshot/coroutines.h"
#include "python/tasks/sockets.h"

#define SMALL_STRATUM 512
#define FULL_SEARCH_AFTER 2 /* searches in vain; the request's task may not exist at first */
#define FULL_SEARCH_NS (100 * NS_PER_MS)
#define MAX_SEARCHES 100
#define SEARCHED_FRAMES 4 /* from a greenlet's first */

static struct followed_task *find(struct followed *followed, uint64_t address)
{
    for (size_t i = 0; address && i < followed->count; i++) {
        if (followed->tasks[i].address == address)
            return &followed->tasks[i];
    }
    return NULL;
}

static void add(struct followed *followed, struct followed_task task)
{
    /* The socket's task may have run before it was found. Another's frame may have been reused. */
    task.span.since_ns = task.has_socket ? followed->begun_ns : clock_now_ns();
    task.span.until_ns = task.has_socket ? 0 : task.span.since_ns;
    if (followed->count == MAX_FOLLOWED_TASKS)
        followed->overflowed = true;
    else
        followed->tasks[followed->count++] = task;
}

/* The frame of an unfinished task's first coroutine. Its address is 0 for any other object. */
static struct python_frame first_frame(struct python_reader *reader, uint64_t address)
{
    struct python_frame frame = {0};
    struct asyncio_task task;

    if (!asyncio_task_read(reader, address, &task) ||
        python_awaitable_state(reader, task.coroutine, &frame.address) != COROUTINE_UNFINISHED)
        return (struct python_frame){0};
    frame.code = python_slot(&reader->memory, frame.address + reader->memory.walk->frame_code);
    return frame;
}

static void add_task(struct followed *followed, struct python_reader *reader, uint64_t address,
                     bool needs_socket)
{
    struct python_frame frame = first_frame(reader, address);

    if (!frame.address || find(followed, address))
        return;

    bool has_socket = python_frame_serves(reader, &frame, followed->fd);

    if (has_socket || !needs_socket)
        add(followed, (struct followed_task){{.frame = frame.address}, address, has_socket});
}

/* `address` is 0 for the greenlet that runs. */
static void consider_greenlet(struct followed *followed, struct python_reader *reader,
                              uint64_t address, const struct python_stack *stack)
{
    for (size_t i = 1; !stack->truncated && i <= SEARCHED_FRAMES && i <= stack->count; i++) {
        uint64_t first = stack->frames[stack->count - 1].address;

        if (!python_frame_serves(reader, &stack->frames[stack->count - i], followed->fd))
            continue;
        if (followed->count > 0 && followed->tasks[0].span.frame == first)
            followed->tasks[0].address = address;
        else if (followed->count == 0)
            add(followed, (struct followed_task){{.frame = first}, address, true});
        followed->is_greenlet = true;
        return;
    }
}

static void consider(struct followed *followed, struct poller *poller, uint64_t address,
                     bool seeks_socket)
{
    struct python_reader *reader = &poller->reader;
    auto_with(python_stack_release) struct python_stack stack = {0};
    struct suspended_greenlet greenlet;

    if (python_kind_of(reader, address) != KIND_GREENLET) {
        if (seeks_socket || find(followed, asyncio_links_of(reader, address).owner))
            add_task(followed, reader, address, seeks_socket);
    } else if (seeks_socket && python_greenlet_read(reader, address, &greenlet) &&
               python_stack_add_chain(reader, greenlet.frame, 0, &stack) == 0) {
        consider_greenlet(followed, reader, address, &stack);
    }
}

static void search(struct followed *followed, struct poller *poller, bool seeks_socket,
                   bool in_full)
{
    const struct roster *roster = &poller->census.roster;
    uint64_t deadline_ns = clock_now_ns() + FULL_SEARCH_NS;

    for (size_t i = 0; i < ROSTER_STRATA; i++) {
        const struct stratum *stratum = &roster->strata[i];
        /* A stratum's last members are its newest. */
        size_t first = in_full || stratum->count <= SMALL_STRATUM ? 0
                       : i == 0                                   ? stratum->count - SMALL_STRATUM
                                                                  : stratum->count;

        for (size_t k = stratum->count; k-- > first && clock_now_ns() < deadline_ns;)
            consider(followed, poller, census_address(&poller->reader, stratum->members[k].key),
                     seeks_socket);
    }
}

/* A greenlet that runs has its frames in its thread, and may never be suspended. */
static void search_thread(struct followed *followed, struct poller *poller)
{
    const struct python_snapshot *threads = &poller->census.loops.threads;

    for (size_t i = 0; i < threads->state_count; i++) {
        const struct os_thread *os = threads->threads[threads->states[i].thread].os;
        auto_with(python_stack_release) struct python_stack stack = {0};

        if (os && (uint32_t)os->tid == followed->tid &&
            python_stack_add_thread(&poller->reader, threads->states[i].address, &stack) == 0 &&
            stack.count > 0 &&
            python_frame_runs(&stack.frames[stack.count - 1], "gevent.baseserver", NULL))
            consider_greenlet(followed, &poller->reader, 0, &stack);
    }
}

static void find_tasks(struct followed *followed, struct poller *poller)
{
    bool is_found = followed->count > 0;

    if (is_found && !followed->is_greenlet) {
        search(followed, poller, false, false);
    } else if (is_found) {
        if (!followed->tasks[0].address && !followed->tasks[0].span.until_ns)
            search(followed, poller, true, false);
    } else if (followed->searches < MAX_SEARCHES) {
        search(followed, poller, true, followed->searches++ == FULL_SEARCH_AFTER);
        if (followed->count == 0 && poller->census.loops.has_gevent)
            search_thread(followed, poller);
    }
}

static bool is_same(struct python_reader *reader, const struct followed_task *task,
                    const struct await_chain *chain)
{
    const struct python_stack *stack = &chain->stack;

    if (chain->state == CHAIN_OVER)
        return false;
    if (python_kind_of(reader, task->address) != KIND_GREENLET)
        return first_frame(reader, task->address).address == task->span.frame;
    return stack->count == 0 || stack->moving ||
           stack->frames[stack->count - 1].address == task->span.frame;
}

/* A child's address may pass to another request's task between two rounds, with all its parts. */
static bool has_strayed(struct followed *followed, struct python_reader *reader,
                        const struct followed_task *task)
{
    struct task_links links = asyncio_links_of(reader, task->address);
    uint64_t above = links.awaiter ?: links.owner;

    return !task->has_socket && above && !find(followed, above);
}

int followed_read(struct followed *followed, struct poller *poller, uint64_t ticks)
{
    struct python_reader *reader = &poller->reader;
    int result = 0;

    find_tasks(followed, poller);
    for (size_t i = 0; result == 0 && i < followed->count; i++) {
        auto_with(python_chain_release) struct await_chain chain = {0};
        struct followed_task *task = &followed->tasks[i];
        uint64_t now_ns = clock_now_ns();

        if (!task->address)
            continue;
        result = poller_read(poller, task->address, MAX_CHILDREN, &chain);
        if (!is_same(reader, task, &chain) || has_strayed(followed, reader, task)) {
            task->address = 0;
            task->span.until_ns = task->span.until_ns ?: now_ns;
            continue;
        }
        if (!task->has_socket)
            task->span.until_ns = now_ns;
        for (size_t k = 0; k < chain.children.count; k++)
            add_task(followed, reader, chain.children.tasks[k], false);
        if (result == 0)
            result = poller_keep(poller, &chain, ticks, followed->fd);
    }
    return result;
}

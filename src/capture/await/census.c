/* Turns the changes of each container into members of the roster. */
#include "capture/await/census.h"

#include <errno.h>

#include "python/tasks/chain.h"

/* The low bits of a key. */
#define KEY_WEAK 1 /* the address is that of a weak reference */
#define KEY_GREENLET 2
#define KEY_TAGS UINT64_C(7)

#define MAX_SET_SLOTS ((size_t)4 * ROSTER_MAX_TASKS)
#define MAX_TASK_LISTS 1024

/* A job rests for so many times its cost. */
#define SURVEY_REST_FACTOR 1000
#define URGENT_SURVEY_REST_FACTOR 100
#define SWEEP_REST_FACTOR 2000
#define MIN_SWEEP_REST_NS NS_PER_SECOND

#define MAX_SORTING_NS (30 * NS_PER_MS) /* at once */
#define SORTING_NS_A_TICK 10000
#define SORTING_NS_A_FIRST_TASK 10000 /* several times what one takes */
#define SORTING_BATCH 64
#define LEAST_NS_TO_SORT_ONE 1000

/* What the callbacks of a mirror need. */
struct update {
    struct census *census;
    struct python_reader *reader;
    uint64_t now_ns; /* 0 while the tasks that are found are of unknown age */
};

static void free_list(void *mirror)
{
    list_mirror_release(mirror, NULL);
    free(mirror);
}

void census_release(struct census *census)
{
    loops_release(&census->loops);
    roster_release(&census->roster);
    set_mirror_release(&census->set);
    idmap_release_with(&census->task_lists, free_list);
    for (size_t i = 0; i < ARRAY_SIZE(census->gc_lists); i++)
        list_mirror_release(&census->gc_lists[i], NULL);
}

uint64_t census_address(struct python_reader *reader, uint64_t key)
{
    uint64_t address = key & ~KEY_TAGS;

    return key & KEY_WEAK
               ? python_word(&reader->memory, address, reader->memory.inspection->weak_referent)
               : address;
}

static void add_reference(void *context, uint64_t reference, bool is_new)
{
    const struct update *update = context;

    (void)is_new;
    roster_add(&update->census->roster, reference | KEY_WEAK, update->now_ns);
}

static void remove_reference(void *context, uint64_t reference)
{
    roster_remove(&((const struct update *)context)->census->roster, reference | KEY_WEAK);
}

static uint64_t task_at(const struct update *update, uint64_t node)
{
    return node - update->census->registry.lists.task_node;
}

/* The allocator gives a new task all the addresses of the last, but not its number. */
static uint64_t tag_task(void *context, uint64_t node)
{
    const struct update *update = context;
    struct asyncio_task task;
    uint64_t number = 0;

    if (python_kind_of(update->reader, task_at(update, node)) != KIND_TASK ||
        !asyncio_task_read(update->reader, task_at(update, node), &task))
        return 0;
    python_read_integer(&update->reader->memory, task.name, &number);
    return hash_add(hash_of(task.coroutine), number) | 1;
}

static void add_task(void *context, uint64_t node, bool is_new)
{
    const struct update *update = context;

    roster_add(&update->census->roster, task_at(update, node), update->now_ns);
    if (is_new && update->now_ns)
        roster_renew(&update->census->roster, task_at(update, node), update->now_ns);
}

static void remove_task(void *context, uint64_t node)
{
    const struct update *update = context;

    roster_remove(&update->census->roster, task_at(update, node));
}

static int update_task_lists(struct update *update, bool in_full)
{
    const struct list_shape shape = {tag_task, in_full ? SIZE_MAX : 8, ROSTER_MAX_TASKS,
                                     ROSTER_MAX_TASKS};

    idmap_for_each(entry, &update->census->task_lists) {
        int result = list_mirror_update(entry->pointer, update->reader, &shape,
                                        (struct mirror_changes){add_task, remove_task, update});

        if (result == -ENOMEM)
            return result;
        update->census->roster.overflowed |= result == -E2BIG;
    }
    return 0;
}

/* A task is in the list of the thread that made it, which need not be the one that runs it. */
static void watch_list(struct update *update, uint64_t head, bool even_if_empty,
                       struct idmap *lists)
{
    struct idmap_entry *known = idmap_find(&update->census->task_lists, head), *entry;

    if ((!even_if_empty && python_word(&update->reader->memory, head, 0) == head) ||
        lists->count == MAX_TASK_LISTS || idmap_find(lists, head))
        return;

    struct list_mirror *mirror = known ? known->pointer : calloc(1, sizeof(*mirror));

    if (mirror && (entry = idmap_insert(lists, head))) {
        mirror->head = head;
        entry->pointer = mirror;
        idmap_remove(&update->census->task_lists, head);
    } else if (!known) {
        free(mirror);
    }
}

static void choose_task_lists(struct update *update)
{
    struct census *census = update->census;
    const struct asyncio_offsets *offsets = &census->registry.lists;
    const struct loops *loops = &census->loops;
    struct idmap lists = {0};

    for (size_t i = 0; i < loops->count; i++)
        watch_list(update, loops->items[i].state + offsets->thread_tasks, true, &lists);
    for (size_t i = 0; i < loops->threads.state_count; i++) {
        if (loops->threads.states[i].interpreter == loops->interpreter)
            watch_list(update, loops->threads.states[i].address + offsets->thread_tasks, false,
                       &lists);
    }
    watch_list(update, loops->interpreter + offsets->interpreter_tasks, false, &lists);
    idmap_for_each(entry, &census->task_lists)
        list_mirror_release(entry->pointer,
                            &(struct mirror_changes){add_task, remove_task, update});
    idmap_release_with(&census->task_lists, free);
    census->task_lists = lists;
}

/* A greenlet moves from list to list, so it leaves the roster only when it is found to be over. */
static int add_greenlet(void *context, uint64_t greenlet)
{
    const struct update *update = context;
    struct roster *roster = &update->census->roster;

    if (python_kind_of(update->reader, greenlet) == KIND_GREENLET &&
        !roster_has(roster, greenlet | KEY_GREENLET))
        roster_add(roster, greenlet | KEY_GREENLET, update->now_ns);
    return 0;
}

/* A node that looks the same may be a new greenlet in the place of one that was dropped. */
static uint64_t tag_object(void *context, uint64_t node)
{
    add_greenlet(context, node + GC_HEADER_BYTES);
    return python_type_of(&((struct update *)context)->reader->memory, node + GC_HEADER_BYTES);
}

void census_drop(struct census *census, uint64_t key)
{
    if (key & KEY_GREENLET)
        roster_remove(&census->roster, key);
}

static int update_gc_lists(struct update *update)
{
    /* Young objects often take the addresses of the last, with the same types in the same order. */
    static const struct list_shape young = {tag_object, 64, 4096, 2048};
    static const struct list_shape old = {tag_object, 16, 4096, 2048};

    for (size_t i = 0; i < ARRAY_SIZE(update->census->gc_lists); i++) {
        struct list_mirror *mirror = &update->census->gc_lists[i];
        uint64_t tail = python_word(&update->reader->memory, mirror->head, 8);

        /* Only a collection adds to an older list, and that changes its tail. */
        if (i > 0 && mirror->count > 0 && mirror->nodes[mirror->count - 1].address == tail)
            continue;
        if (list_mirror_update(mirror, update->reader, i == 0 ? &young : &old,
                               (struct mirror_changes){.context = update}) == -ENOMEM)
            return -ENOMEM;
    }
    return 0;
}

static uint64_t next_sweep_ns(uint64_t start_cpu_ns)
{
    uint64_t rest_ns = SWEEP_REST_FACTOR * (pace_cpu_ns() - start_cpu_ns);

    return clock_now_ns() + (rest_ns > MIN_SWEEP_REST_NS ? rest_ns : MIN_SWEEP_REST_NS);
}

static int sweep_greenlets(struct update *update)
{
    struct census *census = update->census;
    uint64_t heads[GC_LISTS], start_ns = pace_cpu_ns();
    uint64_t collector = python_collector(update->reader->runtime, census->loops.interpreter);

    if (!python_gc_heads(&update->reader->memory, collector, heads)) {
        census->gaps |= CENSUS_FREE_THREADED;
        census->next_greenlet_sweep_ns = UINT64_MAX;
        return 0;
    }

    int result = python_greenlets_scan(update->reader, heads,
                                       (struct greenlet_visitor){add_greenlet, update});

    for (size_t i = 0; i < ARRAY_SIZE(census->gc_lists); i++)
        census->gc_lists[i].head = heads[i];
    if (python_reader_is_spent(update->reader))
        census->gaps |= CENSUS_LARGE_HEAP;
    census->knows_greenlets = true;
    census->next_greenlet_sweep_ns = next_sweep_ns(start_ns);
    return result == -EAGAIN ? 0 : result;
}

static int survey(struct census *census, struct python_reader *reader, uint64_t rest_factor)
{
    if (clock_now_ns() < census->surveyed_ns + rest_factor * census->survey_cost_ns)
        return 0;

    struct update update = {census, reader, 0};
    uint64_t start_ns = pace_cpu_ns();
    int result = loops_survey(&census->loops, reader);

    if (census->loops.count > 0 && !census->registry.weak_set &&
        asyncio_registry_find(reader, census->loops.interpreter, &census->registry) == -ENOEXEC)
        census->gaps |= CENSUS_NO_OFFSETS;
    if (census->registry.lists.task_node)
        choose_task_lists(&update);

    /* One costly survey, such as the first, must not hide new loops for long. */
    uint64_t cost_ns = pace_cpu_ns() - start_ns, limit_ns = 2 * census->survey_cost_ns + 10000;

    census->survey_cost_ns = cost_ns < limit_ns ? cost_ns : limit_ns;
    census->surveyed_ns = clock_now_ns();
    return result;
}

int census_review(struct census *census, struct python_reader *reader)
{
    struct update update = {census, reader, 0};
    int result = survey(census, reader, census_is_dormant(census) ? 0 : SURVEY_REST_FACTOR);
    uint64_t now_ns = clock_now_ns();

    if (result == 0 && census->task_lists.count > 0 && now_ns >= census->next_task_sweep_ns) {
        uint64_t start_ns = pace_cpu_ns();

        update.now_ns = census->knows_tasks ? now_ns : 0;
        result = update_task_lists(&update, true);
        census->next_task_sweep_ns = next_sweep_ns(start_ns);
    }
    update.now_ns = census->knows_greenlets ? now_ns : 0;
    if (result == 0 && census->loops.has_gevent && now_ns >= census->next_greenlet_sweep_ns)
        result = sweep_greenlets(&update);
    return result;
}

int census_update(struct census *census, struct python_reader *reader)
{
    uint64_t now_ns = clock_now_ns();
    struct update update = {census, reader, now_ns};
    int result = 0;

    remote_refresh(&reader->memory.remote);
    if (census->knows_greenlets)
        result = update_gc_lists(&update);
    if (result == 0 && census->loops.count > 0 && census->registry.weak_set) {
        uint64_t start_ns = pace_cpu_ns();

        update.now_ns = census->knows_tasks ? now_ns : 0;
        result =
            set_mirror_update(&census->set, reader, census->registry.weak_set, MAX_SET_SLOTS,
                              (struct mirror_changes){add_reference, remove_reference, &update});
        census->roster.overflowed |= result == -E2BIG;
        census->copy_cost_ns = pace_cpu_ns() - start_ns;
        census->knows_tasks = true;
        if (result != -ENOMEM)
            result = update_task_lists(&update, false);
    }
    if (census->roster.overflowed)
        census->gaps |= CENSUS_TOO_MANY;
    return result;
}

struct sorting {
    struct census *census;
    struct python_reader *reader;
    uint64_t deadline_ns; /* of CPU time */
    size_t count;
};

static bool read_sort(void *context, uint64_t key, uint64_t *sort)
{
    struct sorting *sorting = context;
    uint64_t address = census_address(sorting->reader, key);

    *sort = python_chain_sort(sorting->reader, address);
    if (!*sort && python_greenlet_is_gone(sorting->reader, address))
        census_drop(sorting->census, key);
    if (++sorting->count % SORTING_BATCH != 0)
        return true;
    /* The pages behind are of no more use, and each read would search them. */
    remote_refresh(&sorting->reader->memory.remote);
    return pace_cpu_ns() < sorting->deadline_ns;
}

void census_sort(struct census *census, struct python_reader *reader, uint64_t ticks)
{
    uint64_t earned_ns = ticks * SORTING_NS_A_TICK, start_ns = pace_cpu_ns();
    uint64_t debt_ns =
        census->sorting_debt_ns > earned_ns ? census->sorting_debt_ns - earned_ns : 0;
    uint64_t spare_ns = debt_ns < MAX_SORTING_NS ? MAX_SORTING_NS - debt_ns : 0;

    roster_sort(&census->roster, clock_now_ns(), spare_ns / LEAST_NS_TO_SORT_ONE,
                (struct roster_sorter){read_sort,
                                       &(struct sorting){census, reader, start_ns + spare_ns, 0}});

    uint64_t cost_ns = pace_cpu_ns() - start_ns;
    uint64_t granted_ns = cost_ns < census->sorting_grant_ns ? cost_ns : census->sorting_grant_ns;

    census->sorting_grant_ns -= granted_ns;
    census->sorting_debt_ns = debt_ns + cost_ns - granted_ns;
}

void census_sort_first(struct census *census, struct python_reader *reader)
{
    census->sorting_grant_ns = roster_count(&census->roster) * SORTING_NS_A_FIRST_TASK;
    census_sort(census, reader, 0);
}

const struct python_thread *census_thread_of(struct census *census, struct python_reader *reader,
                                             uint64_t loop)
{
    if (!loops_find(&census->loops, loop))
        survey(census, reader, URGENT_SURVEY_REST_FACTOR);

    const struct running_loop *found = loops_find(&census->loops, loop);

    return found ? found->thread : NULL;
}

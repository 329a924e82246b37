/* The stages of a census, the bounds on its work, and the account of the resident size. */
#include "python/heap/census.h"

#include <errno.h>

#include "base/array.h"
#include "base/cycle.h"
#include "python/heap/walk.h"
#include "python/object/dict.h"

#define MAX_THREADS 16384
#define MIN_CACHE_BYTES (4 << 20)
#define MAX_CACHE_BYTES (32 << 20)

void heap_census_release(struct heap_census *census)
{
    free(census->rows);
    *census = (struct heap_census){0};
}

struct heap_row *heap_census_row(struct heap_census *census, struct idmap *indexes, uint32_t path,
                                 uint32_t type)
{
    struct idmap_entry *entry;

    if (array_reserve(census->rows, census->capacity, census->count + 1) < 0 ||
        !(entry = idmap_insert(indexes, (uint64_t)path << 32 | type)))
        return NULL;
    if (indexes->count > census->count) {
        census->rows[census->count] = (struct heap_row){.path = path, .type = type};
        entry->number = census->count++;
    }
    return &census->rows[entry->number];
}

const char *heap_census_obstacle(const struct python_build *build)
{
    if (python_build_is_free_threaded(build))
        return "`heap` cannot read a free-threaded build, whose allocator and collector differ. "
               "Reproduce the leak on a build with the GIL.";
    if (!build->offsets.heap.pool_bytes)
        return "`heap` reads Python 3.8 and later. Use a newer Python.";
    return NULL;
}

static void walk_free(struct walk *walk)
{
    if (!walk)
        return;
    resident_close(&walk->pages);
    address_set_release(&walk->visited);
    address_set_release(&walk->successors);
    idmap_release_with(&walk->types, heap_type_free);
    idmap_release(&walk->names);
    idmap_release_with(&walk->locals, free);
    idmap_release(&walk->rows);
    for (size_t i = 0; i < walk->queue_count; i++)
        free(walk->queues[i].addresses);
    free(walk->queues);
    free(walk->turns);
    free(walk->containers);
    free(walk);
}
DEFINE_CLEANUP(struct walk, walk_free)

/* A true heap has at most one reference in each word, so its size bounds any honest walk. */
static void set_bounds(struct walk *walk, uint64_t private_bytes)
{
    uint64_t words = private_bytes / 8 + (1 << 20);

    walk->work_left = (int64_t)(4 * words);
    walk->queue_room = (int64_t)words;
    walk->memory.remote.allowance_bytes = 256 * words;
    walk->visited.max_spans = walk->successors.max_spans = words / 1024;
    walk->max_bytes = private_bytes;
    for (size_t i = 0; i < walk->pages.region_count; i++) {
        uint64_t bytes = walk->pages.regions[i].end - walk->pages.regions[i].start;

        if (bytes > walk->max_bytes)
            walk->max_bytes = bytes;
    }
}

/* Modules are ranked as they are visited, so these visits keep the order of sys.modules. */
static void add_modules(struct walk *walk, uint64_t interpreter)
{
    struct python_memory *memory = &walk->memory;
    uint64_t modules = python_word(memory, interpreter, memory->objects->interpreter_modules);
    uint32_t root = walk_root(walk, "[interpreter]", TIER_INTERPRETER, 0);
    struct heap_object module;
    struct dict_scan scan;

    for (dict_scan_start(&scan, memory, modules); root && dict_scan_next(&scan);) {
        uint64_t address = dict_scan_value(&scan);

        if (!address_set_has(&walk->visited, address) && walk_load(walk, address, &module) == 0 &&
            module.type->kind == KIND_MODULE) {
            module.path = root;
            walk_visit(walk, &module);
        }
    }
    walk_queue(walk, root, modules, REFERENCE_SURE);
}

static void add_threads(struct walk *walk, uint64_t interpreter)
{
    struct python_memory *memory = &walk->memory;
    auto_free uint64_t *states = malloc(MAX_THREADS * sizeof(*states));
    uint64_t state = python_word(memory, interpreter, memory->walk->interpreter_threads);
    struct cycle cycle = {0};
    size_t count = 0;

    if (!states)
        return walk_fail(walk, -ENOMEM);
    for (; state && count < MAX_THREADS && !cycle_closes(&cycle, state); count++) {
        states[count] = state;
        state = python_word(memory, state, memory->walk->thread_next);
    }
    if (count > 0)
        heap_add_listed_tasks(walk, interpreter, states, count);
    /* The oldest thread is the last. */
    while (count > 0)
        heap_add_thread(walk, states[--count]);
}

static int64_t excess(int64_t whole, int64_t part)
{
    return whole > part ? whole - part : 0;
}

static void account(struct walk *walk, const struct resident_sizes *sizes, uint64_t used_bytes,
                    uint64_t free_bytes)
{
    int64_t *parts = walk->census->parts;

    parts[PART_ABSENT] = (int64_t)walk->charged.absent_bytes;
    parts[PART_OBJECTS] = excess((int64_t)walk->charged.bytes, parts[PART_ABSENT]);
    parts[PART_OVERHEAD] = excess((int64_t)used_bytes, (int64_t)walk->charged.pooled_bytes);
    parts[PART_FREE] = (int64_t)free_bytes;
    parts[PART_NATIVE] = excess((int64_t)sizes->anonymous_bytes,
                                parts[PART_OBJECTS] + parts[PART_OVERHEAD] + parts[PART_FREE]);
    parts[PART_MAPPED] = (int64_t)sizes->mapped_bytes;
    parts[PART_RESIDENT] = (int64_t)(sizes->anonymous_bytes + sizes->mapped_bytes);
    parts[PART_SWAPPED] = (int64_t)sizes->swapped_bytes;
}

static int run_stages(struct walk *walk, const struct resident_sizes *sizes)
{
    uint64_t interpreters[PYTHON_MAX_INTERPRETERS], used_bytes, free_bytes;
    auto_with(heap_unreached_release) struct heap_unreached unreached = {0};
    size_t count = python_list_interpreters(&walk->memory, walk->runtime, interpreters);

    if (count == 0)
        return walk->pages.has_ended ? -ESRCH : -EAGAIN;
    for (size_t i = count; i > 0; i--)
        add_modules(walk, interpreters[i - 1]);
    for (size_t i = count; i > 0; i--)
        add_threads(walk, interpreters[i - 1]);
    walk_drain(walk);

    /* What has died since its page was copied must not pass for garbage. */
    resident_forget_all(&walk->pages);
    for (size_t i = 0; i < count; i++)
        heap_add_collector(walk, interpreters[i]);
    heap_find_tracked(walk, &unreached);
    heap_scan_pools(walk, &unreached.untracked, &used_bytes, &free_bytes);

    /* New objects must not pass for held from C, so revisit containers and threads. */
    resident_forget_all(&walk->pages);
    heap_revisit_containers(walk);
    for (size_t i = count; i > 0; i--)
        add_threads(walk, interpreters[i - 1]);
    walk_drain(walk);
    heap_visit_unreached(walk, &unreached);
    account(walk, sizes, used_bytes, free_bytes);
    walk->census->is_cut |= walk->work_left <= 0 || walk->memory.remote.allowance_bytes < 4096;

    /* A process that has ended, or has run another program, shows no interpreter any more. */
    resident_forget_all(&walk->pages);
    if (!python_word(&walk->memory, walk->runtime->interpreters, 0) && !walk->census->is_cut)
        return -ESRCH;
    return walk->paths->out_of_memory ? -ENOMEM : walk->error;
}

int heap_census_take(const struct python_runtime *runtime, pid_t pid, struct heap_paths *paths,
                     struct heap_progress *progress, struct heap_census *out)
{
    auto_with(walk_freep) struct walk *walk = NULL;
    struct resident_sizes sizes;
    int result = resident_sizes_read(pid, &sizes);
    uint64_t cache_bytes;

    if (result < 0)
        return result;
    if (!(walk = calloc(1, sizeof(*walk))))
        return -ENOMEM;
    cache_bytes = MIN_CACHE_BYTES + sizes.anonymous_bytes / 4;
    result = resident_open(&walk->pages, pid,
                           cache_bytes < MAX_CACHE_BYTES ? cache_bytes : MAX_CACHE_BYTES);
    if (result < 0)
        return result;
    walk->pages.progress = &progress->reads;
    walk->memory = python_memory_of(runtime, pid, 0);
    walk->memory.remote.resident = &walk->pages;
    walk->runtime = runtime;
    walk->layout = &runtime->build->offsets.heap;
    walk->locks = &runtime->build->offsets.locks;
    walk->paths = paths;
    walk->census = out;
    walk->progress = progress;
    set_bounds(walk, sizes.anonymous_bytes);
    result = run_stages(walk, &sizes);
    if (result < 0)
        heap_census_release(out);
    return result;
}

int64_t heap_pooled_bytes(const struct python_runtime *runtime, pid_t pid)
{
    auto_with(walk_freep) struct walk *walk = calloc(1, sizeof(*walk));
    struct heap_census unused = {0};
    uint64_t used_bytes, free_bytes;
    int result = walk ? resident_open(&walk->pages, pid, MIN_CACHE_BYTES) : -ENOMEM;

    if (result < 0)
        return result;
    walk->layout = &runtime->build->offsets.heap;
    walk->census = &unused;
    walk->work_left = 1;
    heap_scan_pools(walk, NULL, &used_bytes, &free_bytes);
    return walk->pages.has_ended ? -ESRCH : (int64_t)used_bytes;
}

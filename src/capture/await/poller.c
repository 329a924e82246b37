/* The target runs on while it is read, so a reading counts only if the task cannot have moved. */
#include "capture/await/poller.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/array.h"
#include "python/snapshot/stack_labels.h"

#define REVIEW_ALLOWANCE_BYTES ((size_t)1 << 30) /* it may search the whole heap */
#define REVIEW_DEADLINE_NS (2 * NS_PER_SECOND)
#define ROUND_ALLOWANCE_BYTES ((size_t)128 << 20)
#define ROUND_DEADLINE_NS NS_PER_SECOND
#define MAX_READINGS 5
/* A type or code object may be freed and its address reused, so what is known of them expires. */
#define MEMORY_SPAN_NS (5 * NS_PER_SECOND)
#define MAX_FUNCTIONS 16384

struct poller *poller_new(const struct python_runtime *runtime, pid_t pid, const char *directory,
                          const struct label_choice *labels)
{
    struct poller *poller = calloc(1, sizeof(*poller));

    if (!poller)
        return NULL;
    poller->runtime = *runtime;
    poller->labels = *labels;
    poller->directory = directory ? strdup(directory) : NULL;
    poller->reader = (struct python_reader){
        .memory = python_memory_of(runtime, pid, 0),
        .runtime = &poller->runtime,
        .directory = poller->directory,
        .functions = &poller->functions,
        .trusts_codes = true,
    };
    poller->census.roster.random = hash_of(clock_now_ns());
    return poller;
}

static void drop_findings(struct poller *poller)
{
    while (poller->finding_count > 0)
        python_stack_release(&poller->findings[--poller->finding_count].stack);
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;
    drop_findings(poller);
    free(poller->findings);
    census_release(&poller->census);
    free(poller->reader.labeller);
    python_reader_release(&poller->reader);
    python_functions_release(&poller->functions);
    free(poller->directory);
    free(poller);
}

static bool shares_clock(pid_t pid)
{
    struct stat ours, theirs;
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/ns/time", pid);
    if (stat("/proc/self/ns/time", &ours) < 0)
        return errno == ENOENT; /* the kernel has no such namespaces */
    return stat(path, &theirs) == 0 && theirs.st_ino == ours.st_ino;
}

static int prepare_reader(struct poller *poller, uint64_t now_ns)
{
    struct python_reader *reader = &poller->reader;

    if (!reader->labeller)
        poller->shares_clock = shares_clock(reader->memory.remote.pid);
    if (!reader->labeller || now_ns >= poller->forget_ns) {
        poller->forget_ns = now_ns + MEMORY_SPAN_NS;
        python_reader_release(reader);
        free(reader->labeller);
        reader->labeller = stack_labeller_new(reader, &poller->labels);
    }
    return reader->labeller ? 0 : -ENOMEM;
}

static void allow(struct remote *remote, size_t bytes, uint64_t span_ns)
{
    remote->allowance_bytes = bytes;
    remote->deadline_ns = clock_now_ns() + span_ns;
}

/* The part of a round that only a process with a loop needs. */
static int read_tasks(struct poller *poller, uint64_t ticks, struct task_reading reading)
{
    struct python_reader *reader = &poller->reader;
    int result = prepare_reader(poller, clock_now_ns());

    if (result < 0)
        return result;
    allow(&reader->memory.remote, ROUND_ALLOWANCE_BYTES, ROUND_DEADLINE_NS);
    /* The first round would otherwise find all tasks in one stratum. */
    if (!poller->has_sorted && census_update(&poller->census, reader) == 0)
        census_sort_first(&poller->census, reader);
    poller->has_sorted = true;

    uint64_t start_ns = pace_cpu_ns();

    result = census_update(&poller->census, reader);
    poller->version = loops_version(&poller->census.loops, &reader->memory);
    remote_refresh(&reader->memory.remote);
    if (result == 0)
        result = reading.read(poller, ticks, reading.context);
    poller->cost_ns = pace_cpu_ns() - start_ns;
    if (result == 0 && python_reader_is_spent(reader))
        return -ETIMEDOUT;
    census_sort(&poller->census, reader, ticks);
    return result;
}

int poller_round(struct poller *poller, uint64_t ticks, struct task_reading reading)
{
    auto_free struct remote_cache *cache = remote_cache_new();
    struct remote *remote = &poller->reader.memory.remote;
    uint64_t start_ns = pace_cpu_ns();

    drop_findings(poller);
    idmap_clear(&poller->reader.codes);
    if (poller->functions.by_identity.count > MAX_FUNCTIONS)
        python_functions_release(&poller->functions);
    remote->cache = cache;
    allow(remote, REVIEW_ALLOWANCE_BYTES, REVIEW_DEADLINE_NS);

    int result = cache ? census_review(&poller->census, &poller->reader) : -ENOMEM;

    poller->cost_ns = pace_cpu_ns() - start_ns;
    if (result == 0 && !census_is_dormant(&poller->census))
        result = read_tasks(poller, ticks, reading);
    remote->cache = NULL;
    return remote->pid == 0 ? -ESRCH : result;
}

/* Whether no loop has run since the reader's pages were read. */
static bool is_unchanged(struct poller *poller)
{
    uint64_t before = poller->version;

    poller->version = loops_version(&poller->census.loops, &poller->reader.memory);
    return before != 0 && poller->version == before;
}

/* Whether the task cannot move without changing the version. */
static bool is_parked(const struct poller *poller, const struct await_chain *chain)
{
    const struct loops *loops = &poller->census.loops;

    if (chain->stack_pointer)
        return python_thread_at(&loops->threads, chain->stack_pointer) == 0;
    return chain->is_parked && loops_find(loops, chain->loop);
}

int poller_read(struct poller *poller, uint64_t address, size_t children, struct await_chain *out)
{
    struct python_reader *reader = &poller->reader;
    struct chain_request request = {poller->shares_clock ? clock_now_ns() : 0, children};
    int result = python_chain_read(reader, address, &request, out);

    for (int readings = 1; result == 0 && out->state > CHAIN_RUNNING; readings++) {
        auto_with(python_chain_release) struct await_chain again = {0};

        if (chain_state_counts(out->state))
            python_chain_label(reader, out);
        if (is_unchanged(poller) && is_parked(poller, out))
            break;
        remote_refresh(&reader->memory.remote);
        result = python_chain_read(reader, address, &request, &again);
        out->stack.moving |= again.digest != out->digest && readings == MAX_READINGS;
        if (again.digest == out->digest || out->stack.moving)
            break;
        python_chain_release(out);
        *out = again;
        again.stack = (struct python_stack){0};
    }
    return result;
}

/* The thread whose loop or hub runs the chain's task, or NULL. */
static const struct python_thread *thread_of(struct poller *poller, const struct await_chain *chain)
{
    const struct python_snapshot *threads = &poller->census.loops.threads;

    if (chain->loop)
        return census_thread_of(&poller->census, &poller->reader, chain->loop);
    return chain->stack_pointer && threads->thread_count > 0
               ? &threads->threads[python_thread_at(threads, chain->stack_pointer)]
               : NULL;
}

int poller_keep(struct poller *poller, struct await_chain *chain, uint64_t weight, int request_fd)
{
    const struct python_thread *thread =
        chain_state_counts(chain->state) && weight > 0 ? thread_of(poller, chain) : NULL;

    if (!thread)
        return 0;
    if (array_reserve(poller->findings, poller->finding_capacity, poller->finding_count + 1) < 0)
        return -ENOMEM;
    poller->findings[poller->finding_count++] =
        (struct finding){chain->stack,
                         chain->state,
                         weight,
                         thread->thread_id,
                         thread->os ? (uint32_t)thread->os->tid : 0,
                         request_fd};
    chain->stack = (struct python_stack){0};
    return 0;
}

static uint64_t shape_of(const struct await_chain *chain)
{
    const char *endpoint = python_labels_find(chain->stack.labels, "endpoint") ?: "";

    return XXH3_64bits_withSeed(endpoint, strlen(endpoint),
                                hash_add(python_stack_hash(&chain->stack), chain->state));
}

int poller_sample(struct poller *poller, uint64_t ticks, void *context)
{
    struct roster_pick picks[ROSTER_MAX_PICKS];
    size_t count = roster_pick(&poller->census.roster, ticks, picks);
    uint64_t now_ns = clock_now_ns();
    int result = 0;

    (void)context;
    for (size_t i = 0; result == 0 && i < count; i++) {
        auto_with(python_chain_release) struct await_chain chain = {0};

        result = poller_read(poller, census_address(&poller->reader, picks[i].key), 1, &chain);
        /* Past the deadline every read fails, and a task would seem to be over. */
        if (python_reader_is_spent(&poller->reader))
            break;
        if (chain.state == CHAIN_OVER)
            census_drop(&poller->census, picks[i].key);
        roster_note(&poller->census.roster, picks[i].key, chain.digest, shape_of(&chain), now_ns);
        if (result == 0)
            result = poller_keep(poller, &chain, picks[i].weight, -1);
    }
    return result;
}

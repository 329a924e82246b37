/* Takes each process from finding the function to being watched, and limits the overhead. */
#include "capture/trace/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "base/log.h"
#include "capture/process/tracker.h"
#include "capture/trace/arguments.h"
#include "capture/trace/watch.h"
#include "python/code/uncountable.h"
#include "sampler/watchpoints.h"

#define POLL_NS (20 * NS_PER_MS)
#define POLLS_IN_SPAN (CALLS_OVERHEAD_SECONDS * NS_PER_SECOND / POLL_NS)
#define OPENING_NS (10 * NS_PER_SECOND)
#define STOPPING_NS NS_PER_SECOND
#define LAST_CHECKS_NS (10 * NS_PER_SECOND)
#define CHECK_NS (2 * NS_PER_SECOND)
#define SEARCH_REST_FACTOR 20
#define MAX_SEARCH_REST_NS (30 * NS_PER_SECOND)
#define MAX_CANDIDATES_NAMED 12

enum stage {
    STAGE_SEARCH,
    STAGE_ARM,
    STAGE_ARM_AGAIN,
    STAGE_CHECK,
    STAGE_LAST_CHECK, /* once the watchpoints are gone */
};

struct watched {
    struct pool_job job;
    struct calls *calls;
    uint64_t id;
    enum stage stage;
    uint64_t due_ns, armed_ns;
    bool busy, searched, has_forked, said_unfinished;

    /* While a job runs, only the job may touch these. Only a search changes `watch.finds`. */
    struct watch watch;
    int result;
    bool is_unfinished; /* the search did not reach every module */
    bool holds;         /* the code that was found is still there */
    const char *obstacle;
    uint64_t cost_ns;
};

struct calls {
    struct calls_config config;
    struct capture *capture;
    struct tracker *tracker;
    struct loop *loop;
    struct pool *pool;
    int timer, program_fd;
    struct idmap processes; /* by id */
    struct arguments_printer printer;

    enum calls_state state;
    struct error failure;
    char *function;
    bool has_unfinished_search;
    bool opened, said_late, stopped;

    uint64_t trap_ns;
    uint64_t probe_hits, closed_hits;
    uint64_t costs_ns[POLLS_IN_SPAN]; /* a ring: the total cost as of each of the latest polls */
    uint64_t polls;
};

static void close_all(struct calls *calls)
{
    idmap_for_each(entry, &calls->processes) {
        struct watched *process = entry->pointer;

        if (!process->busy)
            calls->closed_hits += watch_close(&process->watch);
    }
}

static void give_up(struct calls *calls, enum calls_state state)
{
    if (state <= calls->state)
        return;
    if (calls->opened && state == CALLS_FAILED)
        log_error("%s Do not rely on this trace's counts.", calls->failure.text);
    else if (calls->opened)
        log_warning("%s", calls->failure.text);
    calls->state = state;
    close_all(calls);
}

static void run_stage(struct pool_job *job)
{
    struct watched *process = (struct watched *)job;
    struct watch *watch = &process->watch;
    uint64_t start_ns = pace_cpu_ns();

    process->result = 0;
    if (process->stage == STAGE_SEARCH)
        process->is_unfinished =
            python_find_function(&watch->runtime, watch->pid, process->calls->config.name,
                                 &watch->finds) == -E2BIG;
    process->holds = watch_check(watch, &process->obstacle);
    if (process->stage == STAGE_ARM || process->stage == STAGE_ARM_AGAIN)
        process->result = watch_arm(watch, process->calls->program_fd);
    process->cost_ns = pace_cpu_ns() - start_ns;
}

/* A property's getter and setter, or a function in two interpreters, count as one. */
static int choose(struct calls *calls, const struct python_finds *finds)
{
    auto_buffer struct buffer names = {0};
    size_t others = 0;

    calls->function = calls->function ?: strdup(finds->items[0].name);
    if (!calls->function)
        return error_no_memory(&calls->failure);
    for (size_t i = 0; i < finds->count; i++) {
        if (strcmp(finds->items[i].name, calls->function) != 0 && ++others < MAX_CANDIDATES_NAMED)
            buffer_printf(&names, ", %.60s", finds->items[i].name);
    }
    if (others > 0)
        return error_set(&calls->failure, -EINVAL, "'%.100s' is ambiguous. Give one of %.100s%s%s.",
                         calls->config.name, calls->function, buffer_string(&names),
                         others >= MAX_CANDIDATES_NAMED ? " and more" : "");
    if (finds->count > WATCHPOINT_SLOTS)
        return error_set(&calls->failure, -ENOSPC,
                         "%zu functions are called %.200s, and a CPU has only %d watchpoints. Use "
                         "`pyspybpf record` to sample.",
                         finds->count, calls->function, WATCHPOINT_SLOTS);
    return 0;
}

static int judge_stage(struct calls *calls, const struct watched *process)
{
    const struct watch *watch = &process->watch;

    if (process->stage == STAGE_SEARCH && watch->finds.count > 0 &&
        choose(calls, &watch->finds) < 0)
        return -EINVAL;
    if (process->obstacle)
        return error_set(&calls->failure, -ENOTSUP, "cannot count exactly in process %d: %s",
                         watch->pid, process->obstacle);
    if (process->result < 0)
        return error_set(&calls->failure, process->result, "cannot watch process %d (%s). %s",
                         watch->pid, strerror(-process->result),
                         process->result == -ENOSPC
                             ? "Its watchpoints are in use: end any debugger or other trace."
                             : limits_remedy(process->result, "Run `pyspybpf doctor`."));
    return 0;
}

static void advance(struct calls *calls, struct watched *process, uint64_t now_ns)
{
    uint64_t rest_ns = SEARCH_REST_FACTOR * process->cost_ns;

    process->searched = true;
    if (process->is_unfinished && !process->said_unfinished) {
        process->said_unfinished = calls->has_unfinished_search = true;
        log_warning("process %d has too much loaded to search all of it, so calls may be missed.",
                    process->watch.pid);
    }
    if (!process->holds || process->watch.finds.count == 0) {
        if (process->armed_ns && !process->has_forked)
            calls->closed_hits += watch_close(&process->watch);
        python_finds_release(&process->watch.finds);
        process->watch.may_have_inherited = false;
        process->stage = STAGE_SEARCH;
        process->due_ns = now_ns + (rest_ns < MAX_SEARCH_REST_NS ? rest_ns : MAX_SEARCH_REST_NS);
        return;
    }
    if (process->stage == STAGE_SEARCH && calls->opened && !calls->said_late) {
        calls->said_late = true;
        log_warning("process %d has just loaded %s. Its calls count from now, and any before are "
                    "missed.",
                    process->watch.pid, calls->function);
    }
    if (process->stage == STAGE_ARM) {
        process->armed_ns = now_ns;
        log_debug("process %d has its watchpoints", process->watch.pid);
    }
    process->stage += process->stage != STAGE_CHECK;
    process->due_ns = now_ns + (process->stage == STAGE_CHECK       ? CHECK_NS
                                : process->stage == STAGE_ARM_AGAIN ? WATCH_SECOND_ARMING_NS
                                                                    : 0);
}

static void start_stage(struct calls *calls, struct watched *process)
{
    process->busy = true;
    pool_submit(calls->pool, &process->job, process->stage != STAGE_CHECK);
}

static void finish_stage(struct pool_job *job, bool ran)
{
    struct watched *process = (struct watched *)job;
    struct calls *calls = process->calls;
    bool goes_on = calls->state == CALLS_COUNTING && !calls->stopped;
    bool matters = goes_on || (process->stage == STAGE_LAST_CHECK && calls->state != CALLS_FAILED);

    process->busy = false;
    if (!goes_on)
        calls->closed_hits += watch_close(&process->watch);
    if (!ran || !matters)
        return;
    if (judge_stage(calls, process) < 0) {
        give_up(calls, CALLS_FAILED);
    } else if (goes_on) {
        advance(calls, process, clock_now_ns());
        if (process->stage == STAGE_ARM)
            start_stage(calls, process);
    }
}

/* Returns NULL if the process is known already. */
static struct watched *add_process(struct calls *calls, const struct tracked *tracked)
{
    struct watched *process = idmap_get_or_new(&calls->processes, tracked->id, sizeof(*process));

    if (!process || process->id)
        return NULL;
    *process = (struct watched){
        .job = {.run = run_stage, .finish = finish_stage},
        .calls = calls,
        .id = tracked->id,
        .watch = {.pid = (pid_t)target_id_pid(tracked->id), .runtime = tracked->runtime},
    };
    return process;
}

static void on_fork(void *context, const struct record_header *fork, size_t bytes)
{
    struct calls *calls = context;
    struct watched *parent = idmap_pointer(&calls->processes, fork->id);
    const struct tracked *tracked = tracker_find(calls->tracker, fork->process);
    struct watched *child =
        parent && tracked && tracked->runtime.build ? add_process(calls, tracked) : NULL;

    (void)bytes;
    if (parent)
        parent->has_forked = true;
    if (!child || parent->stage == STAGE_SEARCH ||
        watch_inherit(&child->watch, &parent->watch.finds) < 0)
        return;
    child->stage = STAGE_ARM;
    if (parent->armed_ns && clock_now_ns() > parent->armed_ns + WATCH_SURE_INHERITANCE_NS) {
        child->armed_ns = parent->armed_ns;
        child->stage = STAGE_CHECK;
        child->due_ns = clock_now_ns() + CHECK_NS;
    }
}

/* Starts a due stage, or drops an ended process. Its watchpoints stay if forks inherited them. */
static bool step_process(struct idmap_entry *entry, void *context)
{
    struct calls *calls = context;
    struct watched *process = entry->pointer;
    const struct tracked *tracked = tracker_find(calls->tracker, process->id);

    if (process->busy)
        return false;
    if (tracked && !tracked->ended && process->due_ns <= clock_now_ns())
        start_stage(calls, process);
    if (tracked || (process->has_forked && process->watch.fd_count > 0))
        return false;
    calls->closed_hits += watch_close(&process->watch);
    watch_release(&process->watch);
    free(process);
    return true;
}

/* The counters of hits, without those that watchpoints_try() made. */
static struct bpf_counters read_counters(const struct calls *calls)
{
    struct sampler_stats stats;

    sampler_get_stats(calls->tracker->sampler, &stats);
    stats.counters.hits -= calls->probe_hits;
    return stats.counters;
}

static void refuse_monitored_hits(struct calls *calls)
{
    if (calls->state == CALLS_FAILED || read_counters(calls).monitored_hits == 0)
        return;
    error_set(&calls->failure, -ENOTSUP, "cannot count exactly in one of the processes: %s",
              python_monitored_reason);
    give_up(calls, CALLS_FAILED);
}

static void limit_overhead(struct calls *calls)
{
    uint64_t *oldest_ns = &calls->costs_ns[calls->polls++ % POLLS_IN_SPAN];
    struct bpf_counters counters = read_counters(calls);
    uint64_t cost_ns = counters.hits * calls->trap_ns + counters.hit_ns;
    double share =
        (double)(cost_ns - *oldest_ns) / (double)(CALLS_OVERHEAD_SECONDS * NS_PER_SECOND);

    *oldest_ns = cost_ns;
    if (share <= calls->config.max_overhead || calls->state != CALLS_COUNTING)
        return;
    error_set(&calls->failure, 0,
              "detached, since counting took more than %g%% of a core over %d s. The counts are "
              "exact until now. Raise --max-overhead, or use `pyspybpf record` to sample.",
              100 * calls->config.max_overhead, CALLS_OVERHEAD_SECONDS);
    give_up(calls, CALLS_TOO_COSTLY);
}

static void on_poll(void *context)
{
    struct calls *calls = context;

    sampler_poll(calls->tracker->sampler);
    idmap_for_each(entry, &calls->tracker->processes) {
        const struct tracked *tracked = entry->pointer;

        if (tracked->state == TARGET_PYTHON && !tracked->ended)
            add_process(calls, tracked);
    }
    idmap_remove_if(&calls->processes, step_process, calls);
    refuse_monitored_hits(calls);
    limit_overhead(calls);
    if (calls->state == CALLS_COUNTING)
        loop_timer_set(calls->loop, calls->timer, clock_now_ns() + POLL_NS);
}

static void on_arguments(void *context, const struct record_header *record, size_t bytes)
{
    struct calls *calls = context;
    const struct tracked *process = tracker_find(calls->tracker, record->process);
    const struct arguments_record *arguments = (const struct arguments_record *)record;

    if (process && process->runtime.build && calls->function)
        arguments_printer_add(&calls->printer, arguments, bytes, &process->runtime, calls->function,
                              capture_unix_ns(calls->capture, arguments->event.time_ns));
}

static bool is_opening(const struct calls *calls)
{
    idmap_for_each(entry, &calls->tracker->processes) {
        const struct tracked *tracked = entry->pointer;
        const struct watched *process = idmap_pointer(&calls->processes, entry->id);

        if (tracked->examining || (tracked->state == TARGET_PYTHON && !tracked->ended &&
                                   (!process || !process->searched || process->stage == STAGE_ARM)))
            return true;
    }
    return false;
}

static int watch_running(struct calls *calls, struct error *error)
{
    uint64_t deadline_ns = clock_now_ns() + OPENING_NS;

    on_poll(calls);
    while (calls->state == CALLS_COUNTING && is_opening(calls) && clock_now_ns() < deadline_ns)
        loop_step(calls->loop, deadline_ns);
    calls->opened = true;
    if (calls->state != CALLS_COUNTING)
        return error_set(error, -EINVAL, "%s", calls->failure.text);
    if (calls->function || calls->config.may_wait || calls->processes.count == 0)
        return 0;
    if (calls->has_unfinished_search || is_opening(calls))
        return error_set(error, -ETIMEDOUT,
                         "the search for '%.200s' did not finish, so it may exist. Choose fewer "
                         "processes, or sample with `pyspybpf record`.",
                         calls->config.name);
    return error_set(error, -ENOENT,
                     "no loaded module or class has a Python function '%.200s'. Check the name; "
                     "a nested one reads outer.<locals>.inner, and one in C cannot be counted.",
                     calls->config.name);
}

int calls_open(const struct calls_config *config, struct capture *capture, struct loop *loop,
               struct calls **out, struct error *error)
{
    auto_with(calls_freep) struct calls *calls = calloc(1, sizeof(*calls));

    if (!calls)
        return error_no_memory(error);
    calls->config = *config;
    calls->capture = capture;
    calls->tracker = capture_tracker(capture);
    calls->loop = loop;
    calls->program_fd = sampler_hit_program(calls->tracker->sampler);

    int result = calls->timer = loop_timer_add(loop, on_poll, calls);

    if (result < 0 || (result = pool_new(loop, &calls->pool)) < 0)
        return error_cannot_start(error, result);
    calls->printer.output = (struct arguments_output){calls->pool, config->print, config->context};
    result = watchpoints_try(calls->program_fd, TRIAL_CALLS, &calls->trap_ns, error);
    if (result < 0)
        return result;
    calls->probe_hits = read_counters(calls).hits;
    capture_subscribe(capture, RECORD_ARGUMENTS, (struct subscriber){on_arguments, calls});
    capture_subscribe(capture, RECORD_FORK, (struct subscriber){on_fork, calls});
    result = watch_running(calls, error);
    if (result == 0)
        *out = take_ptr(calls);
    return result;
}

enum calls_state calls_state(const struct calls *calls)
{
    return calls->state;
}

const char *calls_function(const struct calls *calls)
{
    return calls->function;
}

/* Starts the last checks that can start. Returns the PID of a process still unchecked, or 0. */
static pid_t step_last_checks(struct calls *calls)
{
    pid_t unchecked = 0;

    idmap_for_each(entry, &calls->processes) {
        struct watched *process = entry->pointer;
        const struct tracked *tracked = tracker_find(calls->tracker, process->id);

        if (process->stage == STAGE_SEARCH || !tracked || tracked->ended ||
            !python_may_be_uncountable(process->watch.runtime.build))
            continue;
        if (!process->busy && process->stage != STAGE_LAST_CHECK) {
            process->stage = STAGE_LAST_CHECK;
            start_stage(calls, process);
        }
        if (process->busy)
            unchecked = process->watch.pid;
    }
    return unchecked;
}

/* Finds what has spoilt the count since each process's previous check. */
static void run_last_checks(struct calls *calls)
{
    uint64_t deadline_ns = clock_now_ns() + LAST_CHECKS_NS;

    for (pid_t pid; calls->state != CALLS_FAILED && (pid = step_last_checks(calls));) {
        if (clock_now_ns() < deadline_ns) {
            loop_step(calls->loop, deadline_ns);
            continue;
        }
        error_set(&calls->failure, -ETIMEDOUT,
                  "cannot check the count, since reading process %d hangs. Try again.", pid);
        give_up(calls, CALLS_FAILED);
    }
    refuse_monitored_hits(calls);
}

void calls_stop(struct calls *calls)
{
    calls->stopped = true;
    loop_timer_set(calls->loop, calls->timer, 0);
    close_all(calls);
    sampler_poll(calls->tracker->sampler);
    run_last_checks(calls);

    uint64_t deadline_ns = clock_now_ns() + STOPPING_NS;

    while (pool_pending(calls->pool) > 0 && clock_now_ns() < deadline_ns)
        loop_step(calls->loop, deadline_ns);

    struct bpf_counters counters = read_counters(calls);

    /* A compiler may move the read before the store that makes the new frame the current one. */
    if (counters.stray_hits > counters.hits / 2)
        log_warning("most hits of the watchpoints came from other code. Unless something inspects "
                    "the function, this build of Python hides calls, and the count is too low.");
    if (calls->closed_hits > counters.hits)
        log_warning("the kernel did not pass on %" PRIu64
                    " hits of the watchpoints, so the count may be that much too low.",
                    calls->closed_hits - counters.hits);
}

void calls_free(struct calls *calls)
{
    if (!calls)
        return;
    capture_subscribe(calls->capture, RECORD_ARGUMENTS, (struct subscriber){0});
    capture_subscribe(calls->capture, RECORD_FORK, (struct subscriber){0});
    loop_timer_remove(calls->loop, calls->timer);
    calls->stopped = calls->printer.stopped = true;
    /* A stuck job can still reach all of this, so nothing may be freed. */
    if (!pool_free(calls->pool)) {
        close_all(calls);
        return;
    }
    idmap_for_each(entry, &calls->processes) {
        watch_release(&((struct watched *)entry->pointer)->watch);
        free(entry->pointer);
    }
    idmap_release(&calls->processes);
    free(calls->function);
    free(calls);
}

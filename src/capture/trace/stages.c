/* Takes each process from finding the function to being watched, in jobs off the loop's thread. */
#include "capture/trace/stages.h"

#include <errno.h>
#include <string.h>

#include "base/limits.h"
#include "base/log.h"
#include "capture/trace/watch.h"
#include "python/code/uncountable.h"
#include "sampler/watchpoints.h"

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

void stages_close_all(struct calls *calls)
{
    idmap_for_each(entry, &calls->processes) {
        struct watched *process = entry->pointer;

        if (!process->busy)
            calls->closed_hits += watch_close(&process->watch);
    }
}

void stages_give_up(struct calls *calls, enum calls_state state)
{
    if (state <= calls->state)
        return;
    if (calls->opened && state == CALLS_FAILED)
        log_error("%s Do not rely on this trace's counts.", calls->failure.text);
    else if (calls->opened)
        log_warning("%s", calls->failure.text);
    calls->state = state;
    stages_close_all(calls);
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
        stages_give_up(calls, CALLS_FAILED);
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

void stages_on_fork(void *context, const struct record_header *fork, size_t bytes)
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

void stages_step(struct calls *calls)
{
    idmap_for_each(entry, &calls->tracker->processes) {
        const struct tracked *tracked = entry->pointer;

        if (tracked->state == TARGET_PYTHON && !tracked->ended)
            add_process(calls, tracked);
    }
    idmap_remove_if(&calls->processes, step_process, calls);
}

bool stages_are_opening(const struct calls *calls)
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

pid_t stages_step_last_checks(struct calls *calls)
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

void stages_release(struct calls *calls)
{
    idmap_for_each(entry, &calls->processes) {
        watch_release(&((struct watched *)entry->pointer)->watch);
        free(entry->pointer);
    }
    idmap_release(&calls->processes);
}

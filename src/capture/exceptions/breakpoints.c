/* Arms each process on the pool, pauses all as the duty cycle says, and audits what they see. */
#include "capture/exceptions/breakpoints.h"

#include <errno.h>
#include <string.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/pace.h"
#include "capture/trace/watch.h"
#include "python/detect/build.h"

#define STARTING_NS (10 * NS_PER_SECOND)
/* The audit adds a trap to each frame, so it ends after this many in a process and its forks. */
#define AUDITED_ENTRIES 2000
#define AUDIT_REVIEW_NS (200 * NS_PER_MS)
#define LOAD_REVIEW_NS (100 * NS_PER_MS)
#define FIRST_TRAP_WAIT_NS (20 * NS_PER_MS)
#define BUSY_PERCENT 75 /* of one core */
#define MIN_UNSEEN 20
#define MAX_UNSEEN_PERCENT 2

enum stage {
    STAGE_ARM,
    STAGE_ARM_AGAIN,
    STAGE_AUDIT,
    STAGE_DONE,
};

struct armed {
    struct pool_job job;
    struct breakpoints *all;
    uint64_t id;
    struct armed *parent; /* whose breakpoints it may have inherited */
    size_t forks;         /* that have this as their parent */
    enum stage stage;
    uint64_t due_ns, armed_ns;
    uint64_t cpu_ns;
    bool busy;

    /* While a job runs, only the job may touch these. */
    struct watch watch, audit;
    int result, audit_result;
};

static void run_arming(struct pool_job *job)
{
    struct armed *process = (struct armed *)job;
    const struct raise_programs *programs = &process->all->programs;
    const struct python_runtime *runtime = &process->watch.runtime;
    const uint64_t *statics = runtime->statics;
    const struct watchpoint entries[] = {{statics[STATIC_TRACEBACK_HERE], true},
                                         {statics[STATIC_TRACEBACK_FROM_FRAME], true}};
    const struct watchpoint size = {
        statics[STATIC_TRACEBACK_TYPE] + runtime->build->offsets.objects.type_basic_size, false};

    process->result = entries[0].address ? watch_arm_at(&process->watch, programs->on_traceback,
                                                        entries, entries[1].address ? 2 : 1)
                                         : -ENOENT;
    /* Last, since a thread that has this one would seem to have inherited the others. */
    if (process->result == 0 && process->stage == STAGE_ARM_AGAIN && !process->parent &&
        statics[STATIC_TRACEBACK_TYPE])
        process->audit_result = watch_arm_at(&process->audit, programs->on_allocation, &size, 1);
    if (process->audit_result < 0)
        watch_close(&process->audit);
}

static void disarm(struct armed *process)
{
    watch_close(&process->audit);
    watch_close(&process->watch);
    process->stage = STAGE_DONE;
    process->armed_ns = 0;
}

/* The audit must not run without the breakpoints. */
static void set_paused(const struct armed *process, bool paused)
{
    watch_set_paused(paused ? &process->audit : &process->watch, paused);
    watch_set_paused(paused ? &process->watch : &process->audit, paused);
}

static void refuse(struct breakpoints *all, const struct armed *process)
{
    int result = process->result;

    if (all->stats.processes_unwatched++ > 0)
        return;
    error_set(&all->failure, result, "cannot count the exceptions of process %d: %s. %s",
              process->watch.pid,
              result == -ENOENT   ? "its Python has no symbol PyTraceBack_Here"
              : result == -ENOSPC ? "its debug registers are in use"
                                  : strerror(-result),
              result == -ENOENT   ? "Use a build that exports it."
              : result == -ENOSPC ? "End any debugger or other trace."
                                  : limits_remedy(result, "Run `pyspybpf doctor`."));
    if (all->started)
        log_warning("%s", all->failure.text);
}

/* The breakpoints count without the audit, so a process that has no room for it keeps them. */
static void say_unaudited(struct breakpoints *all, const struct armed *process)
{
    int result = process->audit_result;

    if (all->said_unaudited)
        return;
    all->said_unaudited = true;
    log_warning("the exceptions of process %d are counted, but without the check that all are "
                "seen: %s.",
                process->watch.pid,
                result == -ENOSPC ? "no debug register is left for it" : strerror(-result));
}

static void finish_arming(struct pool_job *job, bool ran)
{
    struct armed *process = (struct armed *)job;
    struct breakpoints *all = process->all;

    process->busy = false;
    if (process->result < 0)
        refuse(all, process);
    if (!ran || all->stopped || process->result < 0) {
        disarm(process);
        return;
    }
    if (process->audit_result < 0)
        say_unaudited(all, process);
    set_paused(process, all->cycle.paused || !all->started);
    process->armed_ns = process->armed_ns ?: clock_now_ns();
    process->due_ns = clock_now_ns() + WATCH_SECOND_ARMING_NS;
    process->stage++;
}

static void start_arming(struct armed *process)
{
    process->busy = true;
    pool_submit(process->all->tracker->pool, &process->job, true);
}

void breakpoints_follow(struct breakpoints *all, const struct tracked *tracked)
{
    if (!all->tracker || all->stopped || tracked->state != TARGET_PYTHON || !tracked->runtime.build)
        return;

    struct armed *process = idmap_get_or_new(&all->processes, tracked->id, sizeof(*process));
    struct armed *parent = tracked->parent ? idmap_pointer(&all->processes, tracked->parent) : NULL;
    pid_t pid = (pid_t)target_id_pid(tracked->id);

    if (!process || process->id)
        return;
    *process = (struct armed){
        .job = {.run = run_arming, .finish = finish_arming},
        .all = all,
        .id = tracked->id,
        .parent = parent,
        .watch = {.pid = pid, .runtime = tracked->runtime, .may_have_inherited = parent != NULL},
        .audit = {.pid = pid},
    };
    if (parent)
        parent->forks++;
    if (parent && parent->armed_ns &&
        clock_now_ns() > parent->armed_ns + WATCH_SURE_INHERITANCE_NS) {
        process->armed_ns = parent->armed_ns;
        process->stage = STAGE_DONE;
    } else {
        start_arming(process);
    }
}

static void armed_free(void *pointer)
{
    struct armed *process = pointer;

    watch_release(&process->audit);
    watch_release(&process->watch);
    free(process);
}

/* Does what is due, or drops an ended process. Closing its breakpoints would end its forks' too. */
static bool step_process(struct idmap_entry *entry, void *context)
{
    struct breakpoints *all = context;
    struct armed *process = entry->pointer;
    const struct tracked *tracked = tracker_find(all->tracker, process->id);
    bool lives = tracked && !tracked->ended && tracked->state == TARGET_PYTHON;

    if (process->busy)
        return false;
    if (!lives && process->forks == 0) {
        if (process->parent)
            process->parent->forks--;
        armed_free(process);
        return true;
    }
    if (process->stage == STAGE_DONE || process->due_ns > clock_now_ns())
        return false;
    if (process->stage != STAGE_AUDIT) {
        if (lives)
            start_arming(process);
    } else if (process->audit.fd_count == 0 || watch_hits(&process->audit) >= AUDITED_ENTRIES) {
        watch_close(&process->audit);
        process->stage = STAGE_DONE;
    } else {
        process->due_ns = clock_now_ns() + AUDIT_REVIEW_NS * (1 + process->audit.fd_count / 16);
    }
    return false;
}

static void pause_all(struct breakpoints *all, bool paused)
{
    uint64_t start_ns = pace_cpu_ns();

    idmap_for_each(entry, &all->processes) {
        const struct armed *process = entry->pointer;

        if (!process->busy)
            set_paused(process, paused);
    }
    all->switching_ns += pace_cpu_ns() - start_ns;
}

static void limit_overhead(struct breakpoints *all)
{
    volatile struct raise_control *control = all->programs.control;
    bool was_paused = all->cycle.paused;

    duty_cycle_step(&all->cycle, control->cost_ns + all->switching_ns, clock_now_ns());
    control->scale = (uint64_t)(all->cycle.scale * RAISE_SCALE_ONE);
    control->turn += was_paused;
    if (all->cycle.paused != was_paused)
        pause_all(all, all->cycle.paused);
    all->stats.paused_ns = all->cycle.paused_ns;
    all->stats.rough = control->rough;
    if (!all->cycle.paused || all->said_scaled)
        return;
    all->said_scaled = true;
    log_warning("counting every exception takes more than %g%% of a core, so only part of the time "
                "is watched, and the counts are scaled estimates, which tend to be low. Raise "
                "--max-overhead for exact ones.",
                100 * all->cycle.max_overhead);
}

/* Tells the BPF program which processes would use any time that hits did not take from them. */
static void review_load(struct breakpoints *all)
{
    uint64_t now_ns = clock_now_ns(), span_ns = now_ns - all->load_read_ns;

    if (!all->cycle.paused || span_ns < LOAD_REVIEW_NS)
        return;
    all->load_read_ns = now_ns;
    idmap_for_each(entry, &all->processes) {
        struct armed *process = entry->pointer;
        pid_t pid = (pid_t)target_id_pid(process->id);
        struct timespec used;
        clockid_t clock;

        if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
            continue;

        uint64_t cpu_ns = (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;

        all->programs.control->busy[pid % RAISE_BUSY_SLOTS] =
            process->cpu_ns && 100 * (cpu_ns - process->cpu_ns) >= BUSY_PERCENT * span_ns;
        process->cpu_ns = cpu_ns;
    }
}

/*
 * A slow spell of a shared host can outlast the first timing of a trap, and too high a price scales
 * the counts up too far. So pauses time it again, ever more rarely, and the lowest price holds.
 */
static void review_trap(struct breakpoints *all)
{
    if (!all->cycle.paused || clock_now_ns() < all->trap_due_ns)
        return;

    uint64_t trap_ns = watchpoints_time_trap(all->programs.on_allocation);

    if (trap_ns < all->programs.control->trap_ns)
        all->programs.control->trap_ns = trap_ns;
    all->trap_wait_ns = all->trap_wait_ns ? all->trap_wait_ns * 5 / 4 : FIRST_TRAP_WAIT_NS;
    all->trap_due_ns = clock_now_ns() + all->trap_wait_ns;
}

static void review_audit(struct breakpoints *all)
{
    uint64_t unseen = all->stats.unseen = all->programs.control->unseen;
    uint64_t audited = all->stats.audited = all->programs.control->audited;

    if (all->stats.misses_some || unseen < MIN_UNSEEN ||
        100 * unseen <= MAX_UNSEEN_PERCENT * audited)
        return;
    all->stats.misses_some = true;
    log_warning("some tracebacks were made out of sight, so the counts of exceptions may be too "
                "low. Either a build of Python has inlined PyTraceBack_Here, or a program makes "
                "tracebacks of its own.");
}

static void on_step(void *context)
{
    struct breakpoints *all = context;

    limit_overhead(all);
    sampler_poll(all->tracker->sampler); /* a fork's notice wakes nobody */
    idmap_remove_if(&all->processes, step_process, all);
    review_load(all);
    review_trap(all);
    review_audit(all);
    loop_timer_set(all->loop, all->timer, all->cycle.due_ns);
}

int breakpoints_init(struct breakpoints *all, struct tracker *tracker, struct loop *loop,
                     struct error *error)
{
    struct raise_programs programs = sampler_raise_programs(tracker->sampler);
    uint64_t trap_ns;
    int result = watchpoints_try(programs.on_allocation, TRIAL_EXCEPTIONS, &trap_ns, error);

    if (result < 0)
        return result;
    result = loop_timer_add(loop, on_step, all);
    if (result < 0)
        return error_cannot_start(error, result);
    *programs.control = (struct raise_control){.scale = RAISE_SCALE_ONE, .trap_ns = trap_ns};
    *all = (struct breakpoints){tracker, loop, programs, .timer = result};
    return 0;
}

static bool is_arming(const struct breakpoints *all)
{
    idmap_for_each(entry, &all->processes) {
        if (((const struct armed *)entry->pointer)->busy)
            return true;
    }
    return false;
}

int breakpoints_start(struct breakpoints *all, double max_overhead, struct error *error)
{
    uint64_t deadline_ns = clock_now_ns() + STARTING_NS;

    if (!all->tracker)
        return 0;
    while (is_arming(all) && clock_now_ns() < deadline_ns)
        loop_step(all->loop, deadline_ns);
    if (all->stats.processes_unwatched > 0) {
        if (all->stats.processes_unwatched == all->processes.count && all->tracker->roots.count > 0)
            return error_set(error, -ENOTSUP, "%s", all->failure.text);
        log_warning("%s", all->failure.text);
    }
    all->started = true;
    duty_cycle_start(&all->cycle, max_overhead, clock_now_ns());
    pause_all(all, false);
    loop_timer_set(all->loop, all->timer, all->cycle.due_ns);
    return 0;
}

void breakpoints_stop(struct breakpoints *all)
{
    if (!all->tracker || all->stopped)
        return;
    all->stopped = true;
    loop_timer_set(all->loop, all->timer, 0);
    pause_all(all, true);
    if (all->started && all->cycle.paused)
        all->stats.paused_ns += clock_now_ns() - all->cycle.since_ns;
    review_audit(all);
}

void breakpoints_release(struct breakpoints *all, bool idle)
{
    if (!all->tracker)
        return;
    loop_timer_remove(all->loop, all->timer);
    if (idle)
        idmap_release_with(&all->processes, armed_free);
    else
        pause_all(all, true);
}

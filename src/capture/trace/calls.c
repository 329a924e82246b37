/* Starts and stops a trace of calls, limits its overhead, and checks that its count is exact. */
#include "capture/trace/calls.h"

#include <errno.h>
#include <inttypes.h>

#include "base/limits.h"
#include "base/log.h"
#include "capture/trace/stages.h"
#include "python/code/uncountable.h"
#include "sampler/watchpoints.h"

#define OPENING_NS (10 * NS_PER_SECOND)
#define STOPPING_NS NS_PER_SECOND
#define LAST_CHECKS_NS (10 * NS_PER_SECOND)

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
    stages_give_up(calls, CALLS_FAILED);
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
    stages_give_up(calls, CALLS_TOO_COSTLY);
}

static void on_poll(void *context)
{
    struct calls *calls = context;

    sampler_poll(calls->tracker->sampler);
    stages_step(calls);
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

static int watch_running(struct calls *calls, struct error *error)
{
    uint64_t deadline_ns = clock_now_ns() + OPENING_NS;

    on_poll(calls);
    while (calls->state == CALLS_COUNTING && stages_are_opening(calls) &&
           clock_now_ns() < deadline_ns)
        loop_step(calls->loop, deadline_ns);
    calls->opened = true;
    if (calls->state != CALLS_COUNTING)
        return error_set(error, -EINVAL, "%s", calls->failure.text);
    if (calls->function || calls->config.may_wait || calls->processes.count == 0)
        return 0;
    if (calls->has_unfinished_search || stages_are_opening(calls))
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
    capture_subscribe(capture, RECORD_FORK, (struct subscriber){stages_on_fork, calls});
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

/* Finds what has spoilt the count since each process's previous check. */
static void run_last_checks(struct calls *calls)
{
    uint64_t deadline_ns = clock_now_ns() + LAST_CHECKS_NS;

    for (pid_t pid; calls->state != CALLS_FAILED && (pid = stages_step_last_checks(calls));) {
        if (clock_now_ns() < deadline_ns) {
            loop_step(calls->loop, deadline_ns);
            continue;
        }
        error_set(&calls->failure, -ETIMEDOUT,
                  "cannot check the count, since reading process %d hangs. Try again.", pid);
        stages_give_up(calls, CALLS_FAILED);
    }
    refuse_monitored_hits(calls);
}

void calls_stop(struct calls *calls)
{
    calls->stopped = true;
    loop_timer_set(calls->loop, calls->timer, 0);
    stages_close_all(calls);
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
        stages_close_all(calls);
        return;
    }
    stages_release(calls);
    free(calls->function);
    free(calls);
}

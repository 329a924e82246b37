/* Examines processes on a pool of threads, so that one on a hung mount holds up no other. */
#include "capture/survey.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/pool.h"
#include "proc/process.h"

/* We give up once no examination has finished for this long. */
#define PATIENCE_NS (5 * NS_PER_SECOND)

struct inquiry {
    struct pool_job job;
    struct python_binaries *binaries;
    struct container_names *container_names;
    struct surveyed process;
    int result;
    /* For the loop's thread only: a stuck job outlives them. */
    const struct selector *selector;
    struct survey *survey;
};

static void run_inquiry(struct pool_job *job)
{
    struct inquiry *inquiry = (struct inquiry *)job;
    struct surveyed *process = &inquiry->process;
    struct process_status status = {0};

    inquiry->result = python_runtime_find(inquiry->binaries, process->pid, &process->runtime);
    if (inquiry->result < 0 || !process->runtime.build)
        return;
    inquiry->result = process_status_read(process->pid, &status);
    process->thread_count = status.thread_count - status.has_exited;
    if (inquiry->result == 0)
        inquiry->result = process_info_read(inquiry->container_names, process->pid, &process->info);
}

static void finish_inquiry(struct pool_job *job, bool ran)
{
    auto_free struct inquiry *inquiry = (struct inquiry *)job;
    struct survey *survey = inquiry->survey;
    int result = ran ? inquiry->result : -ETIMEDOUT;

    if (result == 0 && inquiry->process.runtime.build &&
        selector_accepts(inquiry->selector, &inquiry->process.info)) {
        result = array_reserve(survey->processes, survey->capacity, survey->count + 1);
        if (result == 0) {
            survey->processes[survey->count++] = inquiry->process;
            inquiry->process.info = (struct process_info){0};
        }
    }
    survey->barred_count += result == -EACCES;
    survey->failed_count -= result == 0 || result == -ESRCH || result == -EACCES;
    process_info_release(&inquiry->process.info);
}

static void submit(struct pool *pool, const struct selector *selector, struct survey *survey,
                   pid_t pid)
{
    struct inquiry *inquiry = malloc(sizeof(*inquiry));

    survey->failed_count++; /* until it has an answer */
    if (!inquiry)
        return;
    *inquiry = (struct inquiry){
        .job = {.run = run_inquiry, .finish = finish_inquiry},
        .binaries = survey->binaries,
        .container_names = survey->container_names,
        .process.pid = pid,
        .selector = selector,
        .survey = survey,
    };
    pool_submit(pool, &inquiry->job, false);
}

static void wait_for_answers(struct pool *pool, struct loop *loop)
{
    for (size_t pending; (pending = pool_pending(pool)) > 0;) {
        uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;

        while (pool_pending(pool) == pending) {
            if (clock_now_ns() >= deadline_ns || loop_step(loop, deadline_ns) < 0)
                return;
        }
    }
}

static int by_pid(const void *a, const void *b)
{
    return ((const struct surveyed *)a)->pid - ((const struct surveyed *)b)->pid;
}

int survey_take(const struct selector *selector, struct survey *survey, struct error *error)
{
    auto_with(pid_list_release) struct pid_list all = {0};
    auto_with(loop_freep) struct loop *loop = NULL;
    struct pool *pool = NULL;
    int result = process_list_all(&all);

    if (result < 0)
        return error_set(error, result, "cannot list /proc (%s). Run `pyspybpf doctor`.",
                         strerror(-result));
    if (python_binaries_new(&survey->binaries) < 0 ||
        container_names_new(&survey->container_names) < 0)
        return error_no_memory(error);
    result = loop_new(&loop);
    if (result == 0)
        result = pool_new(loop, &pool);
    if (result < 0)
        return error_set(error, result,
                         "cannot start threads (%s). Check the limits on processes and open files.",
                         strerror(-result));
    for (size_t i = 0; i < all.count; i++)
        submit(pool, selector, survey, all.pids[i]);
    wait_for_answers(pool, loop);
    survey->has_stuck_reads = !pool_free(pool);
    if (survey->count > 0)
        qsort(survey->processes, survey->count, sizeof(*survey->processes), by_pid);
    return 0;
}

void survey_release(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        process_info_release(&survey->processes[i].info);
    free(survey->processes);
    if (!survey->has_stuck_reads) {
        python_binaries_free(survey->binaries);
        container_names_free(survey->container_names);
    }
    *survey = (struct survey){0};
}

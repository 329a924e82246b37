/* The first look at the host, and the reasons why a PID is of no use. */
#include "capture/process/attach.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "base/limits.h"
#include "proc/process.h"

/* Sampling starts after this long even if a large host's scan goes on. */
#define SCAN_WAIT_NS (50 * NS_PER_MS)
#define PID_WAIT_NS (5 * NS_PER_SECOND)
#define MAX_DESCENDANTS_NAMED 8
#define MAX_LISTINGS 8

#define auto_pids auto_with(pid_list_release)

static void wait_for_jobs(struct tracker *tracker, struct loop *loop, uint64_t wait_ns)
{
    uint64_t deadline_ns = clock_now_ns() + wait_ns;

    while (pool_pending(tracker->pool) > 0 && clock_now_ns() < deadline_ns)
        loop_step(loop, deadline_ns);
}

/* Lists repeatedly, since a process may fork between being listed and being added. */
static void add_descendants(struct tracker *tracker, pid_t pid)
{
    for (int i = 0; i < MAX_LISTINGS; i++) {
        auto_pids struct pid_list list = {0};

        if (process_list_descendants(pid, &list) < 0 || tracker_add_all(tracker, &list) == 0)
            return;
    }
}

static int refuse_other_program(struct tracker *tracker, struct loop *loop, pid_t pid,
                                struct error *error)
{
    auto_pids struct pid_list descendants = {0};
    auto_buffer struct buffer named = {0};
    size_t count = 0;

    process_list_descendants(pid, &descendants);
    tracker_add_all(tracker, &descendants);
    wait_for_jobs(tracker, loop, PID_WAIT_NS);
    for (size_t i = 0; i < descendants.count; i++) {
        const struct tracked *process = tracker_find_pid(tracker, descendants.pids[i]);

        if (process && process->state == TARGET_PYTHON && ++count <= MAX_DESCENDANTS_NAMED)
            buffer_printf(&named, "%s%d", count > 1 ? "," : "", descendants.pids[i]);
    }
    if (count == 0)
        return error_set(error, -ENOEXEC,
                         "process %d is not Python. `pyspybpf ps` lists the processes that are.",
                         pid);
    return error_set(error, -ENOEXEC,
                     "process %d is not Python, but %zu of its descendants %s. Add --subprocesses, "
                     "or use -p %s.",
                     pid, count, count == 1 ? "is" : "are", buffer_string(&named));
}

static int refuse_missing(pid_t pid, struct error *error)
{
    return error_set(error, -ESRCH,
                     "there is no process %d. `pyspybpf ps` lists the Python processes.", pid);
}

static int check_pid(const struct targets *targets, struct tracker *tracker, struct loop *loop,
                     pid_t pid, struct error *error)
{
    uint64_t deadline_ns = clock_now_ns() + PID_WAIT_NS;
    const struct tracked *process;

    /* A process that has just called exec may be unknown to us until its first tick. */
    while ((process = tracker_find_pid(tracker, pid)) && process->state == TARGET_UNEXAMINED &&
           clock_now_ns() < deadline_ns)
        loop_step(loop, deadline_ns);

    if (!idmap_find(&tracker->roots, (uint64_t)pid))
        return refuse_missing(pid, error);
    if (process && process->state == TARGET_UNEXAMINED)
        return error_set(error, -ETIMEDOUT,
                         "reading process %d timed out. See whether it is stuck on a hung mount.",
                         pid);
    if (process && process->error < 0)
        return error_set(error, process->error, "cannot read process %d (%s). %s", pid,
                         strerror(-process->error),
                         limits_remedy(process->error, "Run `pyspybpf doctor`."));
    if (targets->subprocesses || (process && process->runtime.verdict == PYTHON_FOUND))
        return 0;
    if (process && process->runtime.verdict == PYTHON_UNSUPPORTED)
        return error_set(error, -ENOTSUP, "cannot profile process %d: %s", pid,
                         python_build_obstacle(process->runtime.build));
    return refuse_other_program(tracker, loop, pid, error);
}

static int attach_pid(const struct targets *targets, struct tracker *tracker, struct loop *loop,
                      pid_t id, struct error *error)
{
    pid_t pid = process_of_thread(id);

    if (limits_remedy(pid, NULL))
        return error_cannot_start(error, pid);
    if (pid < 0)
        return refuse_missing(id, error);

    int result =
        tracker_add(tracker, pid, TARGET_ROOT | (targets->subprocesses ? TARGET_FOLLOW : 0));

    if (result < 0 && result != -EEXIST)
        return error_set(error, result, "cannot follow process %d (%s). %s", pid, strerror(-result),
                         limits_remedy(result, "Name fewer processes."));
    return check_pid(targets, tracker, loop, pid, error);
}

int attach_targets(const struct targets *targets, struct tracker *tracker, struct loop *loop,
                   struct error *error)
{
    auto_pids struct pid_list everything = {0};

    tracker->quiet = !targets->subprocesses;
    for (size_t i = 0; i < targets->pid_count; i++) {
        int result = attach_pid(targets, tracker, loop, targets->pids[i], error);

        if (result < 0)
            return result;
    }
    tracker->quiet = false;
    for (size_t i = 0; i < targets->pid_count && targets->subprocesses; i++)
        add_descendants(tracker, process_of_thread(targets->pids[i]));

    int result = targets->all ? process_list_all(&everything) : 0;

    if (result < 0)
        return error_set(error, result, "cannot list /proc (%s). %s", strerror(-result),
                         limits_remedy(result, "Run `pyspybpf doctor`."));
    tracker_add_all(tracker, &everything);
    wait_for_jobs(tracker, loop, SCAN_WAIT_NS);
    return 0;
}

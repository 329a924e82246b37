/* Examines processes on a pool of threads, so that one whose reads hang holds up no other. */
#include "inspect/process_scan.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/pool.h"
#include "inspect/native_snapshot.h"
#include "inspect/thread_activity.h"
#include "proc/process.h"

#define DEADLINE_NS (SCAN_DEADLINE_SECONDS * NS_PER_SECOND)
#define TASKS_DEADLINE_NS (SCAN_TASKS_DEADLINE_SECONDS * NS_PER_SECOND)
/* A read that is slow but not stuck ends this much earlier, and keeps what it has. */
#define MARGIN_NS (500 * NS_PER_MS)

/* A stuck job outlives the scan, so it has its own copy of all that it uses. */
struct inquiry {
    struct pool_job job;
    struct scan_request request; /* without the targets */
    struct process_scan tools;
    struct scanned_process process;
    int result;
    _Atomic uint64_t deadline_ns; /* 0 until the job starts */
    bool answered;                /* for the loop's thread only */
};

static void scanned_process_release(struct scanned_process *process)
{
    process_info_release(&process->info);
    python_snapshot_release(&process->snapshot);
    free(process->activities);
}

static int take_snapshot(struct inquiry *inquiry)
{
    struct scanned_process *process = &inquiry->process;
    struct python_snapshot_request request = {
        .runtime = &process->runtime,
        .pid = process->pid,
        .directory = process->info.directory,
        .locals_detail = inquiry->request.locals_detail,
        .labels = inquiry->request.labels,
        .deadline_ns = inquiry->deadline_ns - MARGIN_NS,
    };
    int result = python_snapshot_take(&request, &process->snapshot);
    const struct native_options *frames = &inquiry->request.frames;

    if (result == 0)
        result = python_snapshot_add_locks(&request, &process->snapshot);
    if (result < 0 || !(inquiry->request.wants_tasks || frames->native || frames->kernel))
        return result;
    inquiry->deadline_ns = clock_now_ns() + TASKS_DEADLINE_NS;
    request.deadline_ns = inquiry->deadline_ns - MARGIN_NS;
    if (inquiry->request.wants_tasks)
        result = python_snapshot_add_tasks(&request, &process->snapshot);
    return result < 0 ? result
                      : native_snapshot_add(frames, inquiry->tools.libraries, &request,
                                            &process->snapshot);
}

/* Returns -ESRCH also for a process that is not among those asked for. */
static int examine(struct inquiry *inquiry)
{
    struct scanned_process *process = &inquiry->process;
    struct process_status status = {0};
    int result = python_runtime_find(inquiry->tools.binaries, process->pid, &process->runtime);

    if (result < 0 || !process->runtime.build)
        return result < 0 ? result : -ESRCH;
    result = process_status_read(process->pid, &status);
    process->parent = status.parent;
    process->thread_count = status.thread_count - status.has_exited;
    if (result == 0)
        result = process_info_read(inquiry->tools.container_names, process->pid, &process->info);
    if (result == 0)
        result = service_namer_name(inquiry->tools.service_namer, process->pid, &process->runtime,
                                    &process->info);
    if (result < 0 || !selector_accepts(inquiry->tools.selector, &process->info))
        return result < 0 ? result : -ESRCH;
    if (inquiry->request.wants_frameworks && process->runtime.verdict == PYTHON_FOUND)
        python_frameworks_find(&process->runtime, process->pid, &process->frameworks);
    if (inquiry->request.wants_snapshots && process->runtime.verdict == PYTHON_FOUND)
        result = take_snapshot(inquiry);
    if (result < 0)
        return result;
    process->activities = thread_activities(&process->snapshot);
    return process->activities ? 0 : -ENOMEM;
}

static void run_inquiry(struct pool_job *job)
{
    struct inquiry *inquiry = (struct inquiry *)job;

    inquiry->deadline_ns = clock_now_ns() + DEADLINE_NS;
    inquiry->result = examine(inquiry);
}

static void finish_inquiry(struct pool_job *job, bool ran)
{
    ((struct inquiry *)job)->answered = ran;
}

/*
 * When to give up on unanswered jobs. Queued jobs are waited for as long as the pool makes
 * progress, which ends once all of its threads are stuck.
 */
static uint64_t last_deadline_ns(const struct inquiry *inquiries, size_t count, uint64_t start_ns)
{
    uint64_t of_running = 0, of_any = start_ns + DEADLINE_NS;
    bool some_queued = false;

    for (size_t i = 0; i < count; i++) {
        uint64_t deadline_ns = inquiries[i].deadline_ns;

        some_queued |= deadline_ns == 0;
        if (deadline_ns > of_any)
            of_any = deadline_ns;
        if (deadline_ns > of_running && !inquiries[i].answered)
            of_running = deadline_ns;
    }
    return some_queued ? of_any : of_running;
}

static void wait_for_answers(struct loop *loop, const struct inquiry *inquiries, size_t count)
{
    uint64_t start_ns = clock_now_ns(), deadline_ns;

    while ((deadline_ns = last_deadline_ns(inquiries, count, start_ns)) > clock_now_ns() &&
           loop_step(loop, deadline_ns) >= 0)
        continue;
}

static void collect(struct inquiry *inquiry, struct process_scan *scan)
{
    int result = inquiry->answered ? inquiry->result : -ETIMEDOUT;

    if (result == 0) {
        scan->processes[scan->count++] = inquiry->process;
        return;
    }
    if (inquiry->answered)
        scanned_process_release(&inquiry->process);
    if (result != -ESRCH)
        scan->failures[scan->failure_count++] = (struct scan_failure){inquiry->process.pid, result};
    scan->barred_count += result == -EACCES;
}

static int by_pid(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

static int add_family(pid_t id, bool with_descendants, struct pid_list *out)
{
    pid_t pid = process_of_thread(id);

    /* A process that has ended is left out. One that we lack the means to look up is not. */
    if (pid < 0)
        return limits_remedy(pid, NULL) ? pid : 0;
    if (pid_list_add(out, pid) < 0)
        return -ENOMEM;
    return with_descendants ? process_list_descendants(pid, out) : 0;
}

/* Lists the PIDs sorted, without duplicates. */
static int list_targets(const struct targets *targets, struct pid_list *out)
{
    int result = targets->pid_count == 0 ? process_list_all(out) : 0;
    size_t kept = 0;

    for (size_t i = 0; result == 0 && i < targets->pid_count; i++)
        result = add_family(targets->pids[i], targets->subprocesses, out);
    if (out->count > 0)
        qsort(out->pids, out->count, sizeof(*out->pids), by_pid);
    for (size_t i = 0; i < out->count; i++) {
        if (kept == 0 || out->pids[i] != out->pids[kept - 1])
            out->pids[kept++] = out->pids[i];
    }
    out->count = kept;
    return result;
}

static int inquire(const struct scan_request *request, const struct pid_list *pids,
                   struct process_scan *scan)
{
    auto_free struct inquiry *inquiries = calloc(pids->count + 1, sizeof(*inquiries));
    auto_with(loop_freep) struct loop *loop = NULL;
    struct pool *pool = NULL;
    int result = inquiries ? loop_new(&loop) : -ENOMEM;

    if (result == 0)
        result = pool_new(loop, &pool);
    if (result != 0)
        return result;
    for (size_t i = 0; i < pids->count; i++) {
        inquiries[i].job = (struct pool_job){.run = run_inquiry, .finish = finish_inquiry};
        inquiries[i].request = *request;
        inquiries[i].request.targets = NULL;
        inquiries[i].tools = *scan;
        inquiries[i].process.pid = pids->pids[i];
        pool_submit(pool, &inquiries[i].job, false);
    }
    wait_for_answers(loop, inquiries, pids->count);
    scan->has_stuck_reads = !pool_free(pool);
    for (size_t i = 0; i < pids->count; i++)
        collect(&inquiries[i], scan);
    if (scan->has_stuck_reads)
        inquiries = NULL;
    return 0; /* NOLINT(clang-analyzer-unix.Malloc): the stuck jobs keep them */
}

int process_scan_take(const struct scan_request *request, struct process_scan *scan,
                      struct error *error)
{
    auto_with(pid_list_release) struct pid_list pids = {0};
    int result = selector_new(&request->targets->select, &scan->selector, error);

    if (result < 0)
        return result;
    result = list_targets(request->targets, &pids);
    if (result < 0)
        return error_set(error, result, "cannot list /proc (%s). %s", strerror(-result),
                         limits_remedy(result, "Run `pyspybpf doctor`."));
    scan->processes = calloc(pids.count + 1, sizeof(*scan->processes));
    scan->failures = calloc(pids.count + 1, sizeof(*scan->failures));
    if (!scan->processes || !scan->failures || python_binaries_new(&scan->binaries) < 0 ||
        container_names_new(&scan->container_names) < 0 ||
        service_namer_new(request->targets, scan->binaries, &scan->service_namer) < 0)
        return error_no_memory(error);
    if (request->frames.native && (result = libraries_new(&scan->libraries, error)) < 0)
        return result;
    result = inquire(request, &pids, scan);
    if (result < 0)
        return error_set(error, result, "cannot start threads (%s). %s", strerror(-result),
                         limits_start_remedy(result));
    return 0;
}

void process_scan_release(struct process_scan *scan)
{
    for (size_t i = 0; i < scan->count; i++)
        scanned_process_release(&scan->processes[i]);
    free(scan->processes);
    free(scan->failures);
    if (!scan->has_stuck_reads) {
        python_binaries_free(scan->binaries);
        container_names_free(scan->container_names);
        service_namer_free(scan->service_namer);
        selector_free(scan->selector);
        libraries_free(scan->libraries);
    }
    *scan = (struct process_scan){0};
}

const struct scanned_process *process_scan_find(const struct process_scan *scan, pid_t pid)
{
    _Static_assert(offsetof(struct scanned_process, pid) == 0, "by_pid() reads the first member");
    return bsearch(&pid, scan->processes, scan->count, sizeof(*scan->processes), by_pid);
}

/* Copies what a job needs of a process, which may be forgotten while the job runs. */
#include "capture/snapshot_job.h"

#include <string.h>

#include "base/heap.h"

/* The stacks of so many take megabytes in small blocks, which the allocator would keep. */
#define MANY_THREADS 1000

struct snapshot_job snapshot_job_of(const struct sink_parts *parts, const struct tracked *process)
{
    return (struct snapshot_job){
        .parts = parts,
        .process = process->id,
        .runtime = process->runtime,
        .directory = process->info.directory ? strdup(process->info.directory) : NULL,
    };
}

void snapshot_job_release(struct snapshot_job *job)
{
    bool is_large = job->snapshot.thread_count >= MANY_THREADS;

    python_snapshot_release(&job->snapshot);
    free(job->directory);
    if (is_large)
        heap_trim();
}

struct python_snapshot_request snapshot_job_take(struct snapshot_job *job)
{
    const struct python_snapshot_request request = {
        .runtime = &job->runtime,
        .pid = (pid_t)target_id_pid(job->process),
        .directory = job->directory,
        .labels = *job->parts->contexts->choice,
        .deadline_ns = clock_now_ns() + PATIENCE_NS,
    };

    job->error = python_snapshot_take(&request, &job->snapshot);
    return request;
}

struct sample_key snapshot_job_key(const struct snapshot_job *job,
                                   const struct python_thread *thread, bool labels_gil)
{
    struct stacks *stacks = job->parts->unwinds->stacks;
    auto_buffer struct buffer labels = {0};

    python_labels_for_each(key, thread->stack.labels)
        python_labels_add(&labels, key, python_label_value(key));
    if (thread->holds_gil && labels_gil)
        python_labels_add(&labels, GIL_LABEL_KEY, GIL_LABEL_VALUE);
    return (struct sample_key){
        stacks_add_read(stacks, &thread->stack),
        .context = contexts_add_read(job->parts->contexts, &labels, stacks->epoch),
        .flags = (thread->holds_gil ? SAMPLE_HOLDS_GIL : 0) |
                 (thread->collects_garbage ? SAMPLE_IN_GC : 0),
    };
}

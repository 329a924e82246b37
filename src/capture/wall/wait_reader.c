/* A job takes a snapshot of the process. A thread's stack counts if its clock stood still. */
#include "capture/wall/wait_reader.h"

#include <errno.h>

#include "capture/snapshot_job.h"
#include "inspect/native_snapshot.h"
#include "inspect/thread_activity.h"

#define MAX_REST_NS (5 * NS_PER_SECOND)

struct reading {
    struct snapshot_job taken;
    struct wait_reader *reader;
    uint64_t cost_ns;
    uint8_t *activities; /* one for each of the snapshot's threads */
};

static void run_reading(struct pool_job *job)
{
    struct reading *reading = (struct reading *)job;
    struct snapshot_job *taken = &reading->taken;
    const struct unwind_queue *unwinds = taken->parts->unwinds;
    uint64_t start_ns = pace_cpu_ns();
    const struct python_snapshot_request request = snapshot_job_take(taken);

    if (taken->error == 0)
        taken->error =
            native_snapshot_add(&unwinds->options, unwinds->libraries, &request, &taken->snapshot);
    if (taken->error == 0 && !(reading->activities = thread_activities(&taken->snapshot)))
        taken->error = -ENOMEM;
    reading->cost_ns = pace_cpu_ns() - start_ns;
}

/* Returns whether the wait that was asked for before the reading began has lasted through it. */
static bool settle(struct wait_reader *reader, uint32_t tid, struct thread *thread)
{
    struct thread_clock clock;

    if (!thread || !thread->wait.reading)
        return false;
    thread->wait.reading = false;
    thread->wait.known = sampler_get_clock(reader->parts->tracker->sampler, tid, &clock) == 0 &&
                         clock.since_ns == thread->wait.since_ns;
    return thread->wait.known;
}

static void apply_thread(struct reading *reading, struct tracked *process, size_t index)
{
    struct thread_set *threads = &process->threads;
    const struct python_thread *seen = &reading->taken.snapshot.threads[index];
    uint32_t tid = seen->os ? (uint32_t)seen->os->tid : 0;

    if (!tid || !seen->thread_id ||
        !settle(reading->reader, tid, idmap_pointer(&threads->by_tid, tid)))
        return;

    uint64_t now_ns = clock_now_ns();
    struct thread *thread = thread_set_get(threads, tid, seen->thread_id, now_ns);

    thread->wait.key = snapshot_job_key(&reading->taken, seen, reading->reader->labels_gil);
    thread->wait.key.activity = reading->activities[index];
    /* No walk has announced this thread, and its first count would have to wait for its name. */
    thread_namer_request(reading->taken.parts->namer, process, thread, now_ns);
}

static void apply_reading(struct reading *reading, struct tracked *process)
{
    struct thread_set *threads = &process->threads;
    bool whole =
        reading->taken.error == 0 && !(reading->taken.snapshot.gaps & (GAP_THREADS | GAP_TIME));

    pace_rest(&threads->readings, reading->cost_ns, MAX_REST_NS);
    for (size_t i = 0; reading->taken.error == 0 && i < reading->taken.snapshot.thread_count; i++)
        apply_thread(reading, process, i);
    /* The others are not Python's threads, unless the reading failed. */
    idmap_for_each(entry, &threads->by_tid) {
        struct thread *thread = entry->pointer;

        if (settle(reading->reader, (uint32_t)entry->id, thread))
            thread->wait.key = (struct sample_key){whole ? LOSS_NONE : LOSS_UNREADABLE,
                                                   .activity = ACTIVITY_OTHER_WAIT};
        if (thread->wait.wanted)
            schedule_set(&reading->reader->readings, reading->taken.process,
                         reading->reader->hurried ? 1 : threads->readings.next_ns);
    }
}

static void finish_reading(struct pool_job *job, bool ran)
{
    auto_free struct reading *reading = (struct reading *)job;
    struct tracked *process = tracker_find(reading->reader->parts->tracker, reading->taken.process);

    if (process && ran)
        apply_reading(reading, process);
    reading->reader->running--;
    snapshot_job_release(&reading->taken);
    free(reading->activities);
}

static void start_reading(void *context, uint64_t id)
{
    struct wait_reader *reader = context;
    struct tracked *process = tracker_find(reader->parts->tracker, id);

    if (!process || process->ended || process->state != TARGET_PYTHON ||
        process->threads.readings.busy)
        return;

    struct reading *reading = malloc(sizeof(*reading));

    if (!reading)
        return;
    *reading = (struct reading){snapshot_job_of(reader->parts, process), .reader = reader};
    reading->taken.job = (struct pool_job){.run = run_reading, .finish = finish_reading};
    idmap_for_each(entry, &process->threads.by_tid) {
        struct read_wait *wait = &((struct thread *)entry->pointer)->wait;

        wait->reading = wait->wanted;
        wait->wanted = false;
    }
    process->threads.readings.busy = true;
    reader->running++;
    pool_submit(reader->parts->tracker->pool, &reading->taken.job, false);
}

void wait_reader_request(struct wait_reader *reader, struct tracked *process, struct thread *thread,
                         const struct thread_clock *clock)
{
    uint64_t due_ns = reader->hurried ? 0 : process->threads.readings.next_ns;

    if (thread->wait.reading && thread->wait.since_ns == clock->since_ns)
        return;
    thread->wait =
        (struct read_wait){.since_ns = clock->since_ns, .next_ns = clock->next_ns, .wanted = true};
    schedule_set(&reader->readings, process->id, due_ns ? due_ns : 1);
}

int wait_reader_init(struct wait_reader *reader, struct loop *loop, const struct sink_parts *parts)
{
    reader->parts = parts;
    return schedule_init(&reader->readings, loop, start_reading, reader);
}

void wait_reader_release(struct wait_reader *reader)
{
    schedule_release(&reader->readings);
}

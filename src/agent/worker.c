/* A thread behind a bounded queue of windows. */
#include "agent/worker.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"

/* Events come in bursts, and must not push the windows with profiles out. */
#define QUEUE_LENGTH (WORKER_MAX_WINDOWS + 448)

struct worker {
    struct worker_job job;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct window *queue[QUEUE_LENGTH];
    size_t first, count, bytes;
    size_t profiled_count; /* of the queued windows that hold profiles, not an event */
    atomic_uint_fast64_t dropped;
    bool dropping;        /* a window was dropped since the queue was last empty */
    uint64_t deadline_ns; /* 0 until worker_stop() */
    bool ended;
};

static size_t window_bytes(const struct window *window)
{
    size_t bytes = window->event.size;

    for (size_t i = 0; i < window->count; i++)
        bytes += window_profile_bytes(window->profiles[i]);
    return bytes;
}

static struct window *take_first(struct worker *worker)
{
    struct window *first = worker->queue[worker->first];

    worker->first = (worker->first + 1) % QUEUE_LENGTH;
    worker->count--;
    worker->profiled_count -= first->count > 0;
    worker->bytes -= window_bytes(first);
    return first;
}

/* Returns NULL once the worker is to stop and has nothing left. */
static struct window *await_window(struct worker *worker)
{
    struct window *window;

    pthread_mutex_lock(&worker->lock);
    while (worker->count == 0 && worker->deadline_ns == 0) {
        worker->dropping = false;
        pthread_cond_wait(&worker->changed, &worker->lock);
    }
    window = worker->count ? take_first(worker) : NULL;
    pthread_mutex_unlock(&worker->lock);
    return window;
}

static void *run(void *context)
{
    struct worker *worker = context;
    struct window *window;

    pthread_setname_np(pthread_self(), worker->job.name);
    while ((window = await_window(worker))) {
        worker->job.take(worker->job.context, window);
        window_unref(window);
    }
    if (worker->job.finish)
        worker->job.finish(worker->job.context, worker->deadline_ns);
    pthread_mutex_lock(&worker->lock);
    worker->ended = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

int worker_new(const struct worker_job *job, struct worker **out)
{
    auto_free struct worker *worker = malloc(sizeof(*worker));
    int result;

    if (!worker)
        return -ENOMEM;
    *worker = (struct worker){
        .job = *job,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    result = pthread_create(&worker->thread, NULL, run, worker);
    if (result != 0)
        return -result;
    *out = take_ptr(worker);
    return 0;
}

void worker_offer(struct worker *worker, struct window *window)
{
    size_t bytes = window_bytes(window);
    bool was_dropping, is_dropping;

    pthread_mutex_lock(&worker->lock);
    was_dropping = worker->dropping;
    /* Two windows of any size may wait, since at exit the final one follows at once. */
    while (worker->count == QUEUE_LENGTH || worker->profiled_count == WORKER_MAX_WINDOWS ||
           (worker->count > 1 && worker->bytes + bytes > WORKER_MAX_BYTES)) {
        window_unref(take_first(worker));
        worker->dropped++;
        worker->dropping = true;
    }
    is_dropping = worker->dropping;
    worker->queue[(worker->first + worker->count++) % QUEUE_LENGTH] = window_ref(window);
    worker->bytes += bytes;
    worker->profiled_count += window->count > 0;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (is_dropping && !was_dropping)
        log_warning("%s does not keep up, and loses its oldest windows. Sampling goes on.",
                    worker->job.name);
}

uint64_t worker_dropped(struct worker *worker)
{
    return worker->dropped;
}

void worker_stop(struct worker *worker, uint64_t deadline_ns)
{
    pthread_mutex_lock(&worker->lock);
    worker->deadline_ns = deadline_ns;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

bool worker_wait(struct worker *worker, uint64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    size_t left;
    bool ended;

    pthread_mutex_lock(&worker->lock);
    while (!worker->ended &&
           pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    ended = worker->ended;
    left = worker->count;
    pthread_mutex_unlock(&worker->lock);
    if (!ended)
        log_warning("%s did not finish in time, and leaves its current work and %zu more windows.",
                    worker->job.name, left);
    return ended;
}

void worker_free(struct worker *worker)
{
    if (worker)
        pthread_join(worker->thread, NULL);
    free(worker);
}

/* The life of a tracked process: announced, examined, perhaps examined again, and forgotten. */
#include "capture/process/tracker.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/log.h"
#include "python/detect/bpf_offsets.h"
#include "sampler/ticker.h"

/* Waiting for the dynamic loader: after 0.25 ms, then twice as long each time, for 1 s in all. */
#define FIRST_RETRY_NS (250 * NS_PER_US)
#define MAX_RETRIES 12

struct examination {
    struct pool_job job;
    struct tracker *tracker;
    uint64_t id;
    int error;
    struct python_runtime runtime;
    struct process_info info;
};

static void examine(struct tracker *tracker, struct tracked *process, bool urgent);

static void tracked_free(void *pointer)
{
    struct tracked *process = pointer;

    process_info_release(&process->info);
    thread_set_release(&process->threads);
    free(process);
}

static struct tracked *track(struct tracker *tracker, uint64_t id)
{
    struct tracked *process = idmap_get_or_new(&tracker->processes, id, sizeof(*process));

    if (process)
        process->id = id;
    return process;
}

/* A process's last samples arrive with the next drain, and may be deferred until a later one. */
static uint64_t forgetting_time_ns(const struct tracker *tracker)
{
    return clock_now_ns() + PATIENCE_NS + 2 * sampler_drain_interval_ns(tracker->sampler);
}

static void mark_ended(const struct tracker *tracker, struct tracked *process)
{
    if (!process || process->ended)
        return;
    process->ended = true;
    process->forget_ns = forgetting_time_ns(tracker);
}

static bool get_target(const struct tracker *tracker, uint64_t id, struct target *out)
{
    return sampler_get_target(tracker->sampler, (pid_t)target_id_pid(id), out) == 0 &&
           out->id == id;
}

static void set_state(struct tracker *tracker, struct tracked *process, enum target_state state)
{
    if (state != process->state) {
        tracker->python_count += state == TARGET_PYTHON;
        tracker->skipped_count += state == TARGET_UNSUPPORTED;
    }
    process->state = state;
    if (!process->ended)
        process->forget_ns = state == TARGET_OTHER ? forgetting_time_ns(tracker) : 0;
}

static void warn_unsupported(struct tracker *tracker, const struct tracked *process,
                             const char *obstacle)
{
    pid_t pid = (pid_t)target_id_pid(process->id);
    struct idmap_entry *entry = idmap_insert(&tracker->warned, (uintptr_t)process->runtime.build);

    if (entry && entry->number++ == 0 && !tracker->quiet)
        log_warning("skipping process %d and others of its build: %s", pid, obstacle);
}

/*
 * Workers that were forked before we started would each have their code and stacks sent. Those of
 * one service, build and folder give equal code equal names, and so can share ids as forks do.
 */
static uint64_t family_of(const struct tracked *process)
{
    const char *texts[] = {process->info.service, process->info.directory,
                           process->info.container_id};
    uint64_t family = (uintptr_t)process->runtime.build;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        family = XXH3_64bits_withSeed(texts[i], texts[i] ? strlen(texts[i]) : 0, family);
    return family;
}

/* Updates the verdict from a finished examination. */
static void judge(struct tracker *tracker, const struct tracked *process, struct verdict *verdict)
{
    const struct python_runtime *runtime = &process->runtime;

    verdict->state = TARGET_OTHER;
    verdict->may_change = false;
    if (process->error < 0 || process->unloaded || !runtime->build ||
        runtime->verdict == PYTHON_LOADING)
        return;
    if (tracker->selector && !selector_accepts(tracker->selector, &process->info)) {
        verdict->may_change = true;
        return;
    }

    int layout = -ENOTSUP;

    if (runtime->verdict == PYTHON_FOUND) {
        struct build_layout described;

        python_describe_for_bpf(runtime, &described);
        layout = sampler_intern_layout(tracker->sampler, &described);
    }
    if (layout < 0) {
        verdict->state = TARGET_UNSUPPORTED;
        warn_unsupported(tracker, process,
                         layout == -ENOTSUP ? python_build_obstacle(runtime->build)
                                            : "too many different builds of Python are running.");
        return;
    }
    verdict->state = TARGET_PYTHON;
    verdict->layout = (uint8_t)layout;
    if (process->state != TARGET_PYTHON && process->program.data_start == 0)
        verdict->family = family_of(process); /* we did not see it start */
    verdict->interpreters = runtime->interpreters;
    verdict->code_type = runtime->code_type;
}

/* Starts from the verdict that the kernel has. */
static void publish_verdict(struct tracker *tracker, struct tracked *process,
                            struct verdict verdict)
{
    bool had_ticks = verdict_needs_ticks(&verdict, tracker->selector);

    judge(tracker, process, &verdict);
    if (sampler_set_verdict(tracker->sampler, process->id, &verdict) < 0)
        mark_ended(tracker, process);
    else if (!had_ticks && verdict_needs_ticks(&verdict, tracker->selector))
        ticker_suspect_stray(sampler_ticker(tracker->sampler));
    set_state(tracker, process, verdict.state);
    if (verdict.state == TARGET_PYTHON)
        tracker->on_python(tracker->context, process);
    if (process->error == 0 && !process->ended && !process->unloaded)
        programs_learn(&tracker->programs, tracker->sampler, &process->program, &process->runtime,
                       verdict.state == TARGET_PYTHON && !tracker->selector ? verdict.layout : -1);
}

/* A process that ended before it became a target left an entry that no exit will remove. */
static bool drop_if_gone(struct tracker *tracker, struct tracked *process)
{
    pid_t pid = (pid_t)target_id_pid(process->id);
    struct target target;

    if (process_of_thread(pid) != -ESRCH)
        return false;
    if (get_target(tracker, process->id, &target)) {
        sampler_remove_target(tracker->sampler, pid);
        idmap_remove(&tracker->roots, (uint64_t)pid);
    }
    mark_ended(tracker, process);
    return true;
}

static void conclude(struct tracker *tracker, struct tracked *process, struct examination *found)
{
    bool unsettled = found->error == -ESRCH || found->runtime.verdict == PYTHON_LOADING;

    if (found->error == -ESRCH)
        drop_if_gone(tracker, process);
    if (unsettled && !process->ended && process->retries < MAX_RETRIES) {
        schedule_set(&tracker->retries, process->id,
                     clock_now_ns() + (FIRST_RETRY_NS << process->retries++));
        return;
    }
    if (found->error == -EACCES && !tracker->warned_of_access && !tracker->quiet) {
        tracker->warned_of_access = true;
        log_warning("skipping process %u and any others that we may not read. Run `pyspybpf ps`.",
                    target_id_pid(process->id));
    }

    struct target target = {0};
    bool listed =
        sampler_get_target(tracker->sampler, (pid_t)target_id_pid(process->id), &target) == 0;
    bool current = listed && target.id == process->id;
    /* After an exec, the examination may have seen the next program. */
    bool valid = found->error == 0 && !process->replaced && current == listed;

    /* An exiting process looks like no Python, but its last samples still need their labels. */
    process->unloaded = valid ? process->runtime.build && !found->runtime.build : process->unloaded;

    /* A Python process keeps its name, unless an exec that we missed has moved its runtime. */
    bool renames = process->state != TARGET_PYTHON || process->runtime.base != found->runtime.base;

    if (valid && !process->unloaded)
        process->runtime = found->runtime;
    if (valid && !process->unloaded && renames) {
        process_info_release(&process->info);
        process->info = found->info;
        idmap_for_each(entry, &process->threads.by_tid)
            thread_forget_labels(entry->pointer);
        found->info = (struct process_info){0};
    }
    /* What was known before, from the kernel or an earlier look, outweighs a failure. */
    process->error = valid || process->runtime.build ? 0 : found->error;
    publish_verdict(tracker, process, target.verdict);
}

static void run_examination(struct pool_job *job)
{
    struct examination *found = (struct examination *)job;
    pid_t pid = (pid_t)target_id_pid(found->id);

    found->error = python_runtime_find(found->tracker->binaries, pid, &found->runtime);
    if (found->error == 0 && found->runtime.build)
        found->error = process_info_read(found->tracker->container_names, pid, &found->info);
    if (found->error == 0 && found->runtime.build)
        found->error =
            service_namer_name(found->tracker->service_namer, pid, &found->runtime, &found->info);
}

static void finish_examination(struct pool_job *job, bool ran)
{
    auto_free struct examination *found = (struct examination *)job;
    struct tracked *process = tracker_find(found->tracker, found->id);

    if (process && ran) {
        process->examining = NULL;
        conclude(found->tracker, process, found);
        service_namer_warn(found->tracker->service_namer);
        if (process->examine_again)
            examine(found->tracker, process, true);
    }
    process_info_release(&found->info);
}

static void examine(struct tracker *tracker, struct tracked *process, bool urgent)
{
    if (!process || process->ended)
        return;
    process->examine_again = process->examining && !pool_hurry(tracker->pool, process->examining);
    if (process->examining)
        return;

    struct examination *found = malloc(sizeof(*found));

    if (!found)
        return;
    *found = (struct examination){
        .job = {.run = run_examination, .finish = finish_examination},
        .tracker = tracker,
        .id = process->id,
    };
    process->examining = &found->job;
    process->forget_ns = 0;
    pool_submit(tracker->pool, &found->job, urgent);
}

static void retry(void *context, uint64_t id)
{
    examine(context, tracker_find(context, id), true);
}

static void handle_fork(struct tracker *tracker, const struct notice *notice)
{
    const struct tracked *parent = tracker_find(tracker, notice->header.id);
    struct tracked *child = track(tracker, notice->header.process);

    if (!child || child->state != TARGET_UNEXAMINED)
        return;
    if (!parent || parent->state == TARGET_UNEXAMINED || parent->state == TARGET_OTHER ||
        process_info_copy(&parent->info, &child->info) < 0) {
        examine(tracker, child, true);
        return;
    }
    child->parent = parent->id;
    child->runtime = parent->runtime;
    child->threads.hint = parent->threads.hint;
    set_state(tracker, child, parent->state);
}

static void handle_look(struct tracker *tracker, const struct notice *notice)
{
    struct tracked *process = track(tracker, notice->header.process);

    if (!process)
        return;
    if (process->program.key == 0)
        process->program = (struct program_image){notice->header.id, notice->data_start,
                                                  notice->data_start + notice->data_bytes};
    if (notice->header.type == RECORD_EXEC && notice->state == TARGET_PYTHON)
        programs_recall(&tracker->programs, &process->program, &process->runtime);
    examine(tracker, process, true);
}

void tracker_handle(struct tracker *tracker, const struct notice *notice)
{
    enum record_type type = notice->header.type;
    struct tracked *process = tracker_find(tracker, notice->header.process);

    if (type == RECORD_EXEC || type == RECORD_LOOK) {
        handle_look(tracker, notice);
    } else if (type == RECORD_FORK) {
        handle_fork(tracker, notice);
    } else {
        mark_ended(tracker, process);
        if (type == RECORD_EXIT)
            idmap_remove(&tracker->roots, target_id_pid(notice->header.process));
        else if (process)
            process->replaced = true;
    }
}

int tracker_add(struct tracker *tracker, pid_t pid, uint8_t flags)
{
    uint64_t id = target_make_id((uint32_t)clock_now_ns(), (uint32_t)pid);
    /* Not announced, so that a tick brings it to the front of a long scan. */
    struct target target = {.id = id, .verdict = {.family = id, .flags = flags}};

    if (flags & TARGET_ROOT && !idmap_insert(&tracker->roots, (uint64_t)pid))
        return -ENOMEM;

    int result = sampler_add_target(tracker->sampler, &target);

    if (result == 0) {
        ticker_suspect_stray(sampler_ticker(tracker->sampler));
        examine(tracker, track(tracker, id), flags & TARGET_ROOT);
    }
    /* An exec between the two steps makes a new target, which must get the flags instead. */
    while (result == -EEXIST && sampler_get_target(tracker->sampler, pid, &target) == 0 &&
           flags & ~target.verdict.flags) {
        target.verdict.flags |= flags;
        if (sampler_set_verdict(tracker->sampler, target.id, &target.verdict) != -ENOENT)
            break;
    }
    return result;
}

size_t tracker_add_all(struct tracker *tracker, const struct pid_list *list)
{
    size_t added = 0;

    for (size_t i = 0; i < list->count; i++)
        added += tracker_add(tracker, list->pids[i], TARGET_FOLLOW) == 0;
    return added;
}

struct tracked *tracker_recover(struct tracker *tracker, uint64_t id)
{
    struct tracked *process = tracker_find(tracker, id);
    struct target target;

    if (process || !get_target(tracker, id, &target))
        return process;
    process = track(tracker, id);
    examine(tracker, process, true);
    return process;
}

void tracker_recheck(struct tracker *tracker, const struct target *target)
{
    pid_t pid = (pid_t)target_id_pid(target->id);
    pid_t owner = process_of_thread(pid); /* another process may have reused the id for a thread */
    struct tracked *process = tracker_find(tracker, target->id);

    if (owner == -ESRCH || (owner > 0 && owner != pid)) {
        sampler_remove_target(tracker->sampler, pid);
        idmap_remove(&tracker->roots, (uint64_t)pid);
        mark_ended(tracker, process);
    } else if (process && process->state != TARGET_OTHER && !process->examining) {
        examine(tracker, process, false);
    }
}

struct tracked *tracker_find_pid(const struct tracker *tracker, pid_t pid)
{
    struct target target;

    if (sampler_get_target(tracker->sampler, pid, &target) < 0)
        return NULL;
    return tracker_find(tracker, target.id);
}

void tracker_reset_counts(struct tracker *tracker)
{
    tracker->python_count = tracker->skipped_count = 0;
    idmap_for_each(entry, &tracker->processes) {
        const struct tracked *process = entry->pointer;

        tracker->python_count += !process->ended && process->state == TARGET_PYTHON;
        tracker->skipped_count += !process->ended && process->state == TARGET_UNSUPPORTED;
    }
}

static void make_up_for_lost_notices(struct tracker *tracker)
{
    struct idmap roots = tracker->roots;
    struct target target;

    idmap_for_each(entry, &tracker->processes) {
        if (!get_target(tracker, entry->id, &target))
            mark_ended(tracker, entry->pointer);
    }
    tracker->roots = (struct idmap){0};
    idmap_for_each(root, &roots) {
        if (sampler_get_target(tracker->sampler, (pid_t)root->id, &target) == 0 &&
            target.verdict.flags & TARGET_ROOT)
            idmap_insert(&tracker->roots, root->id);
    }
    idmap_release(&roots);
}

static bool forget_if_due(struct idmap_entry *entry, void *now_ns)
{
    struct tracked *process = entry->pointer;

    if (process->forget_ns == 0 || process->forget_ns > *(uint64_t *)now_ns) {
        thread_set_sweep(&process->threads, *(uint64_t *)now_ns);
        return false;
    }
    tracked_free(process);
    return true;
}

void tracker_sweep(struct tracker *tracker, uint64_t now_ns)
{
    struct sampler_stats stats;

    sampler_get_stats(tracker->sampler, &stats);
    if (stats.counters.notices_lost != tracker->notices_lost)
        make_up_for_lost_notices(tracker);
    tracker->notices_lost = stats.counters.notices_lost;
    tracker->lifecycle_missed = stats.lifecycle_missed;
    idmap_remove_if(&tracker->processes, forget_if_due, &now_ns);
}

int tracker_init(struct tracker *tracker, struct loop *loop, struct pool *pool,
                 void (*on_python)(void *context, struct tracked *process), void *context)
{
    int result = schedule_init(&tracker->retries, loop, retry, tracker);

    tracker->pool = pool;
    tracker->on_python = on_python;
    tracker->context = context;
    if (result == 0)
        result = python_binaries_new(&tracker->binaries);
    return result < 0 ? result : container_names_new(&tracker->container_names);
}

void tracker_release(struct tracker *tracker, bool idle)
{
    idmap_release_with(&tracker->processes, tracked_free);
    idmap_release(&tracker->roots);
    idmap_release(&tracker->warned);
    schedule_release(&tracker->retries);
    selector_free(tracker->selector);
    if (idle) {
        service_namer_free(tracker->service_namer);
        container_names_free(tracker->container_names);
        python_binaries_free(tracker->binaries);
    }
}

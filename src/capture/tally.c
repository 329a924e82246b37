/* Labels and counts samples, or puts them aside while a job finds out what they need. */
#include "capture/tally.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "profile/timeline.h"

static int intern_text(struct profile *profile, const char *text)
{
    return text ? profile_intern_string(profile, text, strlen(text)) : 0;
}

/* `process` and `thread` may be NULL. */
static int intern_labels(const struct tally *tally, const struct count *count,
                         const struct tracked *process, const struct thread *thread)
{
    static const struct process_info no_info;
    const struct process_info *info = process ? &process->info : &no_info;
    const struct python_build *build = process ? process->runtime.build : NULL;
    char pid[16], tid[16];

    snprintf(pid, sizeof(pid), "%u", target_id_pid(count->process));
    snprintf(tid, sizeof(tid), "%u", count->tid);

    const char *texts[][2] = {
        {"service", info->service},
        {"pid", pid},
        {"tid", tid},
        {"thread", thread ? thread->name : NULL},
        {"python", build ? python_build_version(build) : NULL},
        {"container_id", info->container_id},
        {"container", info->container},
        {"pod", info->pod},
        {"namespace", info->namespace},
        {"node", tally->node},
    };
    struct profile *profile = tally->stacks->profile;
    struct profile_label labels[ARRAY_SIZE(texts)];

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        int key = intern_text(profile, texts[i][0]), value = intern_text(profile, texts[i][1]);

        if (key < 0 || value < 0)
            return -ENOSPC;
        labels[i] = (struct profile_label){(uint32_t)key, (uint32_t)value};
    }
    return profile_intern_labels(profile, labels, ARRAY_SIZE(labels));
}

/* `time_ns` is 0 where it is not known. */
static void record(struct tally *tally, struct resolved_stack resolved, int labels,
                   uint64_t samples, uint64_t time_ns)
{
    const struct stacks *stacks = tally->stacks;
    struct profile_timeline *timeline = profile_timeline(stacks->profile);
    int64_t values[] = {(int64_t)samples, (int64_t)(samples * tally->period_ns)};
    uint64_t dropped_before = timeline->dropped;

    if (labels < 0 || profile_add(stacks->profile, resolved.stack, (uint32_t)labels, values) < 0) {
        resolved = (struct resolved_stack){stacks->unknown, LOSS_PROFILE_FULL};
        labels = 0;
        profile_add(stacks->profile, resolved.stack, 0, values);
    }
    if (timeline->limit && time_ns)
        profile_timeline_add(timeline, &(struct profile_tick){
                                           .unix_ns = time_ns + tally->unix_offset_ns,
                                           .sample = (uint32_t)profile_find_sample(
                                               stacks->profile, resolved.stack, (uint32_t)labels),
                                           .count = (uint32_t)samples,
                                       });
    else if (timeline->limit)
        timeline->dropped += samples;
    tally->stats->timeline_dropped += timeline->dropped - dropped_before;
    tally->stats->samples += samples;
    tally->stats->losses[resolved.loss] += samples;
    if (resolved.stack == stacks->no_python_frame)
        tally->stats->no_python_frame += samples;
}

/* Returns false if the count should wait, which an `impatient` caller rules out. */
static bool try_count(struct tally *tally, const struct count *count, uint64_t now_ns,
                      bool impatient)
{
    struct tracked *process = tracker_recover(tally->tracker, count->process);
    enum target_state state = process ? process->state : TARGET_OTHER;
    struct resolved_stack resolved;

    if (state == TARGET_UNEXAMINED && !impatient && (!process->ended || process->examining))
        return false;
    /* Until its verdict every new process is counted, and most are not Python. */
    if (count->stack == LOSS_NOT_ATTACHED && (state == TARGET_OTHER || state == TARGET_UNEXAMINED))
        return true;

    struct thread *thread =
        process ? thread_set_get(&process->threads, count->tid, count->thread_id, now_ns) : NULL;
    bool unnamed = thread && namer_request(tally->namer, process, thread, now_ns);

    if ((unnamed && !impatient) ||
        !stacks_resolve(tally->stacks, count->stack, impatient, &resolved))
        return false;

    int labels = thread && thread->labels >= 0 ? thread->labels
                                               : intern_labels(tally, count, process, thread);

    if (thread && state != TARGET_UNEXAMINED)
        thread->labels = labels;
    record(tally, resolved, labels, count->samples, count->time_ns);
    return true;
}

void tally_add(struct tally *tally, const struct count *count, uint64_t now_ns)
{
    if (try_count(tally, count, now_ns, false))
        return;
    if (array_reserve(tally->deferred, tally->deferred_capacity, tally->deferred_count + 1) < 0)
        try_count(tally, count, now_ns, true);
    else
        tally->deferred[tally->deferred_count++] =
            (struct deferred_count){*count, now_ns + PATIENCE_NS};
}

void tally_add_lost(struct tally *tally, enum loss loss, uint64_t samples)
{
    if (samples > 0)
        record(tally, (struct resolved_stack){tally->stacks->unknown, loss}, 0, samples, 0);
}

void tally_retry(struct tally *tally, uint64_t now_ns, bool last_try)
{
    size_t kept = 0;

    for (size_t i = 0; i < tally->deferred_count; i++) {
        const struct deferred_count *deferred = &tally->deferred[i];

        if (!try_count(tally, &deferred->count, now_ns,
                       last_try || now_ns >= deferred->deadline_ns))
            tally->deferred[kept++] = *deferred;
    }
    tally->deferred_count = kept;
}

int tally_init(struct tally *tally)
{
    idmap_for_each(process, &tally->tracker->processes) {
        idmap_for_each(entry, &((struct tracked *)process->pointer)->threads.by_tid)
            ((struct thread *)entry->pointer)->labels = -1;
    }
    gethostname(tally->node, sizeof(tally->node) - 1);
    /* Where samples go once the profile is full. */
    return profile_add(tally->stacks->profile, tally->stacks->unknown, 0, (int64_t[]){0, 0});
}

void tally_release(struct tally *tally)
{
    free(tally->deferred);
}

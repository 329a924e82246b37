/* Merges the pool's samples, and the request's own in the gaps between them. */
#include "capture/trace/request_profile.h"

#include <inttypes.h>

#include "base/clock.h"
#include "context.h"
#include "profile/merge.h"
#include "target.h"

#define CONDITION_BYTES 48

static bool drops_label(const void *context, const char *key)
{
    (void)context;
    return label_names_task(key);
}

/* Adds the samples in the range that have both labels. `second` may be NULL. */
static int take_samples(const struct request_cut *cut, struct time_range range, const char *first,
                        const char *second, struct merge *merge, struct error *error)
{
    const char *const where[] = {first, second};
    uint64_t start_ns = cut->range.since_unix_ns;
    uint64_t length_ns = cut->range.until_unix_ns - start_ns;
    int result = cut->window_count > 0 ? 0 : error_no_memory(error);

    merge->filter = (struct profile_filter){range, where, .where_count = second ? 2 : 1};
    for (size_t i = 0; result == 0 && i < cut->window_count; i++) {
        /* A sample that waited for its names lies in a later window than its time. */
        profile_set_span(cut->windows[i].profile, start_ns - NS_PER_SECOND,
                         length_ns + 2 * NS_PER_SECOND);
        result = merge_add(merge, cut->windows[i].profile, error);
    }
    merge->filter = (struct profile_filter){.range = cut->range};
    return result;
}

/* The span within the request, less what earlier spans with the same frame have covered. */
static struct time_range range_of(const struct request_cut *cut, const struct task_span *span)
{
    uint64_t offset_ns = cut->range.since_unix_ns - cut->begin->time_ns, since_ns = span->since_ns;
    uint64_t end_ns = cut->range.until_unix_ns - offset_ns;
    uint64_t until_ns = span->until_ns && span->until_ns < end_ns ? span->until_ns : end_ns;

    for (const struct task_span *other = cut->tasks->spans; other < span; other++) {
        if (other->frame == span->frame && (other->until_ns ?: end_ns) > since_ns)
            since_ns = other->until_ns ?: end_ns;
    }
    return (struct time_range){since_ns + offset_ns, until_ns + offset_ns};
}

static int take_own(const struct request_cut *cut, struct merge *merge, struct error *error)
{
    char thread[CONDITION_BYTES], task[CONDITION_BYTES];

    snprintf(thread, sizeof(thread), "tid=%u", cut->begin->tid);
    snprintf(task, sizeof(task), TRACED_SOCKET_KEY "=%u", (uint32_t)cut->begin->record.id);

    int result =
        take_samples(cut, cut->range, thread, cut->tasks->count > 0 ? task : NULL, merge, error);

    for (size_t i = 0; result == 0 && i < cut->tasks->count; i++) {
        const struct task_span *span = &cut->tasks->spans[i];
        struct time_range range = range_of(cut, span);

        snprintf(task, sizeof(task), TRACED_TASK_KEY "=%" PRIu64, span->frame);
        if (range.since_unix_ns < range.until_unix_ns)
            result = take_samples(cut, range, thread, task, merge, error);
    }
    return result;
}

static int by_time(const void *a, const void *b)
{
    const struct profile_tick *left = a, *right = b;

    return (left->unix_ns > right->unix_ns) - (left->unix_ns < right->unix_ns);
}

static int fill_gaps(struct profile *pool, const struct profile *own, struct time_range range,
                     struct profile **out, struct error *error)
{
    auto_with(merge_release) struct merge merge = {.limit_bytes = PROFILE_UNLIMITED};
    const struct profile_timeline *timeline = profile_timeline(pool);
    uint64_t period_ns = profile_period_ns(pool), free_ns = range.since_unix_ns;
    int result = merge_add(&merge, pool, error);

    qsort(timeline->ticks, timeline->count, sizeof(*timeline->ticks), by_time);
    for (size_t i = 0; result == 0 && i <= timeline->count; i++) {
        const struct profile_tick tick = i < timeline->count
                                             ? timeline->ticks[i]
                                             : (struct profile_tick){range.until_unix_ns, 0, 0};

        /* Ticks do not keep step with the instants of waits, so a shorter gap is none. */
        merge.filter.range = (struct time_range){free_ns, tick.unix_ns};
        if (tick.unix_ns >= free_ns + period_ns)
            result = merge_add(&merge, own, error);
        if (free_ns < tick.unix_ns + tick.count * period_ns)
            free_ns = tick.unix_ns + tick.count * period_ns;
    }
    if (result == 0)
        *out = merge_finish(&merge);
    return result;
}

int request_profile_make(const struct request_cut *cut, struct profile **out, struct error *error)
{
    auto_with(merge_release) struct merge of_own = {.limit_bytes = PROFILE_UNLIMITED,
                                                    .drops_label = drops_label};
    auto_with(merge_release) struct merge of_pool = of_own;
    char process[CONDITION_BYTES];

    snprintf(process, sizeof(process), "pid=%u", target_id_pid(cut->begin->record.process));

    int result = take_own(cut, &of_own, error);

    if (result == 0)
        result = take_samples(cut, cut->range, process, TRACED_POOL_KEY "=" TRACED_POOL_VALUE,
                              &of_pool, error);
    if (result < 0)
        return result;

    auto_with(profile_freep) struct profile *own = merge_finish(&of_own);
    auto_with(profile_freep) struct profile *pool = merge_finish(&of_pool);

    if (profile_timeline(pool)->count > 0)
        return fill_gaps(pool, own, cut->range, out, error);
    *out = take_ptr(own);
    return 0;
}

/* Merges profiles, and cuts them to a range of time. */
#include "profile/merge.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "profile/timeline.h"

/* What becomes of one sample. */
struct share {
    uint64_t timed, kept; /* its periods in the timeline, and those of them in the range */
    uint32_t copy;        /* its id in the result plus one, or 0 */
};

/* One profile on its way into another. */
struct addition {
    struct profile_copy copy;
    int columns[PROFILE_MAX_VALUES]; /* for each value of the result, the one of the source */
    bool *chosen;                    /* NULL for all */
    struct share *shares;
    struct time_range range; /* unset unless the timeline is cut */
    bool keeps_untimed;      /* the samples whose ticks were dropped */
    uint64_t untimed;        /* periods that were added without a tick */
};

static void addition_release(struct addition *addition)
{
    profile_copy_release(&addition->copy);
    free(addition->chosen);
    free(addition->shares);
}

void merge_release(struct merge *merge)
{
    profile_free(merge->profile);
    free(merge->spans);
}

static uint64_t period_ns(const struct profile *profile)
{
    const struct profile_header *header = profile_get_header(profile);
    const char *unit = profile_get_string(profile, header->period_type.unit);

    return strcmp(unit, "nanoseconds") == 0 ? (uint64_t)header->period : 0;
}

/* How many of a tick's periods start before `unix_ns`. */
static uint32_t periods_before(struct profile_tick tick, uint64_t step_ns, uint64_t unix_ns)
{
    uint64_t count;

    if (unix_ns <= tick.unix_ns)
        return 0;
    count = step_ns ? (unix_ns - tick.unix_ns - 1) / step_ns + 1 : tick.count;
    return count < tick.count ? (uint32_t)count : tick.count;
}

static struct profile_tick cut_tick(struct profile_tick tick, uint64_t step_ns,
                                    struct time_range range)
{
    uint32_t first = periods_before(tick, step_ns, range.since_unix_ns);
    uint32_t end =
        range.until_unix_ns ? periods_before(tick, step_ns, range.until_unix_ns) : tick.count;

    return (struct profile_tick){tick.unix_ns + first * step_ns, tick.sample,
                                 end > first ? end - first : 0};
}

/* Returns the time of the earliest tick. */
static uint64_t count_periods(struct addition *addition)
{
    const struct profile_timeline *timeline = profile_get_timeline(addition->copy.from);
    uint64_t step_ns = period_ns(addition->copy.from), earliest_ns = UINT64_MAX;

    for (size_t i = 0; i < timeline->count; i++) {
        struct profile_tick tick = timeline->ticks[i];

        addition->shares[tick.sample].timed += tick.count;
        addition->shares[tick.sample].kept += cut_tick(tick, step_ns, addition->range).count;
        if (tick.unix_ns < earliest_ns)
            earliest_ns = tick.unix_ns;
    }
    return earliest_ns;
}

/* `counted` is the index of the value that counts periods, or negative. */
static int add_sample(struct addition *addition, uint32_t id, int counted)
{
    const struct profile_sample *sample = profile_get_sample(addition->copy.from, id);
    struct profile *to = addition->copy.to;
    struct share *share = &addition->shares[id];
    uint64_t all = share->timed, untimed, kept;
    int64_t values[PROFILE_MAX_VALUES], any = 0;
    int labels, stack, result;

    if (counted >= 0 && sample->values[counted] > (int64_t)all)
        all = (uint64_t)sample->values[counted];
    untimed = addition->keeps_untimed ? all - share->timed : 0;
    kept = share->kept + untimed;
    for (size_t i = 0; i < profile_get_header(to)->value_count; i++) {
        values[i] = sample->values[addition->columns[i]];
        if (kept < all)
            values[i] = (int64_t)((__int128)values[i] * kept / all);
        any |= values[i];
    }
    if (any == 0 || (all == 0 && !addition->keeps_untimed))
        return 0;
    labels = profile_copy_labels(&addition->copy, sample->labels);
    stack = labels < 0 ? labels : profile_copy_stack(&addition->copy, 0, sample->stack);
    result = stack < 0 ? stack : profile_add(to, (uint32_t)stack, (uint32_t)labels, values);
    if (result == 0 && share->timed != 0)
        share->copy = (uint32_t)profile_find_sample(to, (uint32_t)stack, (uint32_t)labels) + 1;
    addition->untimed += untimed;
    return result;
}

static void add_ticks(const struct addition *addition)
{
    const struct profile_timeline *source = profile_get_timeline(addition->copy.from);
    struct profile_timeline *timeline = profile_timeline(addition->copy.to);
    uint64_t step_ns = period_ns(addition->copy.from);
    /* A timeline has one period for all of its ticks. */
    bool fits = step_ns == period_ns(addition->copy.to);

    timeline->limit = PROFILE_MAX_SAVED_TICKS;
    for (size_t i = 0; i < source->count; i++) {
        struct profile_tick tick =
            cut_tick(source->ticks[(source->oldest + i) % source->count], step_ns, addition->range);

        if (tick.count == 0 || addition->shares[tick.sample].copy == 0)
            continue;
        tick.sample = addition->shares[tick.sample].copy - 1;
        if (fits)
            profile_timeline_add(timeline, &tick);
        else
            timeline->dropped += tick.count;
    }
}

static int prepare_shares(struct addition *addition)
{
    addition->shares =
        calloc(profile_count(addition->copy.from).samples + (size_t)1, sizeof(*addition->shares));
    return addition->shares ? 0 : -ENOMEM;
}

static int add_samples(struct addition *addition)
{
    const struct profile *from = addition->copy.from;
    uint32_t count = profile_count(from).samples;
    int counted = profile_find_value(from, "samples"), result = 0;

    for (uint32_t id = 0; result == 0 && id < count; id++) {
        if (!addition->chosen || addition->chosen[id])
            result = add_sample(addition, id, counted);
    }
    if (result == 0 && profile_get_timeline(from)->limit != 0)
        add_ticks(addition);
    return result;
}

/* Starts the result anew, with the header of `from` and the value types that `keep` has >= 0. */
static int restart(struct merge *merge, struct addition *addition, const int *keep)
{
    struct profile_header header;
    size_t count = 0;
    int result = profile_new(merge->limit_bytes, &merge->profile);

    addition->copy.to = merge->profile;
    if (result == 0)
        result = profile_copy_header(&addition->copy);
    if (result < 0)
        return result;
    header = *profile_get_header(merge->profile);
    for (size_t i = 0; i < header.value_count; i++) {
        if (keep[i] >= 0) {
            addition->columns[count] = (int)i;
            header.value_types[count++] = header.value_types[i];
        } else if (header.value_types[i].type == header.shown_type) {
            header.shown_type = 0;
        }
    }
    header.value_count = count;
    return profile_set_header(merge->profile, &header);
}

static int narrow(struct merge *merge, const int *keep)
{
    auto_with(profile_freep) struct profile *wide = take_ptr(merge->profile);
    auto_with(addition_release) struct addition addition = {
        .copy = {.from = wide},
        .keeps_untimed = true,
    };
    int result = restart(merge, &addition, keep);

    merge->lost_value_types = true;
    if (result == 0)
        result = prepare_shares(&addition);
    if (result != 0)
        return result;
    count_periods(&addition);
    profile_timeline(merge->profile)->dropped = profile_get_timeline(wide)->dropped;
    return add_samples(&addition);
}

static int match_columns(struct merge *merge, struct addition *addition, struct error *error)
{
    const struct profile *from = addition->copy.from;
    const char *only = merge->filter.value_type;
    int chosen = only ? profile_find_value(from, only) : 0, keep[PROFILE_MAX_VALUES], result;

    if (chosen < 0) {
        auto_buffer struct buffer types = {0};

        profile_list_values(from, &types);
        return error_set(error, -EINVAL, "it has no sample type '%.100s'. It has %s.", only,
                         buffer_string(&types));
    }
    if (!merge->profile) {
        for (int i = 0; i < PROFILE_MAX_VALUES; i++)
            keep[i] = !only || i == chosen ? i : -ENOENT;
        return restart(merge, addition, keep);
    }
    result = profile_match_values(merge->profile, from, keep, error);
    for (size_t i = 0; result == 0 && i < profile_get_header(merge->profile)->value_count; i++) {
        if (keep[i] < 0) {
            result = narrow(merge, keep);
            break;
        }
    }
    if (result == 0 && !only &&
        profile_get_header(from)->value_count > profile_get_header(merge->profile)->value_count)
        merge->lost_value_types = true;
    addition->copy.to = merge->profile;
    return result < 0 ? result
                      : profile_match_values(merge->profile, from, addition->columns, error);
}

/* Decides how the range applies to the profile, and gives the span that will be taken. */
static struct time_range plan_cut(struct merge *merge, struct addition *addition,
                                  struct time_range span)
{
    const struct profile_timeline *timeline = profile_get_timeline(addition->copy.from);
    struct time_range range = merge->filter.range;
    bool cuts_start = range.since_unix_ns > span.since_unix_ns;
    bool cuts_end = range.until_unix_ns != 0 && range.until_unix_ns < span.until_unix_ns;
    uint64_t earliest_ns;

    if (timeline->limit != 0)
        addition->range = (struct time_range){cuts_start ? range.since_unix_ns : 0,
                                              cuts_end ? range.until_unix_ns : 0};
    earliest_ns = count_periods(addition);
    /* What a ring has dropped lies before its earliest tick, and cannot be cut. */
    addition->keeps_untimed = !time_range_is_set(addition->range) ||
                              (timeline->dropped != 0 && range.since_unix_ns < earliest_ns);
    if (!addition->keeps_untimed) {
        if (cuts_start)
            span.since_unix_ns = range.since_unix_ns;
    } else if (cuts_start || (cuts_end && range.until_unix_ns < earliest_ns)) {
        merge->uncut++;
    }
    if (cuts_end && (!addition->keeps_untimed || range.until_unix_ns >= earliest_ns))
        span.until_unix_ns = range.until_unix_ns;
    else if (cuts_end && earliest_ns < span.until_unix_ns)
        span.until_unix_ns = earliest_ns;
    return span;
}

static int note_span(struct merge *merge, struct time_range span)
{
    merge->lacks_length |= span.until_unix_ns == span.since_unix_ns;
    if (span.since_unix_ns == 0) {
        merge->undated_ns += span.until_unix_ns;
        return 0;
    }
    if (array_reserve(merge->spans, merge->span_capacity, merge->span_count + 1) < 0)
        return -ENOMEM;
    merge->spans[merge->span_count++] = span;
    return 0;
}

static void note_offer(struct merge *merge, const struct profile *profile, struct time_range span)
{
    if (merge->saved.group_count == 0)
        profile_view_add_saved_groups(&merge->saved, profile);
    merge->had_samples |= profile_count(profile).samples != 0;
    if (merge->extent.since_unix_ns == 0 || span.since_unix_ns < merge->extent.since_unix_ns)
        merge->extent.since_unix_ns = span.since_unix_ns;
    if (span.until_unix_ns > merge->extent.until_unix_ns)
        merge->extent.until_unix_ns = span.until_unix_ns;
}

static int take(struct merge *merge, const struct profile *profile, struct error *error)
{
    const struct profile_header *header = profile_get_header(profile);
    struct time_range span = {header->start_unix_ns, header->start_unix_ns + header->duration_ns};
    auto_with(addition_release) struct addition addition = {.copy = {.from = profile}};
    bool overlaps =
        time_range_overlaps(merge->filter.range, header->start_unix_ns, header->duration_ns);
    int64_t period;
    int result;

    note_offer(merge, profile, span);
    /* A profile outside the range lends its header only for as long as none is inside. */
    if (!overlaps && merge->profile)
        return 0;
    if (merge->taken == 0)
        profile_free(take_ptr(merge->profile));
    result = match_columns(merge, &addition, error);
    if (result < 0 || !overlaps)
        return result;
    if (merge->taken++ > 0) /* it was that of one profile */
        profile_set_title(merge->profile, "");
    period = profile_get_header(merge->profile)->period;
    merge->periods_differ |= period != 0 && header->period != 0 && period != header->period;
    result = prepare_shares(&addition);
    if (result == 0)
        result = note_span(merge, plan_cut(merge, &addition, span));
    if (result == 0 && (merge->filter.where_count != 0 || merge->filter.focus))
        result = profile_filter_choose(&merge->filter, profile, &addition.chosen);
    if (result == 0)
        result = add_samples(&addition);
    merge->untimed += addition.untimed;
    return result;
}

int merge_add(struct merge *merge, const struct profile *profile, struct error *error)
{
    int result;

    if (time_range_is_set(merge->filter.range) && profile_get_header(profile)->start_unix_ns == 0)
        return error_set(error, -EINVAL,
                         "it does not say when it was recorded. Leave out the range of time, or "
                         "record as pprof.");
    result = take(merge, profile, error);
    if (result == -ENOSPC)
        return error_set(error, result,
                         "the merged stacks take more than %zu MiB, which is the limit. Give fewer "
                         "profiles, or a filter.",
                         merge->limit_bytes >> 20);
    return result == -ENOMEM ? error_no_memory(error) : result;
}

static int compare_spans(const void *left, const void *right)
{
    const struct time_range *a = left, *b = right;

    return a->since_unix_ns < b->since_unix_ns ? -1 : a->since_unix_ns > b->since_unix_ns;
}

struct profile *merge_finish(struct merge *merge)
{
    struct profile_timeline *timeline = profile_timeline(merge->profile);
    uint64_t covered_ns = merge->undated_ns, end_ns = 0;

    if (merge->span_count > 1)
        qsort(merge->spans, merge->span_count, sizeof(*merge->spans), compare_spans);
    for (size_t i = 0; i < merge->span_count; i++) {
        struct time_range span = merge->spans[i];

        if (span.until_unix_ns <= end_ns)
            continue;
        covered_ns +=
            span.until_unix_ns - (span.since_unix_ns > end_ns ? span.since_unix_ns : end_ns);
        end_ns = span.until_unix_ns;
    }
    profile_set_span(merge->profile, merge->span_count ? merge->spans[0].since_unix_ns : 0,
                     merge->lacks_length ? 0 : covered_ns);
    if (timeline->limit != 0)
        timeline->dropped += merge->untimed;
    return take_ptr(merge->profile);
}

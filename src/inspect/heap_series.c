/* Keeps each path's bytes over the censuses, and tells growth from what comes and goes. */
#include "inspect/heap_series.h"

#include <errno.h>

#include "base/array.h"

/* A census belongs to an end of the series if it lies within one part in this many of the span. */
#define END_PARTS 6
/* A change must be more than this many times the largest move against it. */
#define NOISE_FACTOR 2
#define MIN_STEADY_RISES 3
#define MIN_CENSUSES_HELD 5
/* A holder is calm if its change is this many times what came and went under it. */
#define CALM_FACTOR 16
/* In a steady change, at most one pair of censuses in this many lacks a third of the mean pace. */
#define PAIRS_PER_SLOW_PAIR 6

void heap_series_release(struct heap_series *series)
{
    heap_census_release(&series->first);
    heap_census_release(&series->last);
    free(series->first_bytes);
    idmap_release_with(&series->changed, free);
    *series = (struct heap_series){0};
}

int heap_series_add(struct heap_series *series, const struct heap_paths *paths,
                    struct heap_census *census, uint64_t time_ns)
{
    auto_free int64_t *bytes = calloc(paths->count + 1, sizeof(*bytes));
    struct heap_census *kept = series->count == 0 ? &series->first : &series->last;

    if (!bytes || series->count == HEAP_MAX_CENSUSES)
        return -ENOMEM;
    for (size_t i = 0; i < census->count; i++)
        bytes[census->rows[i].path] += census->rows[i].bytes;
    for (size_t path = 1; series->count > 0 && path < paths->count; path++) {
        int64_t first = path < series->first_path_count ? series->first_bytes[path] : 0;
        int64_t *history = idmap_pointer(&series->changed, path);

        if (!history && bytes[path] != first) {
            history = idmap_get_or_new(&series->changed, path, HEAP_MAX_CENSUSES * sizeof(*bytes));
            if (!history)
                return -ENOMEM;
            for (size_t i = 0; i < series->count; i++)
                history[i] = first;
        }
        if (history)
            history[series->count] = bytes[path];
    }
    series->times_ns[series->count] = time_ns;
    if (series->count++ == 0) {
        series->first_bytes = take_ptr(bytes);
        series->first_path_count = paths->count;
    }
    heap_census_release(kept);
    *kept = *census;
    *census = (struct heap_census){0};
    return 0;
}

struct trend {
    int64_t largest_fall;
    unsigned rises;
};

static struct trend trend_without(const int64_t *values, size_t count, size_t left_out)
{
    struct trend trend = {0};
    int64_t peak = values[0];

    for (size_t i = 1; i < count; i++) {
        if (i == left_out)
            continue;
        trend.rises += values[i] > peak;
        peak = values[i] > peak ? values[i] : peak;
        if (peak - values[i] > trend.largest_fall)
            trend.largest_fall = peak - values[i];
    }
    return trend;
}

/* The least that the values rose by, whichever census of each end is believed. */
static int64_t least_rise(const int64_t *values, const uint64_t *times_ns, size_t count,
                          size_t left_out)
{
    uint64_t reach_ns = (times_ns[count - 1] - times_ns[0]) / END_PARTS;
    int64_t first = values[0], last = values[count - 1];

    if (count > 2 && left_out != 1 && times_ns[1] - times_ns[0] < reach_ns && values[1] > first)
        first = values[1];
    if (count > 2 && left_out != count - 2 &&
        times_ns[count - 1] - times_ns[count - 2] < reach_ns && values[count - 2] < last)
        last = values[count - 2];
    return last - first;
}

/* Frames and tasks come and go with requests, so one rise of theirs proves little. */
static bool holder_lasts(const int64_t *bytes, size_t count, enum heap_tier tier)
{
    size_t held = 0;

    /* A fall in what C holds may be a move, as when a dict is untracked, and offsets the rise. */
    if (tier == TIER_C && bytes[count - 1] < bytes[0])
        return true;
    while (held < count && bytes[count - 1 - held] > 0)
        held++;
    if (tier == TIER_VARIABLE)
        return true;
    return held >= MIN_CENSUSES_HELD &&
           (held == count || (tier != TIER_THREAD && tier != TIER_CALLEE));
}

bool heap_change_lasts(const int64_t *bytes, const uint64_t *times_ns, size_t count,
                       enum heap_tier tier)
{
    int64_t values[HEAP_MAX_CENSUSES] = {0}, rise;
    struct trend trend;

    /* A fall is judged as a rise is. */
    for (size_t i = 0; i < count; i++)
        values[i] = bytes[count - 1] < bytes[0] ? -bytes[i] : bytes[i];
    rise = least_rise(values, times_ns, count, 0);
    trend = trend_without(values, count, 0);
    if (rise > NOISE_FACTOR * trend.largest_fall &&
        (trend.rises >= MIN_STEADY_RISES || holder_lasts(bytes, count, tier)))
        return true;
    /* Steady growth may have one odd census, which was torn or met a burst. */
    for (size_t odd = 1; odd + 1 < count; odd++) {
        rise = least_rise(values, times_ns, count, odd);
        trend = trend_without(values, count, odd);
        if (rise > NOISE_FACTOR * trend.largest_fall && trend.rises > MIN_STEADY_RISES)
            return true;
    }
    return false;
}

static bool is_steady(const int64_t *bytes, const uint64_t *times_ns, size_t count)
{
    double whole = (double)(bytes[count - 1] - bytes[0]);
    double span_ns = (double)(times_ns[count - 1] - times_ns[0]);
    size_t pairs = 0, slow_pairs = 0;

    for (size_t i = 0; i < count; i++) {
        for (size_t j = i + 1; j < count; j++, pairs++)
            slow_pairs += 3 * (double)(bytes[j] - bytes[i]) / whole <
                          (double)(times_ns[j] - times_ns[i]) / span_ns;
    }
    return slow_pairs * PAIRS_PER_SLOW_PAIR <= pairs;
}

bool heap_holder_changed(const int64_t *bytes, const uint64_t *times_ns, size_t count,
                         int64_t churn_bytes)
{
    int64_t whole = bytes[count - 1] - bytes[0];
    bool is_calm = llabs(whole) > CALM_FACTOR * churn_bytes;

    if (whole == 0 || count < 4)
        return is_calm;
    /* The last census alone may have met a burst, so the one before must show some of it. */
    return (is_calm && 4 * (bytes[count - 2] - bytes[0]) / whole >= 1) ||
           is_steady(bytes, times_ns, count);
}

/*
 * Garbage is no leak while the collector is on, however long that takes to come round. Nor are the
 * objects of running frames, which are all that a flat root of the interpreter has.
 */
static bool can_leak(const struct heap_series *series, const struct heap_path *path)
{
    if (path->tier == TIER_GARBAGE)
        return !series->last.collects;
    return path->tier != TIER_INTERPRETER || !(path->flags & PATH_IS_FLAT);
}

/* The sums over those of a holder's paths that ever changed. */
struct holder {
    int64_t bytes[HEAP_MAX_CENSUSES];
    int64_t churn_bytes;   /* that came and went again */
    int64_t lasting_bytes; /* the change of the paths that were chosen */
    bool is_held_from_c;
    bool agrees;
};

/* All that C holds has the holder 0, which is no id. */
static uint64_t holder_id(const struct heap_paths *paths, uint64_t path)
{
    return 1 + (uint64_t)heap_path_holder(paths, (uint32_t)path);
}

static void add_to_holder(struct holder *holder, const int64_t *bytes, size_t count, bool lasts)
{
    int64_t change = bytes[count - 1] - bytes[0], moved = 0;

    for (size_t i = 0; i < count; i++) {
        holder->bytes[i] += bytes[i];
        moved += i ? llabs(bytes[i] - bytes[i - 1]) : 0;
    }
    holder->churn_bytes += (moved - llabs(change)) / 2;
    holder->lasting_bytes += lasts ? change : 0;
}

/* Among the many paths of a holder that churns, some rise by chance. So their sum must agree. */
static bool holder_agrees(const struct heap_series *series, const struct holder *holder)
{
    int64_t lasting = holder->lasting_bytes;

    /* Falls in what C holds were not judged, and serve only to offset rises. */
    return (holder->is_held_from_c ? lasting : llabs(lasting)) >= HEAP_MIN_CHANGE_BYTES &&
           (lasting > 0) == (holder->bytes[series->count - 1] > holder->bytes[0]) &&
           heap_holder_changed(holder->bytes, series->times_ns, series->count, holder->churn_bytes);
}

static int choose_paths(const struct heap_series *series, const struct heap_paths *paths,
                        bool *chosen)
{
    struct idmap holders = {0};
    int result = 0;

    idmap_for_each(entry, &series->changed) {
        const struct heap_path *path = &paths->items[entry->id];
        struct holder *holder;

        if (!entry->pointer || !can_leak(series, path))
            continue;
        holder = idmap_get_or_new(&holders, holder_id(paths, entry->id), sizeof(*holder));
        if (!holder) {
            result = -ENOMEM;
            continue;
        }
        chosen[entry->id] =
            heap_change_lasts(entry->pointer, series->times_ns, series->count, path->tier);
        holder->is_held_from_c = path->tier == TIER_C;
        add_to_holder(holder, entry->pointer, series->count, chosen[entry->id]);
    }
    idmap_for_each(entry, &holders) {
        struct holder *holder = entry->pointer;

        if (holder)
            holder->agrees = holder_agrees(series, holder);
    }
    idmap_for_each(entry, &series->changed) {
        const struct holder *holder =
            chosen[entry->id] ? idmap_pointer(&holders, holder_id(paths, entry->id)) : NULL;

        chosen[entry->id] = holder && holder->agrees;
    }
    idmap_release_with(&holders, free);
    return result;
}

static int add_rows(const struct heap_census *census, const bool *chosen, int sign,
                    struct idmap *indexes, struct heap_census *out)
{
    array_for_each(row, census->rows, census->count) {
        struct heap_row *sum;

        if (!chosen[row->path])
            continue;
        if (!(sum = heap_census_row(out, indexes, row->path, row->type)))
            return -ENOMEM;
        sum->objects += sign * row->objects;
        sum->bytes += sign * row->bytes;
    }
    return 0;
}

int heap_series_change(const struct heap_series *series, const struct heap_paths *paths,
                       struct heap_census *out)
{
    const struct heap_census *first = &series->first, *last = &series->last;
    auto_free bool *chosen = calloc(paths->count + 1, sizeof(*chosen));
    auto_with(idmap_release) struct idmap indexes = {0};

    if (!chosen || choose_paths(series, paths, chosen) < 0 ||
        add_rows(last, chosen, 1, &indexes, out) < 0 ||
        add_rows(first, chosen, -1, &indexes, out) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < PART_COUNT; i++)
        out->parts[i] = last->parts[i] - first->parts[i];
    out->objects = first->objects + last->objects;
    out->torn = first->torn + last->torn;
    out->swapped = first->swapped + last->swapped;
    out->is_cut = first->is_cut || last->is_cut;
    return 0;
}

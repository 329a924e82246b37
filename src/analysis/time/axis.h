/*
 * A history's activity over time: the total of each window, by the labels that last. It needs no
 * timeline, so it covers any span. A source is one history, which is one host.
 */
#pragma once

#include "base/idmap.h"
#include "profile/filter.h"

struct axis_window {
    uint64_t start_ns, duration_ns;
    uint32_t source;
    size_t first_cell; /* its cells end where the next window's begin */
};

struct axis_cell {
    uint32_t labels; /* in the axis's symbols */
    bool is_idle;
    int64_t value;
};

/* The windows in which one process was sampled. */
struct axis_life {
    uint32_t source, service, pid; /* the service is a string of the axis's symbols */
    uint32_t window_count;
    uint64_t first_ns, last_ns; /* the starts of the first and the last */
};

/* All zeroes is an empty axis. */
struct time_axis {
    struct time_range range; /* that was asked for; a part that no window covers is a gap */
    uint32_t source;         /* of what is added next */
    bool hides_idle;         /* for a format that has no switch for idle threads */
    char type[32], unit[32]; /* of the values */
    struct profile *symbols;
    struct axis_window *windows;
    size_t window_count, window_capacity;
    struct axis_cell *cells;
    size_t cell_count, cell_capacity;
    struct axis_life *lives;
    size_t life_count, life_capacity;
    struct idmap life_indexes;
};

void time_axis_release(struct time_axis *axis);

/* These return 0 or a negative errno. */

/* Adds the samples of one window that pass the filter. */
int time_axis_add_profile(struct time_axis *axis, const struct profile *window,
                          const struct profile_filter *filter);

/* For a reader of a stored axis. Cells belong to the latest window. */
int time_axis_add_window(struct time_axis *axis, uint64_t start_ns, uint64_t duration_ns);
int time_axis_add_cell(struct time_axis *axis, struct axis_cell cell);
/* Joins it with what is known of that process. `life.source` is ignored. */
int time_axis_add_life(struct time_axis *axis, struct axis_life life);
/* Takes the type and the unit of the profile's last value. */
void time_axis_name_values(struct time_axis *axis, const struct profile *profile);
/* NULL if memory ran out. */
struct profile *time_axis_symbols(struct time_axis *axis);

static inline size_t time_axis_cells_end(const struct time_axis *axis, size_t window)
{
    return window + 1 < axis->window_count ? axis->windows[window + 1].first_cell
                                           : axis->cell_count;
}

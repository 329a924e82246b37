/* Shares each window among the steps that it overlaps, and finds gaps and restarts. */
#include "analysis/time/plot.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"

#define MAX_MARKS 1000
/* A shorter pause between two windows is only a clock that was set. */
#define MIN_GAP_NS NS_PER_SECOND
/* Fewer windows before a change of processes, and it may be only a series of short jobs. */
#define MIN_WINDOWS_BEFORE_RESTART 3

struct plotter {
    const struct time_axis *axis;
    struct time_plot *plot;
    uint64_t window_ns;     /* the mean */
    double *covered_ns;     /* for each source and step */
    uint32_t *nodes;        /* for each source */
    struct idmap series_of; /* from a cell's key to the index of its series */
};

static void plotter_release(struct plotter *plotter)
{
    free(plotter->covered_ns);
    free(plotter->nodes);
    idmap_release(&plotter->series_of);
}

void time_plot_release(struct time_plot *plot)
{
    for (size_t i = 0; i < plot->series_count; i++)
        free(plot->series[i].rates);
    free(plot->series);
    free(plot->is_recorded);
    free(plot->marks);
    *plot = (struct time_plot){0};
}

/* The plot spans the windows. It grows to the range for a gap, but not for the open window. */
static void choose_steps(struct plotter *plotter, size_t max_steps)
{
    const struct time_axis *axis = plotter->axis;
    struct time_plot *plot = plotter->plot;
    uint64_t start_ns = UINT64_MAX, end_ns = 0, now_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t since_ns = axis->range.since_unix_ns, until_ns = axis->range.until_unix_ns;

    array_for_each(at, axis->windows, axis->window_count) {
        start_ns = at->start_ns < start_ns ? at->start_ns : start_ns;
        end_ns = at->start_ns + at->duration_ns > end_ns ? at->start_ns + at->duration_ns : end_ns;
        plotter->window_ns += at->duration_ns / axis->window_count;
        plot->source_count = at->source >= plot->source_count ? at->source + 1 : plot->source_count;
    }
    until_ns = since_ns && (until_ns == 0 || until_ns > now_ns) ? now_ns : until_ns;
    if (until_ns > end_ns + 2 * plotter->window_ns + MIN_GAP_NS && until_ns <= now_ns)
        end_ns = until_ns;
    /* A history that is far younger than the range would shrink to a sliver. */
    if (since_ns && since_ns + MIN_GAP_NS < start_ns && start_ns - since_ns <= end_ns - start_ns)
        start_ns = since_ns;

    uint64_t whole_windows = (end_ns - start_ns) / (plotter->window_ns ?: 1);

    plot->step_count = whole_windows < max_steps ? whole_windows ?: 1 : max_steps;
    plot->start_ns = start_ns;
    plot->step_ns = (end_ns - start_ns + plot->step_count - 1) / plot->step_count ?: 1;
}

/* Adds `amount` for each nanosecond of overlap, over that step's divisor if there are any. */
static void spread(const struct time_plot *plot, const struct axis_window *window, double amount,
                   const double *divisors, double *out)
{
    uint64_t from_ns = window->start_ns - plot->start_ns, end_ns = from_ns + window->duration_ns;

    for (size_t step = from_ns / plot->step_ns; from_ns < end_ns && step < plot->step_count;
         step++) {
        uint64_t until_ns =
            (step + 1) * plot->step_ns < end_ns ? (step + 1) * plot->step_ns : end_ns;

        out[step] += amount * (double)(until_ns - from_ns) / (divisors ? divisors[step] : 1);
        from_ns = until_ns;
    }
}

static uint64_t key_of(const struct axis_cell *cell)
{
    return ((uint64_t)cell->labels << 1 | cell->is_idle) + 1;
}

static struct plot_series series_of(const struct profile *symbols, const struct axis_cell *cell)
{
    return (struct plot_series){profile_label_id(symbols, cell->labels, "node"),
                                profile_label_id(symbols, cell->labels, "service"),
                                profile_label_id(symbols, cell->labels, "endpoint"),
                                .is_idle = cell->is_idle};
}

static int by_value(const void *left, const void *right)
{
    const struct axis_cell *a = left, *b = right;

    return (a->value < b->value) - (a->value > b->value)
               ?: (key_of(a) > key_of(b)) - (key_of(a) < key_of(b));
}

static int find_series(struct time_plot *plot, struct plot_series wanted)
{
    for (size_t i = 0; i < plot->series_count; i++) {
        const struct plot_series *at = &plot->series[i];

        if (at->node == wanted.node && at->service == wanted.service &&
            at->endpoint == wanted.endpoint && at->is_idle == wanted.is_idle)
            return (int)i;
    }
    /* The last two places are for the rest, idle or not. */
    if (plot->series_count >= PLOT_MAX_SERIES - 2 &&
        (wanted.node | wanted.service | wanted.endpoint))
        return find_series(plot, (struct plot_series){.is_idle = wanted.is_idle});
    wanted.rates = calloc(plot->step_count, sizeof(double));
    if (!wanted.rates)
        return -ENOMEM;
    plot->series[plot->series_count] = wanted;
    return (int)plot->series_count++;
}

/* The largest get their series first. */
static int choose_series(struct plotter *plotter)
{
    const struct time_axis *axis = plotter->axis;
    size_t count = (size_t)profile_count(axis->symbols).label_sets * 2;
    auto_free struct axis_cell *sums = calloc(count + 1, sizeof(*sums));

    if (!sums)
        return -ENOMEM;
    array_for_each(at, axis->cells, axis->cell_count) {
        struct axis_cell *sum = &sums[key_of(at) - 1];

        *sum = (struct axis_cell){at->labels, at->is_idle, profile_sum(sum->value, at->value)};
    }
    qsort(sums, count, sizeof(*sums), by_value);
    for (size_t i = 0; i < count && sums[i].value > 0; i++) {
        int index = find_series(plotter->plot, series_of(axis->symbols, &sums[i]));
        struct idmap_entry *entry = idmap_insert(&plotter->series_of, key_of(&sums[i]));

        if (index < 0 || !entry)
            return -ENOMEM;
        entry->number = (uint64_t)index;
        plotter->plot->series[index].total += (double)sums[i].value;
    }
    return 0;
}

static void fill_rates(struct plotter *plotter)
{
    const struct time_axis *axis = plotter->axis;
    struct time_plot *plot = plotter->plot;

    array_for_each(at, axis->windows, axis->window_count)
        spread(plot, at, 1, NULL, &plotter->covered_ns[at->source * plot->step_count]);
    for (size_t i = 0; i < plot->source_count * plot->step_count; i++)
        plot->is_recorded[i % plot->step_count] |= plotter->covered_ns[i] > 0;
    for (size_t i = 0; i < axis->window_count; i++) {
        const struct axis_window *window = &axis->windows[i];

        for (size_t cell = window->first_cell; cell < time_axis_cells_end(axis, i); cell++) {
            const struct idmap_entry *entry =
                idmap_find(&plotter->series_of, key_of(&axis->cells[cell]));
            struct plot_series *series = entry ? &plot->series[entry->number] : NULL;

            if (!series || window->duration_ns == 0)
                continue;
            spread(plot, window, (double)axis->cells[cell].value / (double)window->duration_ns,
                   &plotter->covered_ns[window->source * plot->step_count], series->rates);
            plotter->nodes[window->source] = series->node ?: plotter->nodes[window->source];
        }
    }
}

static int add_mark(struct time_plot *plot, struct plot_mark mark)
{
    if (plot->mark_count == MAX_MARKS)
        return 0;
    if (array_reserve(plot->marks, plot->mark_capacity, plot->mark_count + 1) < 0)
        return -ENOMEM;
    plot->marks[plot->mark_count++] = mark;
    return 0;
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_source_and_start(const void *left, const void *right)
{
    const struct axis_window *a = left, *b = right;

    return compare(a->source, b->source) ?: compare(a->start_ns, b->start_ns);
}

/* Hosts close their windows at different times, so one missing at the plot's ends is no gap. */
static int find_gaps(struct plotter *plotter)
{
    const struct time_axis *axis = plotter->axis;
    struct time_plot *plot = plotter->plot;
    auto_free struct axis_window *windows = calloc(axis->window_count, sizeof(*windows));
    uint64_t at_end_ns = MIN_GAP_NS + (plot->source_count > 1 ? plotter->window_ns : 0);
    uint64_t covered_ns = 0;
    int result = windows ? 0 : -ENOMEM;

    if (windows)
        qsort(memcpy(windows, axis->windows, axis->window_count * sizeof(*windows)),
              axis->window_count, sizeof(*windows), by_source_and_start);
    for (size_t i = 0; result == 0 && i < axis->window_count; i++) {
        const struct axis_window *at = &windows[i];
        bool is_first = i == 0 || at[-1].source != at->source;
        bool is_last = i + 1 == axis->window_count || at[1].source != at->source;
        uint32_t node = plot->source_count > 1 ? plotter->nodes[at->source] : 0;

        covered_ns = is_first ? plot->start_ns : covered_ns;
        if (at->start_ns > covered_ns + (is_first ? at_end_ns : MIN_GAP_NS))
            result = add_mark(
                plot, (struct plot_mark){PLOT_GAP, covered_ns, at->start_ns - covered_ns, node});
        if (at->start_ns + at->duration_ns > covered_ns)
            covered_ns = at->start_ns + at->duration_ns;
        if (result == 0 && is_last && time_plot_end_ns(plot) > covered_ns + at_end_ns)
            result = add_mark(plot, (struct plot_mark){PLOT_GAP, covered_ns,
                                                       time_plot_end_ns(plot) - covered_ns, node});
    }
    return result;
}

static int by_service_and_birth(const void *left, const void *right)
{
    const struct axis_life *a = left, *b = right;
    int order = compare(a->source, b->source) ?: compare(a->service, b->service);

    return order ?: compare(a->first_ns, b->first_ns) ?: compare(b->last_ns, a->last_ns);
}

/* The window of a restart has both the old processes and the new. */
static int find_restarts(const struct time_axis *axis, struct time_plot *plot)
{
    auto_free struct axis_life *lives = calloc(axis->life_count + 1, sizeof(*lives));
    struct axis_life older = {0}; /* stands for all processes since the service's last restart */
    int result = lives ? 0 : -ENOMEM;

    if (lives && axis->life_count > 0)
        qsort(memcpy(lives, axis->lives, axis->life_count * sizeof(*lives)), axis->life_count,
              sizeof(*lives), by_service_and_birth);
    for (size_t i = 0; result == 0 && i < axis->life_count; i++) {
        const struct axis_life *at = &lives[i];
        bool is_same = i > 0 && older.source == at->source && older.service == at->service;

        if (is_same && (older.last_ns > at->first_ns || at->window_count < 2)) {
            older.last_ns = at->last_ns > older.last_ns ? at->last_ns : older.last_ns;
            older.window_count =
                at->window_count > older.window_count ? at->window_count : older.window_count;
            continue;
        }
        if (is_same && older.window_count >= MIN_WINDOWS_BEFORE_RESTART)
            result = add_mark(plot, (struct plot_mark){PLOT_RESTART, at->first_ns, 0, at->service});
        older = *at;
    }
    return result;
}

/* A stored axis has the processes of all services, whichever were chosen. */
static void drop_others_restarts(struct time_plot *plot)
{
    size_t kept = 0;

    for (size_t i = 0; i < plot->mark_count; i++) {
        bool is_shown = plot->marks[i].kind != PLOT_RESTART;

        for (size_t series = 0; !is_shown && series < plot->series_count; series++)
            is_shown = plot->series[series].service == plot->marks[i].subject;
        if (is_shown)
            plot->marks[kept++] = plot->marks[i];
    }
    plot->mark_count = kept;
}

int time_plot_build(const struct time_axis *axis, size_t max_steps, struct time_plot *out)
{
    auto_with(plotter_release) struct plotter plotter = {axis, out, .window_ns = 0};

    if (!axis || axis->window_count == 0)
        return 0;
    out->symbols = axis->symbols;
    choose_steps(&plotter, max_steps);
    out->is_recorded = calloc(out->step_count, sizeof(bool));
    out->series = calloc(PLOT_MAX_SERIES, sizeof(*out->series));
    plotter.covered_ns = calloc(out->source_count * out->step_count + 1, sizeof(double));
    plotter.nodes = calloc(out->source_count + 1, sizeof(uint32_t));
    if (!out->is_recorded || !out->series || !plotter.covered_ns || !plotter.nodes ||
        choose_series(&plotter) < 0)
        return -ENOMEM;
    fill_rates(&plotter);
    if (find_gaps(&plotter) < 0 || find_restarts(axis, out) < 0)
        return -ENOMEM;
    drop_others_restarts(out);
    return 0;
}

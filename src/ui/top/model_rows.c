/* Makes the rows of the current view: named, filtered and sorted. */
#include <errno.h>
#include <string.h>

#include "analysis/breakdown.h"
#include "analysis/ranking.h"
#include "base/idmap.h"
#include "profile/states.h"
#include "ui/top/model.h"

/* The source view holds this many lines on either side of the cursor. */
#define SOURCE_MARGIN_LINES 500
#define MAX_LINE_BYTES 1024
#define TAB_COLUMNS 8

void model_name_level(const struct model *model, enum level level, uint32_t labels,
                      struct buffer *out)
{
    const char *value = level == LEVEL_HOST ? "all"
                                            : profile_label_value(model->profile, labels,
                                                                  model_level_key(level - 1));
    const char *thread = profile_label_value(model->profile, labels, "thread");

    buffer_puts(out, value[0] ? value : "[unknown]");
    if (level == LEVEL_THREAD && thread[0])
        buffer_printf(out, " %s", thread);
}

const char *model_function_name(const struct model *model, uint32_t function)
{
    return profile_get_string(model->profile, profile_get_function(model->profile, function)->name);
}

void model_name_location(const struct model *model, uint32_t function, int32_t line,
                         struct buffer *out)
{
    const struct profile_function *named = profile_get_function(model->profile, function);
    bool is_short = named->short_path && !(model->host.full_paths && named->path);

    buffer_puts(out,
                profile_get_string(model->profile, is_short ? named->short_path : named->path));
    if (line != 0)
        buffer_printf(out, ":%d", line);
}

static pid_t pid_of(const struct model *model, uint32_t labels)
{
    return (pid_t)strtol(profile_label_value(model->profile, labels, "pid"), NULL, 10);
}

const char *model_command_line(const struct model *model, uint32_t labels)
{
    struct top_text text = model->host.command_line(model->host.context, pid_of(model, labels));

    return text.count > 0 ? text.lines[0] : text.remark;
}

pid_t model_forked_from(const struct model *model, uint32_t labels)
{
    const struct top_host *host = &model->host;
    pid_t parent = host->parent(host->context, pid_of(model, labels));
    auto_free char *command = parent > 0 ? strdup(model_command_line(model, labels) ?: "") : NULL;
    struct top_text text =
        command ? host->command_line(host->context, parent) : (struct top_text){0};

    return text.count > 0 && strcmp(text.lines[0], command) == 0 ? parent : 0;
}

struct top_text model_source(const struct model *model)
{
    uint32_t path = profile_get_function(model->profile, model->view->function)->path;

    return model->host.source(model->host.context, profile_get_string(model->profile, path),
                              model->source_pids);
}

static bool runs_through(const struct profile *profile, uint32_t stack, uint32_t function)
{
    while (stack != 0 && profile_stack_function(profile, stack) != function)
        stack = profile_get_stack(profile, stack)->caller;
    return stack != 0;
}

/* Sums the function's samples, newest first: their processes are the likeliest to be alive. */
static void scan_function(struct model *model)
{
    uint32_t function = model->view->function;
    size_t count = 0;

    model->function_own = model->function_total = 0;
    for (size_t i = model->scoped.count; i-- > 0;) {
        const struct weight *weight = &model->scoped.items[i];
        size_t known = 0;
        pid_t pid;

        if (!runs_through(model->profile, weight->stack, function))
            continue;
        model->function_total += weight->value;
        if (is_state(model->profile, function) ||
            profile_stack_function(model->profile, states_strip(model->profile, weight->stack)) ==
                function)
            model->function_own += weight->value;
        pid = pid_of(model, weight->labels);
        while (known < count && model->source_pids[known] != pid)
            known++;
        if (known == count && count < TOP_MAX_SOURCE_PIDS)
            model->source_pids[count++] = pid;
    }
    while (count < TOP_MAX_SOURCE_PIDS)
        model->source_pids[count++] = 0;
}

static void append_source_line(const struct top_text *source, int32_t line, bool indented,
                               struct buffer *out)
{
    const char *text = line >= 1 && (size_t)line <= source->count ? source->lines[line - 1] : "";
    size_t start = out->size;

    for (text += indented ? 0 : strspn(text, " \t"); *text && out->size - start < MAX_LINE_BYTES;
         text++) {
        if (*text == '\t')
            buffer_printf(out, "%*s", (int)(TAB_COLUMNS - (out->size - start) % TAB_COLUMNS), "");
        else
            buffer_putc(out, *text);
    }
}

/* The row's name is what was appended to the pane's names since `row.name`. */
static int add_row(const struct model *model, struct pane *pane, struct row row)
{
    buffer_putc(&pane->names, '\0');
    if (pane->names.failed || array_reserve(pane->rows, pane->capacity, pane->count + 1) < 0)
        return -ENOMEM;
    pane->unfiltered++;
    if (strcasestr(pane->names.data + row.name, model->view->filter))
        pane->rows[pane->count++] = row;
    return 0;
}

static int break_down(const struct model *model, enum pane_kind kind, struct breakdown *out)
{
    bool is_folded = model->listed == LISTED_OWN;
    const struct weights *weights = is_folded ? &model->folded : &model->scoped;
    enum level level = model->view->level;

    if (kind == PANE_ENDPOINTS)
        return breakdown_of_endpoints(model->profile, weights, is_folded, out);
    return breakdown_build(model->profile, weights,
                           (struct breakdown_keys){model_level_key(level), NULL,
                                                   model_level_key(level + 1), is_folded},
                           out);
}

static int add_groups(struct model *model, struct pane *pane)
{
    auto_with(breakdown_release) struct breakdown breakdown = {0};
    int result = break_down(model, pane->kind, &breakdown);

    for (size_t i = 0; result == 0 && i < breakdown.count; i++) {
        const struct breakdown_row *group = &breakdown.rows[i];
        /* Two rows with one id would only confuse the cursor. */
        struct row row = {.id = group->value + group->within * UINT32_C(2654435761),
                          .function = group->hottest,
                          .line = group->hottest_line,
                          .labels = group->labels,
                          .members = group->members,
                          .own = group->hottest_own,
                          .total = group->total,
                          .gil_held = group->gil_held,
                          .gil_wait = group->gil_wait,
                          .gc = group->gc,
                          .name = pane->names.size};

        if (pane->kind == PANE_ENDPOINTS)
            buffer_puts(&pane->names, profile_get_string(model->profile, group->value));
        else
            model_name_level(model, model->view->level + 1, group->labels, &pane->names);
        result = add_row(model, pane, row);
    }
    return result;
}

static enum ranking_subject subject_of(const struct model *model, enum pane_kind kind)
{
    if (kind == PANE_FUNCTIONS)
        return model->by_line ? RANKING_LINES : RANKING_FUNCTIONS;
    if (kind == PANE_OWN_FUNCTIONS)
        return model->by_line ? RANKING_OWN_LINES : RANKING_OWN_FUNCTIONS;
    if (kind == PANE_STATES)
        return RANKING_STATES;
    if (kind == PANE_CALLERS)
        return RANKING_CALLERS;
    return kind == PANE_CALLEES ? RANKING_CALLEES : RANKING_LINES;
}

static int add_ranked(struct model *model, struct pane *pane)
{
    auto_with(ranking_release) struct ranking ranking = {0};
    enum ranking_subject subject = subject_of(model, pane->kind);
    struct top_text source = pane->kind == PANE_LINES ? model_source(model) : (struct top_text){0};
    const struct weights *weights =
        ranking_is_of_own_code(subject) ? &model->folded : &model->scoped;
    int result =
        ranking_of_weights(model->profile, weights, subject, model->view->function, &ranking);

    for (size_t i = 0; result == 0 && i < ranking.count; i++) {
        const struct ranking_row *ranked = &ranking.rows[i];
        struct profile_frame frame = ranking_is_by_line(subject)
                                         ? *profile_get_frame(model->profile, ranked->id)
                                         : (struct profile_frame){ranked->id, 0};
        struct row row = {.id = ranked->id,
                          .function = frame.function,
                          .line = frame.line,
                          .own = ranked->own,
                          .total = ranked->total,
                          .largest = ranked->largest,
                          .largest_stack = ranked->largest_stack,
                          .name = pane->names.size};

        if (subject == RANKING_OWN_FUNCTIONS)
            row.line = frame.line = ranking_largest_line(model->profile, ranked);
        if (pane->kind != PANE_LINES) {
            buffer_printf(&pane->names, "%s ", model_function_name(model, frame.function));
            model_name_location(model, frame.function, frame.line, &pane->names);
        } else if (frame.function == model->view->function) {
            append_source_line(&source, frame.line, false, &pane->names);
        } else {
            continue;
        }
        result = add_row(model, pane, row);
    }
    return result;
}

/* Maps each line of the function's file to its hottest row, whichever function that belongs to. */
static int index_lines(const struct model *model, const struct ranking *ranking, struct idmap *out)
{
    uint32_t path = profile_get_function(model->profile, model->view->function)->path;

    for (size_t i = ranking->count; i-- > 0;) {
        const struct profile_frame *frame = profile_get_frame(model->profile, ranking->rows[i].id);
        struct idmap_entry *entry;

        if (frame->line <= 0 || profile_get_function(model->profile, frame->function)->path != path)
            continue;
        entry = idmap_insert(out, (uint64_t)frame->line);
        if (!entry)
            return -ENOMEM;
        entry->pointer = &ranking->rows[i];
    }
    return 0;
}

static int add_source(struct model *model, struct pane *pane)
{
    auto_with(ranking_release) struct ranking ranking = {0};
    auto_with(idmap_release) struct idmap hot = {0};
    struct top_text source = model_source(model);
    int64_t middle = model->view->cursors[0].id;
    int64_t line = middle > SOURCE_MARGIN_LINES ? middle - SOURCE_MARGIN_LINES : 1;
    int result = ranking_of_weights(model->profile, &model->scoped, RANKING_LINES, 0, &ranking);

    if (result == 0)
        result = index_lines(model, &ranking, &hot);
    for (; result == 0 && line <= middle + SOURCE_MARGIN_LINES && line <= (int64_t)source.count;
         line++) {
        const struct ranking_row *ranked = idmap_pointer(&hot, (uint64_t)line);
        struct row row = {.id = (uint32_t)line,
                          .line = (int32_t)line,
                          .own = ranked ? ranked->own : 0,
                          .total = ranked ? ranked->total : 0,
                          .name = pane->names.size};

        append_source_line(&source, row.line, true, &pane->names);
        result = add_row(model, pane, row);
    }
    return result;
}

struct sorting {
    const struct pane *pane;
    enum order order;
};

static int descending(int64_t a, int64_t b)
{
    return (a < b) - (a > b);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    const struct row *a = left, *b = right;
    const char *names = sorting->pane->names.data;
    int order = 0;

    if (sorting->order == ORDER_NAME && sorting->pane->kind == PANE_LINES)
        order = descending(b->line, a->line);
    else if (sorting->order == ORDER_NAME)
        order = strverscmp(names + a->name, names + b->name);
    else if (sorting->order == ORDER_OWN)
        order = descending(a->own, b->own);
    if (order == 0)
        order = descending(a->total, b->total);
    if (order == 0)
        order = descending(a->own, b->own);
    return order ?: descending(b->id, a->id);
}

static void find_cursor_row(const struct pane *pane, struct cursor *cursor)
{
    if (cursor->index >= pane->count)
        cursor->index = pane->count ? pane->count - 1 : 0;
    for (size_t i = 0; cursor->moved && i < pane->count; i++) {
        if (pane->rows[i].id != cursor->id)
            continue;
        /* The source rows are re-centred on the cursor, so scroll to keep the text still. */
        if (pane->kind == PANE_SOURCE && cursor->scroll + i >= cursor->index)
            cursor->scroll += i - cursor->index;
        cursor->index = i;
    }
}

static void build_pane(struct model *model, enum pane_kind kind)
{
    struct pane *pane = &model->panes[model->pane_count];
    struct sorting sorting = {pane, model->order};

    pane->kind = kind;
    pane->count = pane->unfiltered = 0;
    buffer_truncate(&pane->names, 0);
    if (pane_has_groups(pane))
        model_check(model, add_groups(model, pane));
    else
        model_check(model, kind == PANE_SOURCE ? add_source(model, pane) : add_ranked(model, pane));
    if (!pane_has_functions(pane) && sorting.order == ORDER_OWN)
        sorting.order = ORDER_TOTAL;
    if (kind != PANE_SOURCE && pane->count > 1)
        qsort_r(pane->rows, pane->count, sizeof(*pane->rows), compare_rows, &sorting);
    find_cursor_row(pane, &model->view->cursors[model->pane_count++]);
}

static bool has_endpoints(const struct model *model)
{
    for (size_t i = 0; model->view->endpoint == 0 && i < model->scoped.count; i++) {
        if (profile_label_id(model->profile, model->scoped.items[i].labels, "endpoint") != 0)
            return true;
    }
    return false;
}

static void build_overview(struct model *model)
{
    struct view *view = model->view;

    if (view->level < LEVEL_THREAD)
        build_pane(model, PANE_SERVICES + view->level);
    if (!view->has_endpoints && has_endpoints(model)) {
        struct cursor *cursor = &view->cursors[model->pane_count];

        memmove(cursor + 1, cursor, (MAX_PANES - model->pane_count - 1) * sizeof(*cursor));
        *cursor = (struct cursor){0};
        view->focus += view->focus > 0 && view->focus >= model->pane_count;
        view->has_endpoints = true;
    }
    if (view->has_endpoints)
        build_pane(model, PANE_ENDPOINTS);
    build_pane(model, model->listed == LISTED_OWN ? PANE_OWN_FUNCTIONS : PANE_FUNCTIONS);
    if (top_mode_has_waits(model->mode))
        build_pane(model, PANE_STATES);
}

void model_rebuild(struct model *model)
{
    struct view *view = model->view;

    model->pane_count = 0;
    call_tree_release(&model->tree);
    model_check(model, model_narrow(model));
    if (view->kind == VIEW_FUNCTION || view->kind == VIEW_SOURCE)
        scan_function(model);
    switch (view->kind) {
    case VIEW_OVERVIEW:
        build_overview(model);
        break;
    case VIEW_FUNCTION:
        if (!is_state(model->profile, view->function))
            build_pane(model, PANE_LINES);
        build_pane(model, PANE_CALLERS);
        build_pane(model, PANE_CALLEES);
        break;
    case VIEW_SOURCE:
        build_pane(model, PANE_SOURCE);
        break;
    case VIEW_FLAME:
        model_check(model, model_build_flame(model));
        break;
    }
    for (size_t i = 0; i < model->pane_count && model->panes[view->focus].count == 0; i++) {
        if (model->panes[i].count > 0)
            view->focus = i;
    }
    if (model->overlay == OVERLAY_FINDINGS)
        model_build_findings(model);
}

static void follow_cursor(const struct pane *pane, struct cursor *cursor)
{
    size_t height = (size_t)pane->height;

    if (cursor->scroll + height > pane->count)
        cursor->scroll = pane->count > height ? pane->count - height : 0;
    if (cursor->scroll > cursor->index)
        cursor->scroll = cursor->index;
    if (cursor->scroll + height <= cursor->index)
        cursor->scroll = cursor->index + 1 - height;
}

/* Rows go round-robin to the panes that want more. Each pane also needs a title and a gap. */
void model_fit_panes(struct model *model, int height)
{
    int left = height - 3 * (int)model->pane_count + 1;

    for (size_t i = 0; i < model->pane_count; i++)
        model->panes[i].height = 1;
    for (int before = 0; left > 0 && left != before;) {
        before = left;
        for (size_t i = model->pane_count; i-- > 0 && left > 0;) {
            if ((size_t)model->panes[i].height < model->panes[i].count) {
                model->panes[i].height++;
                left--;
            }
        }
    }
    model->only_focus_fits = left < 0;
    if (model->only_focus_fits)
        model->panes[model->view->focus].height = height - 1;
    for (size_t i = 0; i < model->pane_count; i++) {
        if (!model->only_focus_fits || i == model->view->focus)
            follow_cursor(&model->panes[i], &model->view->cursors[i]);
    }
}

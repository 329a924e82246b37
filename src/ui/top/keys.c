/* What each key does. One table feeds both the keys and the page of help. */
#include "ui/top/keys.h"

#include <string.h>

#include "base/text.h"
#include "ui/screen.h"

#define FAR 1000000000 /* more rows than any list has */

static void go_back(struct model *model)
{
    if (model->view->filter[0])
        model->view->filter[0] = '\0';
    else if (model->view > model->views)
        model->view--;
}

static void open_row(struct model *model)
{
    const struct pane *pane = &model->panes[model->view->focus];
    struct cursor *cursor = &model->view->cursors[model->view->focus];
    const struct row *row = pane->count > 0 ? &pane->rows[cursor->index] : NULL;

    if (model->pane_count == 0 || !row || pane->kind == PANE_SOURCE)
        return;
    if (pane->kind == PANE_ENDPOINTS) {
        struct view *view = model_enter(model, VIEW_OVERVIEW);

        view->endpoint = profile_label_id(model->profile, row->labels, "endpoint");
        view->labels = row->labels;
        view->level = view->level == LEVEL_HOST ? LEVEL_SERVICE : view->level;
    } else if (pane_has_groups(pane)) {
        model_enter(model, VIEW_OVERVIEW)->labels = row->labels;
        model->view->level++;
    } else if (pane->kind == PANE_LINES) {
        model_enter(model, VIEW_SOURCE)->cursors[0] = (struct cursor){
            .moved = true, .id = (uint32_t)row->line, .index = (size_t)model->screen_rows / 3};
    } else {
        model_enter(model, VIEW_FUNCTION)->function = row->function;
    }
}

/* Returns false if no pane in that direction has rows. */
static bool shift_focus(struct model *model, int step, bool wraps)
{
    int count = (int)model->pane_count, focus = (int)model->view->focus;

    for (int i = 1; i < count; i++) {
        focus = wraps ? (focus + step + count) % count : focus + step;
        if (focus < 0 || focus >= count)
            break;
        if (model->panes[focus].count > 0) {
            model->view->focus = (size_t)focus;
            return true;
        }
    }
    return false;
}

static void switch_pane(struct model *model, int step)
{
    shift_focus(model, step, true);
}

static void move_by(struct model *model, int step)
{
    const struct pane *pane = &model->panes[model->view->focus];
    struct cursor *cursor = &model->view->cursors[model->view->focus];
    int64_t index = (int64_t)cursor->index + step, last = (int64_t)pane->count - 1;

    if (model->pane_count == 0 || last < 0)
        return;
    if (abs(step) == 1 && (index < 0 || index > last) && shift_focus(model, step, false))
        return;
    cursor->index = (size_t)(index < 0 ? 0 : index > last ? last : index);
    cursor->id = pane->rows[cursor->index].id;
    cursor->moved = cursor->index > 0 || pane->kind == PANE_SOURCE;
}

static void move_pages(struct model *model, int pages)
{
    int height = model->panes[model->view->focus].height;

    move_by(model, pages * (height > 2 ? height : 2));
}

static void toggle_flame(struct model *model)
{
    enum view_kind from = model->view->kind;

    if (from == VIEW_FLAME) {
        model->view--;
        return;
    }
    model_enter(model, VIEW_FLAME);
    if (from != VIEW_OVERVIEW) {
        model_rebuild(model);
        model_select_function(model, model->view->function);
    }
}

static void forget_cursors(struct model *model)
{
    if (model->view->kind != VIEW_SOURCE && model->view->kind != VIEW_FLAME)
        memset(model->view->cursors, 0, sizeof(model->view->cursors));
}

/* ORDER_COUNT stands for the next order. */
static void sort_by(struct model *model, int order)
{
    model->order = order == ORDER_COUNT ? (model->order + 1) % ORDER_COUNT : (enum order)order;
    forget_cursors(model);
}

static void sort_whole_by(struct model *model, int order)
{
    model_set_span(model, SPAN_WHOLE);
    sort_by(model, order);
}

static void toggle_span(struct model *model)
{
    model_set_span(model, model->span == SPAN_RECENT ? SPAN_WHOLE : SPAN_RECENT);
}

static void toggle_idle(struct model *model)
{
    model->hide_idle = !model->hide_idle;
    if (!top_mode_has_waits(model->mode))
        model_notify(model, "Idle threads show only in wall time, and tasks in await. Press m.");
}

static void toggle_lines(struct model *model)
{
    model->by_line = !model->by_line;
    forget_cursors(model);
}

static void toggle_listed(struct model *model)
{
    model->listed = model->listed == LISTED_OWN ? LISTED_ALL : LISTED_OWN;
    forget_cursors(model);
}

/* The flame graph's selection is a path of frames, which folding changes. */
static void toggle_folding(struct model *model)
{
    model->my_code = !model->my_code;
    for (struct view *view = model->views; view <= model->view; view++) {
        if (view->kind == VIEW_FLAME) {
            view->path_depth = view->zoom_depth = 0;
            view->cursors[0] = (struct cursor){0};
        }
    }
}

static void open_overlay(struct model *model, int overlay)
{
    time_t now = time(NULL);
    struct tm local;

    model->overlay = (enum overlay)overlay;
    model->page_scroll = overlay == OVERLAY_MESSAGES ? FAR : 0;
    model->notice_end_ns = 0;
    model_forget_findings(model); /* during a pause, `t` changes the span without reading it */
    if (overlay == OVERLAY_SAVE && localtime_r(&now, &local))
        strftime(model->file_name, sizeof(model->file_name), "pyspybpf-%Y%m%d-%H%M%S.pb.gz",
                 &local);
}

static void quit(struct model *model)
{
    model->outcome = 1;
}

/* A row without a label is described by the row before it. */
static const struct binding {
    uint32_t keys[3];
    const char *label, *help;
    void (*act)(struct model *model); /* if NULL, `act_with` is called with `argument` */
    void (*act_with)(struct model *model, int argument);
    int argument;
} bindings[] = {
#define WITH(function, value) .act_with = (function), .argument = (value)
    {{PRESS_UP, 'k'}, "Up Down", "move; also k j, PgUp PgDn, Home End", WITH(move_by, -1)},
    {{PRESS_DOWN, 'j'}, WITH(move_by, 1)},
    {{PRESS_PAGE_UP}, WITH(move_pages, -1)},
    {{PRESS_PAGE_DOWN}, WITH(move_pages, 1)},
    {{PRESS_HOME}, WITH(move_by, -FAR)},
    {{PRESS_END}, WITH(move_by, FAR)},
    {{PRESS_TAB}, "Tab", "go to the next table", WITH(switch_pane, 1)},
    {{PRESS_BACK_TAB}, WITH(switch_pane, -1)},
    {{PRESS_ENTER, PRESS_RIGHT},
     "Enter",
     "open a service, endpoint, process, thread, function or line",
     .act = open_row},
    {{PRESS_ESCAPE, PRESS_LEFT, PRESS_BACKSPACE},
     "Esc",
     "clear the filter, or go back",
     .act = go_back},
    {{'f'}, "f", "flame graph: arrows move, Enter zooms, Tab opens the box", .act = toggle_flame},
    {{'a'}, "a", "list the application's functions, or all", .act = toggle_listed},
    {{'c'}, "c", "my code: fold each run of library frames into a marker", .act = toggle_folding},
    {{'m'},
     "m",
     "start again in the next mode: cpu, wall, gil, gil-blame, await",
     .act = model_request_mode},
    {{'i'}, "i", "hide or show idle threads in wall time, and idle tasks", .act = toggle_idle},
    {{'/'}, "/", "filter as you type", WITH(open_overlay, OVERLAY_FILTER)},
    {{'s'}, "s", "sort functions by own share, total share or name", WITH(sort_by, ORDER_COUNT)},
    {{'1'}, "1 2", "sort by own or total share (as in py-spy)", WITH(sort_by, ORDER_OWN)},
    {{'2'}, WITH(sort_by, ORDER_TOTAL)},
    {{'3'},
     "3 4",
     "sort by own or total time since the start (as in py-spy)",
     WITH(sort_whole_by, ORDER_OWN)},
    {{'4'}, WITH(sort_whole_by, ORDER_TOTAL)},
    {{'l', 'L'}, "l", "list lines or functions (as in py-spy)", .act = toggle_lines},
    {{'t'}, "t", "show the last 10 seconds, or all since the start", .act = toggle_span},
    {{' ', 'p'}, "Space", "pause the screen; sampling goes on", .act = model_toggle_pause},
    {{'r', 'R'}, "r", "reset what was gathered (as in py-spy)", .act = model_reset},
    {{'w'}, "w", "write what was gathered to a file", WITH(open_overlay, OVERLAY_SAVE)},
    {{'e'}, "e", "explain: say what is wrong, in sentences", WITH(open_overlay, OVERLAY_FINDINGS)},
    {{'b'}, "b", "list the lines that blocked an event loop", WITH(open_overlay, OVERLAY_STALLS)},
    {{'v'}, "v", "view warnings and other messages", WITH(open_overlay, OVERLAY_MESSAGES)},
    {{'?', 'h'},
     "?",
     "this help; x or Esc closes it (as in py-spy)",
     WITH(open_overlay, OVERLAY_HELP)},
    {{'q', 'Q'}, "q", "quit; so does Ctrl-C", .act = quit},
};

void keys_append_help(struct buffer *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
        if (bindings[i].label)
            buffer_printf(out, "%-9s%s\n", bindings[i].label, bindings[i].help);
    }
    buffer_puts(out, "\nOWN is time in the function itself and in C code that it calls; for the "
                     "application's functions, in libraries too. TOTAL adds "
                     "the other functions that it calls. GIL is the part of the span in which it "
                     "was held. GIL WAIT and GC are parts of the row's time.\n");
}

static void edit(char text[MAX_INPUT_BYTES], uint32_t key)
{
    auto_buffer struct buffer typed = {0};
    size_t size = strlen(text);

    if (key == PRESS_BACKSPACE) {
        while (size > 0 && (text[--size] & 0xc0) == 0x80)
            continue;
        text[size] = '\0';
    } else if (key == PRESS_CONTROL('u')) {
        text[0] = '\0';
    } else if (key >= ' ' && key < PRESS_UP) {
        text_append_character(&typed, key);
        if (size + typed.size < MAX_INPUT_BYTES)
            memcpy(text + size, buffer_string(&typed), typed.size + 1);
    }
}

static void press_in_prompt(struct model *model, uint32_t key)
{
    bool saving = model->overlay == OVERLAY_SAVE;

    model->notice_end_ns = 0;
    if (key == PRESS_ENTER && saving) {
        model_save(model);
    } else if (key == PRESS_ENTER || key == PRESS_ESCAPE) {
        model->overlay = OVERLAY_NONE;
        if (key == PRESS_ESCAPE && !saving)
            model->view->filter[0] = '\0';
    } else if (!saving && (key == PRESS_UP || key == PRESS_DOWN)) {
        move_by(model, key == PRESS_UP ? -1 : 1);
    } else {
        edit(saving ? model->file_name : model->view->filter, key);
        if (!saving)
            forget_cursors(model);
    }
}

static void press_in_page(struct model *model, const struct binding *binding)
{
    int scroll = model->page_scroll;

    if (binding && binding->act_with == move_by)
        scroll += binding->argument;
    else if (binding && binding->act_with == move_pages)
        scroll += binding->argument * model->screen_rows / 2;
    else
        model->overlay = OVERLAY_NONE;
    model->page_scroll = scroll < 0 ? 0 : scroll > FAR ? FAR : scroll;
}

static void open_box(struct model *model)
{
    const struct call_node *node = model_node(model, model->box);

    if (model->box == 0)
        return;
    model_select_box(model, model->box);
    if (node->subject & CALL_TREE_GROUP) {
        model_enter(model, VIEW_OVERVIEW)->labels = node->labels;
        model->view->level++;
    } else {
        model_enter(model, VIEW_FUNCTION)->function = node->subject;
    }
}

/* Returns false for a key that the flame graph leaves to the table of bindings. */
static bool press_in_flame(struct model *model, uint32_t key)
{
    struct view *view = model->view;

    if (view->kind != VIEW_FLAME || model->tree.nodes.count == 0)
        return false;
    if (key == PRESS_UP || key == 'k' || key == PRESS_PAGE_UP) {
        model_move_depth(model, key == PRESS_PAGE_UP ? -model->screen_rows / 2 : -1);
    } else if (key == PRESS_DOWN || key == 'j' || key == PRESS_PAGE_DOWN) {
        model_move_depth(model, key == PRESS_PAGE_DOWN ? model->screen_rows / 2 : 1);
    } else if (key == PRESS_LEFT || key == PRESS_RIGHT) {
        model_move_sideways(model, key == PRESS_LEFT ? -1 : 1);
    } else if (key == PRESS_HOME || key == PRESS_END) {
        model_select_box(model,
                         key == PRESS_HOME ? model->zoom : model_hottest_below(model, model->box));
    } else if (key == PRESS_ENTER) {
        view->zoom_depth = model_node(model, model->box)->depth;
        model_select_box(model, model->box);
    } else if (key == PRESS_TAB) {
        open_box(model);
    } else if ((key == PRESS_ESCAPE || key == PRESS_BACKSPACE) && view->zoom_depth > 0 &&
               !view->filter[0]) {
        view->zoom_depth = 0;
    } else {
        return false;
    }
    return true;
}

static const struct binding *find_binding(uint32_t key)
{
    for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
        for (size_t k = 0; k < ARRAY_SIZE(bindings[i].keys); k++) {
            if (bindings[i].keys[k] == key)
                return &bindings[i];
        }
    }
    return NULL;
}

void keys_press(struct model *model, uint32_t key)
{
    const struct binding *binding = find_binding(key);

    if (model->overlay == OVERLAY_FILTER || model->overlay == OVERLAY_SAVE)
        press_in_prompt(model, key);
    else if (model->overlay != OVERLAY_NONE)
        press_in_page(model, binding);
    else if (!press_in_flame(model, key) && binding)
        binding->act ? binding->act(model) : binding->act_with(model, binding->argument);
    /* A move in a table changes no row, and held arrow keys must stay quick on a large profile. */
    if (!binding || binding->act_with != move_by || model->overlay != OVERLAY_NONE ||
        model->view->kind == VIEW_SOURCE)
        model_rebuild(model);
}

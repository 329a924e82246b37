/* Draws the header and footer around every view, and the pages of text. */
#include "ui/top/view.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "analysis/findings/text.h"
#include "base/text.h"
#include "profile/labels.h"

#define HEADER_ROWS 3
#define FOOTER_ROWS 2
#define MIN_ROWS (HEADER_ROWS + FOOTER_ROWS + 2)
#define MIN_COLUMNS 30
#define NOTABLE_LOSS 0.01
#define MAX_STALL_ROWS 200

/* `height` rows of the same screen from row `y`, with a margin of one column for text. */
static struct area band(struct area area, int y, int height)
{
    return (struct area){area.screen, area.columns, y, height, 1};
}

__attribute__((format(printf, 3, 4))) static void print(struct area *area, enum style style,
                                                        const char *format, ...)
{
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    area->x += screen_put(area->screen, area->y, area->x, area->columns - area->x, style, text);
}

static void append_span(const struct model *model, struct buffer *out)
{
    uint64_t seconds = (model->scoped.span_ns + NS_PER_SECOND / 2) / NS_PER_SECOND;

    if (model->span == SPAN_RECENT)
        buffer_printf(out, "last %" PRIu64 " s", seconds);
    else
        buffer_printf(out, "since %s, %" PRIu64 ":%02" PRIu64 ":%02" PRIu64,
                      model->was_reset ? "reset" : "start", seconds / 3600, seconds / 60 % 60,
                      seconds % 60);
}

static void append_breadcrumbs(const struct model *model, enum level first, const char *arrow,
                               struct buffer *out)
{
    const struct view *view = model->view;

    for (enum level level = first; level <= view->level; level++) {
        buffer_puts(out, level > first ? arrow : "");
        model_name_level(model, level, view->labels, out);
    }
    if (view->endpoint != 0)
        buffer_printf(out, "%s%s", out->size > 0 ? arrow : "",
                      profile_get_string(model->profile, view->endpoint));
    if (view->kind != VIEW_OVERVIEW)
        buffer_printf(out, "%s%s", out->size > 0 ? arrow : "",
                      view->kind == VIEW_FLAME ? "flame graph"
                                               : model_function_name(model, view->function));
}

static void draw_title(const struct model *model, struct area area)
{
    auto_buffer struct buffer trail = {0};
    auto_buffer struct buffer span = {0};
    const char *state = model->paused ? " PAUSED " : model->status.ended ? " ENDED " : "";
    enum level last =
        model->view->level + (model->view->kind != VIEW_OVERVIEW || model->view->endpoint != 0);
    int right;

    append_span(model, &span);
    right = area.columns - (int)(span.size + strlen(state)) - 2;
    screen_fill(area.screen, 0, 0, area.columns, STYLE_TITLE);
    print(&area, STYLE_TITLE, area.columns >= 60 ? " pyspybpf  " : " ");
    /* Drop the outer levels until the rest fits. */
    for (enum level first = LEVEL_HOST; first <= last; first++) {
        buffer_truncate(&trail, 0);
        append_breadcrumbs(model, first, screen_glyph(area.screen, " › ", " > "), &trail);
        if (area.x + screen_text_width(area.screen, buffer_string(&trail)) < right)
            break;
    }
    screen_put(area.screen, 0, area.x, right - area.x - 1, STYLE_TITLE, buffer_string(&trail));
    area.x = right > 0 ? right : 0;
    print(&area, STYLE_ALERT, "%s", state);
    print(&area, STYLE_TITLE, " %s", buffer_string(&span));
}

static void draw_figures(const struct model *model, struct area area)
{
    uint64_t samples = model->status.samples - model->status_at_reset.samples;
    uint64_t lost = model->status.lost - model->status_at_reset.lost;
    double loss = samples ? (double)lost / (double)samples : 0;

    print(&area, STYLE_STRONG, "%.2f", model_cores(model, model->scoped.total));
    if (model->words->rate)
        print(&area, STYLE_PLAIN, " %s", model->words->rate);
    else
        print(&area, STYLE_PLAIN, " of %d cores", model->cpus);
    if (model->hide_idle && top_mode_has_waits(model->mode))
        print(&area, STYLE_WARM, ", idle hidden");
    if (model->host.endpoint)
        print(&area, STYLE_WARM, ", only %s", model->host.endpoint);
    if (model->my_code)
        print(&area, STYLE_WARM, ", my code");
    print(&area, STYLE_FAINT, "   %u Hz   ", model->status.rate_hz);
    print(&area, loss >= NOTABLE_LOSS ? STYLE_HOT : STYLE_FAINT, "lost %.1f%%", 100 * loss);
    if (model->decayed_ns > 0)
        print(&area, STYLE_FAINT, "   overhead %.2f%% of a core",
              100 * model->decayed_cost_ns / model->decayed_ns);
    if (model->message_count > 0)
        print(&area, STYLE_WARM, "   v: %zu message%s", model->message_count,
              model->message_count == 1 ? "" : "s");
}

static void draw_labels(const struct model *model, struct area *area)
{
    bool is_process = model->view->level >= LEVEL_PROCESS;
    const struct known_label *label;

    for (size_t i = 0; (label = label_at(i)); i++) {
        const char *value = profile_label_value(model->profile, model->view->labels, label->key);

        if (value[0] && (label->heading == LABEL_HEADS_SERVICE ||
                         (label->heading == LABEL_HEADS_PROCESS && is_process)))
            print(area, STYLE_FAINT, "%s %s   ", label->key, value);
    }
    if (is_process)
        print(area, STYLE_PLAIN, "%s", model_command_line(model, model->view->labels));
}

static void draw_stalls(const struct model *model, struct area *area)
{
    const struct stall_list *stalls = model->host.stalls;
    auto_buffer struct buffer length = {0};
    uint64_t count = 0, longest_ns = 0;

    for (size_t i = 0; stalls && i < stalls->sum_count; i++) {
        count += stalls->sums[i].count;
        longest_ns =
            stalls->sums[i].longest_ns > longest_ns ? stalls->sums[i].longest_ns : longest_ns;
    }
    if (longest_ns == 0)
        return;
    stall_describe_length(longest_ns, &length);
    print(area, STYLE_HOT, "b: %" PRIu64 " stall%s of an event loop, up to %s   ", count ?: 1,
          count > 1 ? "s" : "", buffer_string(&length));
}

static void draw_subject(const struct model *model, struct area area)
{
    const struct view *view = model->view;
    const struct call_node *box = model->tree.nodes.count ? model_node(model, model->box) : NULL;
    auto_buffer struct buffer name = {0};

    if (view->kind == VIEW_OVERVIEW && view->level == LEVEL_HOST)
        draw_stalls(model, &area);
    if (view->kind == VIEW_OVERVIEW && view->level > LEVEL_HOST)
        draw_labels(model, &area);
    if (view->kind == VIEW_OVERVIEW || (view->kind == VIEW_FLAME && !(box && box->total)))
        return;
    if (box)
        view_name_box(model, model->box, true, &name);
    else
        model_name_location(model, view->function,
                            profile_get_function(model->profile, view->function)->first_line,
                            &name);
    print(&area, STYLE_PLAIN, "total %.1f%%  own %.1f%%  %s",
          100 * model_share(model, box ? box->total : model->function_total),
          100 * model_share(model, box ? box->own : model->function_own), buffer_string(&name));
}

/* The bytes of `text` that make a line: up to a newline, or to the last space that fits. */
static size_t line_bytes(const char *text, int width)
{
    size_t size = strcspn(text, "\n"), cut = (size_t)width;

    if (size <= cut)
        return size;
    while (cut > 0 && text[cut] != ' ')
        cut--;
    for (size = (size_t)width; cut == 0 && size > 1 && (text[size] & 0xc0) == 0x80;)
        size--;
    return cut > 0 ? cut : size;
}

/* Draws wrapped text from line `scroll` on, and returns its number of lines. */
static int draw_text(struct area area, int scroll, enum style style, const char *text)
{
    int count = 0;

    for (; *text; count++) {
        size_t size = line_bytes(text, area.columns - 2);
        struct area line = band(area, area.y + count - scroll, 1);

        if (count >= scroll && count - scroll < area.height)
            print(&line, style, "%.*s", (int)size, text);
        text += size + (text[size] == ' ' || text[size] == '\n');
    }
    return count;
}

static void append_stalls(const struct model *model, struct buffer *out)
{
    if (model->host.stalls)
        stall_list_describe(model->host.stalls, model->host.apps, MAX_STALL_ROWS, out);
    if (out->size == 0)
        buffer_puts(out, "No step has kept an event loop for longer than --stall-over.");
}

static void append_findings(const struct findings *findings, struct buffer *out)
{
    if (findings->failed) {
        buffer_puts(out, "There is too little memory for findings.");
        return;
    }
    for (size_t i = 0; i < findings->count; i++)
        finding_describe(&findings->items[i], &(struct finding_scope){0}, false, out);
    findings_list_kinds("No sign of ", findings->examined & ~findings->seen, out);
    findings_list_kinds("`pyspybpf explain` also looks for ",
                        EVERY_FINDING & ~(findings->examined | findings->seen), out);
}

static void draw_page(struct model *model, struct area area,
                      void (*append_help)(struct buffer *out))
{
    auto_buffer struct buffer text = {0};
    size_t count = model->message_count;
    int hidden;

    if (model->overlay == OVERLAY_HELP)
        append_help(&text);
    else if (model->overlay == OVERLAY_STALLS)
        append_stalls(model, &text);
    else if (model->overlay == OVERLAY_FINDINGS)
        append_findings(&model->findings, &text);
    else if (count == 0)
        buffer_puts(&text, "There are no messages.");
    for (size_t i = count > MAX_MESSAGES ? count - MAX_MESSAGES : 0;
         model->overlay == OVERLAY_MESSAGES && i < count; i++)
        buffer_printf(&text, "%s\n", model->messages[i % MAX_MESSAGES] ?: "");
    hidden = draw_text(band(area, 0, 0), 0, STYLE_PLAIN, buffer_string(&text)) - area.height;
    if (model->page_scroll > hidden)
        model->page_scroll = hidden > 0 ? hidden : 0;
    draw_text(area, model->page_scroll, STYLE_PLAIN, buffer_string(&text));
}

static void draw_why_empty(const struct model *model, struct area area)
{
    auto_buffer struct buffer text = {0};

    if (model->has_hidden)
        buffer_puts(&text, "Every thread here is idle, waiting for work. Press i to show them.");
    else if (model->status.why_empty)
        buffer_printf(&text, "Nothing to show: %s", model->status.why_empty);
    else if (model->view->endpoint != 0 && model->spans[model->span].total != 0)
        buffer_printf(&text, "No samples here have the endpoint %s in this span.",
                      profile_get_string(model->profile, model->view->endpoint));
    else if (model->status.ended)
        buffer_puts(&text, "The targets have ended, and left no samples here.");
    else if (model->scoped.span_ns < NS_PER_SECOND && !model->paused)
        buffer_puts(&text, "Gathering samples...");
    else
        buffer_printf(&text, "No samples: %s%s", model->words->if_empty,
                      model->span == SPAN_RECENT ? "\nPress t for all since the start." : "");
    draw_text(area, 0, STYLE_PLAIN, buffer_string(&text));
}

/* Pairs of a key and its meaning, most needed first: those that do not fit are left out. */
static const char *const *hints_for(const struct model *model)
{
    static const char *const tables[] = {
        "?",     "help",    "q", "quit", "Enter", "open",    "Esc", "back",    "f", "flame",
        "a",     "app/all", "m", "mode", "e",     "explain", "c",   "my code", "/", "filter",
        "Space", "pause",   "w", "save", "t",     "span",    "s",   "sort",    NULL};
    static const char *const flame[] = {
        "?",   "help", "q", "quit",    "Arrows", "move",   "Enter", "zoom",  "Tab", "open",
        "Esc", "back", "c", "my code", "/",      "search", "Space", "pause", NULL};
    static const char *const page[] = {"Esc", "close", "Up Down", "scroll", NULL};

    if (model->overlay != OVERLAY_NONE)
        return page;
    return model->view->kind == VIEW_FLAME ? flame : tables;
}

/* Long input loses its start, so that the end stays visible. */
static void draw_prompt(struct area *area, const char *label, const char *text)
{
    uint32_t character;

    print(area, STYLE_KEY, "%s", label);
    while (*text && area->x + screen_text_width(area->screen, text) >= area->columns)
        text += text_decode(text, strlen(text), &character);
    print(area, STYLE_PLAIN, "%s", text);
    print(area, STYLE_SELECTED, " ");
}

static void draw_keys(const struct model *model, struct area area)
{
    if (model->overlay == OVERLAY_FILTER) {
        draw_prompt(&area, "Filter: ", model->view->filter);
        return;
    }
    if (model->overlay == OVERLAY_SAVE) {
        draw_prompt(&area, "Save as: ", model->file_name);
        return;
    }
    if (model->view->filter[0] && model->overlay == OVERLAY_NONE) {
        print(&area, STYLE_ALERT, " Filter: %s ", model->view->filter);
        area.x++;
    }
    for (const char *const *hint = hints_for(model);
         *hint && area.x + (int)(strlen(hint[0]) + strlen(hint[1])) < area.columns; hint += 2) {
        print(&area, STYLE_KEY, "%s", hint[0]);
        print(&area, STYLE_FAINT, " %s", hint[1]);
        area.x += 2;
    }
}

/* A long notice takes up to two rows from the body. Returns its height. */
static int draw_notice(const struct model *model, struct area area)
{
    const char *text = clock_now_ns() < model->notice_end_ns ? model->notice : "";
    int height = draw_text(band(area, 0, 0), 0, STYLE_WARM, text);
    int most = area.height >= MIN_ROWS + 2 ? 3 : 1;

    height = height < 1 ? 1 : height > most ? most : height;
    draw_text(band(area, area.height - 1 - height, height), 0, STYLE_WARM, text);
    return height;
}

static void draw_body(struct model *model, struct area whole)
{
    struct area area =
        band(whole, HEADER_ROWS, whole.height - HEADER_ROWS - 1 - draw_notice(model, whole));

    draw_figures(model, band(whole, 1, 1));
    draw_subject(model, band(whole, 2, 1));
    if (model->scoped.total == 0) {
        draw_why_empty(model, band(area, area.y + 1, area.height - 1));
    } else if (model->view->kind != VIEW_FLAME) {
        model_fit_panes(model, area.height);
        view_draw_panes(model, area);
    } else if (model->tree.nodes.count > 0) {
        model_fit_flame(model, (size_t)area.height);
        view_draw_flame(model, area);
    }
}

void view_draw(struct model *model, struct screen *screen, void (*append_help)(struct buffer *out))
{
    struct area whole = {.screen = screen};

    if (!screen_begin(screen, &whole.height, &whole.columns))
        return;
    model->screen_rows = whole.height;
    if (whole.height < MIN_ROWS || whole.columns < MIN_COLUMNS) {
        print(&whole, STYLE_PLAIN, "Too small: needs %dx%d", MIN_COLUMNS, MIN_ROWS);
    } else {
        draw_title(model, whole);
        if (model->overlay >= OVERLAY_HELP)
            draw_page(model, band(whole, 2, whole.height - 3), append_help);
        else
            draw_body(model, whole);
        draw_keys(model, band(whole, whole.height - 1, 1));
    }
    screen_show(screen);
}

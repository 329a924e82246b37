/* The model's life: updates from the host, spans of time, the stack of views, and notices. */
#include "ui/top/model.h"

#include <stdarg.h>
#include <string.h>

#define NOTICE_NS (8 * NS_PER_SECOND)
#define DECAY 0.9 /* of the sums for the overhead, at each update */

static const struct mode_words words[] = {
    [TOP_CPU] = {"cpu", NULL, "CORES",
                 "next to no CPU time was used here in this span, and only running threads are "
                 "sampled.\n\nPress m for wall time. If something hangs, 'pyspybpf dump' shows "
                 "where it waits."},
    [TOP_WALL] = {"wall", "threads in wall time", "WALL", "no thread was here in this span."},
    [TOP_GIL] = {"gil", "cores with the GIL", "CORES",
                 "no thread ran here with the GIL in this span."},
    [TOP_BLAME] = {"gil_blame", "threads kept waiting for the GIL", "BLAME",
                   "nothing here kept a thread waiting for the GIL in this span."},
    [TOP_AWAIT] = {"await", "tasks suspended", "TASKS",
                   "no task of asyncio or greenlet of gevent was suspended here in this span."},
};
_Static_assert(ARRAY_SIZE(words) == TOP_MODE_COUNT, "one row for each mode");

void model_check(struct model *model, int result)
{
    if (result < 0)
        model->outcome = result;
}

void model_notify(struct model *model, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(model->notice, sizeof(model->notice), format, arguments);
    va_end(arguments);
    model->notice_end_ns = clock_now_ns() + NOTICE_NS;
}

void model_update(struct model *model)
{
    struct top_status before = model->status;
    uint64_t before_ns = model->updated_ns;

    model->host.update(model->host.context, &model->status);
    model->updated_ns = clock_now_ns();
    if (before_ns != 0) {
        model->decayed_cost_ns =
            model->decayed_cost_ns * DECAY + (double)(model->status.cost_ns - before.cost_ns);
        model->decayed_ns = model->decayed_ns * DECAY + (double)(model->updated_ns - before_ns);
    }
    if (before.ended)
        return;
    model_check(model, recent_advance(&model->recent));
    if (model->status.ended && !model->paused)
        model->span = SPAN_WHOLE;
}

static void read_span(struct model *model, enum recent_span span)
{
    model_check(model, recent_read(&model->recent, span, &model->spans[span]));
    model_forget_findings(model);
}

void model_set_span(struct model *model, enum recent_span span)
{
    model->span = span;
    if (!model->paused)
        read_span(model, span);
}

/* Pausing freezes both spans, so that the user can still switch between them. */
void model_toggle_pause(struct model *model)
{
    model->paused = !model->paused;
    read_span(model, SPAN_RECENT);
    read_span(model, SPAN_WHOLE);
}

void model_reset(struct model *model)
{
    if (model->status.ended) {
        model_notify(model, "The targets have ended, so what was gathered is kept.");
        return;
    }
    if (model->host.stalls)
        stall_list_release(model->host.stalls);
    if (model->host.deaths)
        death_list_release(model->host.deaths);
    model_update(model);
    model_check(model, recent_reset(&model->recent));
    model->status_at_reset = model->status;
    model->was_reset = true;
    model->paused = false;
    model_set_span(model, model->span);
}

void model_request_mode(struct model *model)
{
    if (model->status.ended)
        model_notify(model, "The targets have ended, so there is nothing more to measure.");
    else
        model->mode_steps++;
}

void model_save(struct model *model)
{
    auto_with(profile_freep) struct profile *profile = NULL;
    struct error error;
    int result;

    model_update(model);
    if (recent_export(&model->recent, &profile) < 0)
        result = error_no_memory(&error);
    else
        result = model->host.save(model->host.context, profile, model->file_name, &error);
    if (result < 0) {
        model_notify(model, "%s", error.text);
        return;
    }
    model_notify(model, "wrote %s", model->file_name);
    model->overlay = OVERLAY_NONE;
}

const char *model_level_key(enum level level)
{
    static const char *const keys[] = {"service", "pid", "tid", NULL};
    _Static_assert(ARRAY_SIZE(keys) == LEVEL_THREAD + 1, "one key for each level");

    return keys[level];
}

struct view *model_enter(struct model *model, enum view_kind kind)
{
    const struct view *from;

    /* When the stack is full the first view stays, so that going back always ends there. */
    if (model->view == &model->views[MAX_VIEWS - 1]) {
        memmove(&model->views[1], &model->views[2], (MAX_VIEWS - 2) * sizeof(*model->view));
        model->view--;
    }
    from = model->view++;
    *model->view = (struct view){.kind = kind,
                                 .level = from->level,
                                 .labels = from->labels,
                                 .endpoint = from->endpoint,
                                 .function = from->function};
    return model->view;
}

void model_restart(struct model *model, struct profile *profile)
{
    model->was_reset = model->profile != NULL;
    model->profile = profile;
    for (enum top_mode mode = 0; mode < TOP_MODE_COUNT; mode++) {
        if (profile_find_value(profile, words[mode].value_type) >= 0)
            model->mode = mode;
    }
    model->words = &words[model->mode];
    own_code_release(&model->own);
    model->own = (struct own_code){profile, .apps = model->host.apps};
    idmap_clear(&model->folded_stacks);
    recent_release(&model->recent);
    model->recent.profile = profile;
    model->recent.endpoint = model->host.endpoint;
    for (size_t i = 0; i < SPAN_COUNT; i++)
        weights_release(&model->spans[i]);
    model_forget_findings(model);
    model->status = model->status_at_reset = (struct top_status){.rate_hz = model->status.rate_hz};
    model->updated_ns = 0;
    model->paused = false;
    model->view = memset(model->views, 0, sizeof(*model->view));
    model_update(model);
    model->updated_ns = 0; /* drawing the first picture is no part of the overhead */
}

void model_release(struct model *model)
{
    recent_release(&model->recent);
    for (size_t i = 0; i < SPAN_COUNT; i++)
        weights_release(&model->spans[i]);
    weights_release(&model->scoped);
    weights_release(&model->folded);
    own_code_release(&model->own);
    idmap_release(&model->folded_stacks);
    for (size_t i = 0; i < MAX_PANES; i++) {
        free(model->panes[i].rows);
        buffer_release(&model->panes[i].names);
    }
    call_tree_release(&model->tree);
    findings_release(&model->findings);
    for (size_t i = 0; i < MAX_MESSAGES; i++)
        free(model->messages[i]);
}

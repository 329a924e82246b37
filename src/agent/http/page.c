/* The flame graph page: a span of the history, a comparison of two, or else the latest window. */
#include <errno.h>
#include <string.h>

#include "agent/http/span.h"
#include "analysis/compare/comparison.h"
#include "base/clock.h"
#include "base/time_parse.h"
#include "event/lists.h"
#include "format/flame/html.h"

#define DEFAULT_SINCE "15m"
/* Grouping repeats the stacks that services share. */
#define GROUPED_LIMIT_BYTES (SPAN_LIMIT_BYTES + ((size_t)8 << 20))

static const struct {
    const char *name, *label, *hint;
} times[] = {
    {"since", "Since (UTC)", "15m, 03:10"},
    {"until", "Until", "now"},
    {"base-since", NULL, NULL},
    {"base-until", NULL, NULL},
};
static const char *const own_parameters[] = {"since",      "until", "base-since",
                                             "base-until", "mode",  NULL};

struct page {
    struct request *request;
    struct span span, base;
    struct time_axis axis;
    struct event_lists events;
    struct buffer times[ARRAY_SIZE(times)]; /* absolute, so that a link keeps its meaning */
    struct buffer notice;
};

static void page_release(struct page *page)
{
    span_release(&page->span);
    span_release(&page->base);
    time_axis_release(&page->axis);
    event_lists_release(&page->events);
    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        buffer_release(&page->times[i]);
    buffer_release(&page->notice);
}

/* Without a history, the page has the events from the start of its one window. */
static int load_events(struct page *page)
{
    struct profile_filter filter = page->span.merge.filter;

    if (!page->span.modes[0])
        return 0;
    filter.range = page->axis.range;
    if (page->span.latest)
        filter.range.since_unix_ns =
            profile_get_header(page->span.latest->profiles[0])->start_unix_ns;
    return site_read_events(page->request, EVERY_EVENT, &filter, event_lists_sink(&page->events));
}

/*
 * Returns the span's range as a link should keep it, and writes its ends to `texts`. One that is
 * still open ends with its last window, since a later window would otherwise join it.
 */
static struct time_range pin(const struct span *span, struct buffer texts[2])
{
    struct time_range range = span->merge.filter.range, covered = merge_covered(&span->merge);
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t open_ns = now_ns - 2 * span->request->site->config->interval_ns;

    if (covered.until_unix_ns &&
        (range.until_unix_ns == 0 ||
         (range.until_unix_ns > covered.until_unix_ns && range.until_unix_ns > open_ns)))
        range.until_unix_ns = covered.until_unix_ns - covered.until_unix_ns % NS_PER_MS;
    if (range.until_unix_ns <= range.since_unix_ns)
        range.until_unix_ns = 0;
    if (range.since_unix_ns)
        time_describe_exactly(range.since_unix_ns, &texts[0]);
    if (range.until_unix_ns)
        time_describe_exactly(range.until_unix_ns, &texts[1]);
    return range;
}

static void explain_emptiness(struct page *page, const struct profile *profile)
{
    const struct merge *merge = &page->span.merge;

    if (profile_count(profile).samples > 0)
        return;
    if (!page->span.modes[0]) {
        buffer_puts(&page->notice, "The agent has closed no window yet. Reload in a moment.");
    } else if (merge->taken == 0) {
        buffer_puts(&page->notice, "Nothing was recorded in this span. The history reaches from ");
        time_describe_exactly(merge->extent.since_unix_ns / NS_PER_SECOND * NS_PER_SECOND,
                              &page->notice);
        buffer_puts(&page->notice, " to ");
        time_describe_exactly(merge->extent.until_unix_ns / NS_PER_SECOND * NS_PER_SECOND,
                              &page->notice);
        buffer_putc(&page->notice, '.');
    } else if (merge->had_samples) {
        buffer_puts(&page->notice, "No sample passes the filters.");
        mismatch_explain(&merge->mismatch, &merge->filter, &page->notice);
    }
}

/* Replaces the profile by its comparison with the base. The axis then has both spans. */
static int compare(struct page *page, struct profile **profile)
{
    auto_with(profile_freep) struct profile *old = NULL, *new = take_ptr(*profile);
    struct error *error = &page->request->error;
    struct span *base = &page->base;

    *base = (struct span){page->request, page->span.mode, &page->axis,
                          .merge.filter = page->span.merge.filter};

    int result = span_parse_range(page->request, "base-", NULL, &base->merge.filter.range)
                     ?: span_load(base, &old);

    if (result < 0)
        return result;
    if (base->merge.taken == 0 || page->span.merge.taken == 0)
        return error_set(error, -EINVAL,
                         "nothing was recorded in the %s span, so there is nothing to compare.",
                         base->merge.taken == 0 ? "earlier" : "chosen");

    struct time_range range = pin(base, &page->times[2]);

    if (range.since_unix_ns < page->axis.range.since_unix_ns)
        page->axis.range.since_unix_ns = range.since_unix_ns;
    return comparison_make(old, new, &(enum comparison_scale){SCALE_FITTING}, profile, error);
}

static int load(struct page *page, struct profile **out)
{
    struct request *request = page->request;
    struct profile_filter *filter = &page->span.merge.filter;
    const struct profile_view view = {
        .groups = {PROFILE_BY_SERVICE}, .group_count = 1, .limit_bytes = GROUPED_LIMIT_BYTES};
    auto_with(profile_freep) struct profile *merged = NULL;
    bool has_history = request->site->config->data_dir;
    int result = request_filter(request, own_parameters, filter);

    if (result == 0 && has_history)
        result = span_parse_range(request, "",
                                  request_parameter(request, "until") ? NULL : DEFAULT_SINCE,
                                  &filter->range);
    if (result < 0 || (result = span_load(&page->span, &merged)) < 0)
        return result;
    if (has_history)
        page->axis.range = pin(&page->span, page->times);
    explain_emptiness(page, merged);
    if (has_history &&
        (request_parameter(request, "base-since") || request_parameter(request, "base-until")))
        result = compare(page, &merged);
    if (result < 0 || (result = load_events(page)) < 0)
        return result;
    result = profile_view_apply(&view, merged, out);
    if (result == -ENOSPC)
        return span_refuse_size(request);
    return result < 0 ? error_no_memory(&request->error) : 0;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void list_services(const struct profile *names, const char **out)
{
    uint32_t count = names ? profile_count(names).strings : 0;

    for (uint32_t id = 0; id < count; id++)
        out[id] = profile_get_string(names, id);
    qsort(out, count, sizeof(*out), compare_texts);
}

/* The page has its own menu of services. The form has one only where the agent must choose. */
static int write_page(struct page *page, const struct profile *profile, bool has_failed)
{
    const struct request *request = page->request;
    const struct agent_config *config = request->site->config;
    const char *services[SPAN_MAX_SERVICES + 1] = {0};
    const char *service = request_parameter(request, "service");
    struct html_control controls[ARRAY_SIZE(times) + 2 + ROUTES_MAX_PARAMETERS];
    size_t count = 0;

    for (size_t i = 0; config->data_dir && i < (has_failed ? 2 : ARRAY_SIZE(times)); i++)
        controls[count++] = (struct html_control){
            times[i].name, times[i].label,
            has_failed ? request_parameter(request, times[i].name) : page->times[i].data,
            times[i].hint, NULL};
    list_services(page->span.services, services);
    if (service || (has_failed && services[0] && services[1]))
        controls[count++] = (struct html_control){"service", "Service", service, "all", services};
    if (page->span.modes[1] || request_parameter(request, "mode"))
        controls[count++] =
            (struct html_control){"mode", "Mode", page->span.mode, NULL, page->span.modes};
    for (size_t i = 0; i < request->parameter_count; i++) {
        const struct parameter *parameter = &request->parameters[i];

        if (parameter_is_filter(parameter, own_parameters) &&
            strcmp(parameter->key, "service") != 0)
            controls[count++] = (struct html_control){parameter->key, parameter->key,
                                                      parameter->value, "any", NULL};
    }

    const struct format_target target = {
        reply_stream(request->reply), .apps = config->apps, .stalls = &page->events.stalls,
        .deaths = &page->events.deaths, .axis = has_failed ? NULL : &page->axis};

    return html_write(
        profile, &target,
        &(struct html_form){controls, count, buffer_string(&page->notice), has_failed});
}

/* A browser keeps its form when a choice is wrong, so that the reader can mend it. */
static int answer(struct request *request)
{
    auto_with(profile_freep) struct profile *profile = NULL;
    auto_with(page_release) struct page page = {request,
                                                .events.deaths.apps = request->site->config->apps};

    page.span = (struct span){request, request_mode(request), .axis = &page.axis};

    int result = load(&page, &profile);

    request->content_type = "text/html; charset=utf-8";
    if (result == 0)
        return write_page(&page, profile, false) < 0 ? error_no_memory(&request->error) : 0;
    if (!request->accepts_html || (result != -EINVAL && result != -ENOENT && result != -ENOSPC))
        return result;
    buffer_truncate(&page.notice, 0);
    buffer_puts(&page.notice, request->error.text);
    request->reply_has_error = profile_new(PROFILE_UNLIMITED, &profile) == 0 &&
                               profile_set_cpu(profile, 0) == 0 &&
                               write_page(&page, profile, true) == 0;
    return result;
}

int route_page(struct request *request)
{
    return span_take_turn(request, answer);
}

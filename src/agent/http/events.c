/* The route /events, from the history or else from the latest events in memory. */
#include "history/events.h"
#include "agent/http/span.h"

#define MAX_RECENT_EVENTS 100
#define MAX_RECENT_BYTES ((size_t)4 << 20)

void site_keep_event(struct site *site, const struct window *window)
{
    pthread_mutex_lock(&site->lock);
    if (!site->recent_events)
        site->recent_events = json_array();
    if (json_array_append_new(site->recent_events,
                              json_stringn(window->event.data, window->event.size)) == 0)
        site->recent_event_bytes += window->event.size;
    while (
        json_array_size(site->recent_events) > MAX_RECENT_EVENTS ||
        (json_array_size(site->recent_events) > 1 && site->recent_event_bytes > MAX_RECENT_BYTES)) {
        site->recent_event_bytes -= json_string_length(json_array_get(site->recent_events, 0));
        json_array_remove(site->recent_events, 0);
    }
    pthread_mutex_unlock(&site->lock);
}

static void send_event(void *context, json_t *event)
{
    const struct request *request = context;
    auto_buffer struct buffer line = {0};

    event_encode(event, &line);
    if (!line.failed)
        fputs(buffer_string(&line), reply_stream(request->reply));
}

int site_read_events(struct request *request, uint32_t kinds, const struct profile_filter *filter,
                     struct event_sink sink)
{
    const char *folder = request->site->config->data_dir;

    if (folder)
        return history_read_events(folder, kinds, filter, sink, &request->error);
    pthread_mutex_lock(&request->site->lock);

    json_auto_t *lines = json_copy(request->site->recent_events);

    pthread_mutex_unlock(&request->site->lock);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        json_auto_t *event = json_loads(json_string_value(json_array_get(lines, i)), 0, NULL);

        if (event_is_chosen(event, kinds, filter))
            sink.take(sink.context, event);
    }
    return 0;
}

int route_events(struct request *request)
{
    static const char *const own[] = {"kind", "since", "until", NULL};
    const char *names = request_parameter(request, "kind");
    struct profile_filter filter = {0};
    uint32_t kinds = EVERY_EVENT;
    int result = names ? event_parse_kinds(names, &kinds, &request->error) : 0;

    if (result == 0)
        result = request_filter(request, own, &filter);
    if (result == 0)
        result = span_parse_range(request, "", NULL, &filter.range);
    if (result < 0)
        return result;
    request->content_type = "application/x-ndjson";
    /* Parsing takes several times an event's size, so requests take turns, as pages do. */
    pthread_mutex_lock(&request->site->page_lock);
    result = site_read_events(request, kinds, &filter, (struct event_sink){send_event, request});
    pthread_mutex_unlock(&request->site->page_lock);
    return result;
}

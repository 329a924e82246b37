/* Reads stored events. An agent applies the range and --where; other filters are applied here. */
#include "cli/session/stored_events.h"

#include <string.h>

#include "cli/output/selection.h"
#include "cli/session/remote.h"
#include "history/events.h"
#include "history/read.h"

/* False if a line is no event. */
static bool take_lines(const struct buffer *body, uint32_t kinds,
                       const struct profile_filter *filter, struct event_sink sink)
{
    for (const char *line = buffer_string(body), *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');

        json_auto_t *event = json_loadb(line, (size_t)(end - line), 0, NULL);

        if (!event_text(event, "kind")[0])
            return false;
        if (event_is_chosen(event, kinds, filter))
            sink.take(sink.context, event);
    }
    return true;
}

int stored_events_read(const struct options *options, uint32_t kinds, struct event_sink sink,
                       struct error *error)
{
    auto_with(selection_release) struct selection selection = {0};
    auto_with(remote_replies_release) struct remote_replies replies = {0};
    const struct word_list *inputs = &options->inputs;
    int result =
        selection_init(&selection, options, error)
            ?: remote_fetch(options, inputs->words, inputs->count,
                            (struct remote_request){"/events?kind=", options->query.range, NULL},
                            &replies, error);

    selection.filter.range = options->query.range;
    for (size_t i = 0; result == 0 && i < inputs->count; i++) {
        const char *input = inputs->words[i];

        if (replies.items[i].ok &&
            !take_lines(&replies.items[i].body, kinds, &selection.filter, sink))
            remote_give_up(options, input, "its events make no sense. Is it an agent?");
        /* Other commands also take files. For `events`, this gives the error of a wrong path. */
        if (history_is_folder(input) ||
            (!remote_is_url(input) && options->command->bit == COMMAND_EVENTS))
            result = history_read_events(input, kinds, &selection.filter, sink, error);
    }
    return result;
}

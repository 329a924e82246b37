/* The `events` command: print events as they happen, or those of a history. */
#include "cli/commands/events.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/time_parse.h"
#include "cli/args/validate.h"
#include "cli/output/messages.h"
#include "cli/output/print.h"
#include "cli/session/query.h"
#include "cli/session/recording.h"
#include "cli/session/remote.h"
#include "cli/session/stored_events.h"
#include "event/text.h"

#define RENEWAL_NS (60 * NS_PER_SECOND)

struct printer {
    struct recording recording; /* first, for its hooks */
    size_t count;
    bool failed;
    int renewal_timer;
};

/* A capture has a mode, and this one counts nothing. */
static const struct mode no_samples = {
    .name = "events", .value_type = "events", .unit = "count", .noun = "event"};

int events_check_stall_option(const struct options *options, const char *chooser,
                              struct error *error)
{
    if (options_given(options, "stall-over") && !(options->capture.events & EVENT_BIT(STALL)))
        return error_set(error, -EINVAL,
                         "--stall-over does nothing, since %s leaves out stall. Add it there.",
                         chooser);
    return 0;
}

int events_check(struct options *options, struct error *error)
{
    if (options->inputs.count > 0)
        return options_refuse_live(options, "a history folder", error)
                   ?: query_check_span_and_urls(options, error);
    /* A dead process has no mappings to read, so --native learns them by sampling CPU time. */
    if (!options->capture.frames.native)
        modes_add(&options->capture.modes, &no_samples);

    int result =
        options_refuse_saved(options, "chooses among stored events. Give a history folder.", error);

    if (result == 0)
        result = events_check_stall_option(options, "--kind", error);
    return result < 0 ? result : options_check_targets(options, error);
}

static void print_event(void *context, json_t *event)
{
    struct printer *printer = context;
    auto_buffer struct buffer text = {0};

    if (printer->failed)
        return;
    if (printer->recording.options->json) {
        event_encode(event, &text);
    } else {
        buffer_puts(&text, printer->count > 0 ? "\n" : "");
        time_describe(event_unix_ns(event), &text);
        if (printer->recording.options->inputs.count > 1)
            event_put_text(&text, " on ", event, "node");
        buffer_putc(&text, ' ');
        event_summarize(event, &text);
        buffer_putc(&text, '\n');
        event_detail(event, &text);
    }
    printer->count++;
    printer->failed = !print_text(&text);
}

static int list_stored(struct printer *printer)
{
    const struct options *options = printer->recording.options;
    auto_buffer struct buffer missing = {0};
    struct error error;

    if (stored_events_read(options, options->capture.events,
                           (struct event_sink){print_event, printer}, &error) < 0)
        return command_fail(&error, EXIT_FAILURE);
    remote_describe_missing(options, &missing);
    if (missing.size > 0 && !options->json) {
        buffer_putc(&missing, '\n');
        printer->failed |= !print_text(&missing);
    }
    if (printer->count == 0)
        log_info("no stored event matches");
    return printer->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Takes a window and drops it, so that the capture's memory stays bounded. */
static void renew(void *context)
{
    struct printer *printer = context;
    struct profile *profiles[MAX_MODES];

    for (int i = capture_take_window(printer->recording.capture, profiles); i > 0; i--)
        profile_free(profiles[i - 1]);
    loop_timer_set(printer->recording.loop, printer->renewal_timer, clock_now_ns() + RENEWAL_NS);
}

static int subscribe(struct recording *recording, struct error *error)
{
    struct printer *printer = (struct printer *)recording;

    capture_on_event(recording->capture, (struct event_sink){print_event, printer});
    printer->renewal_timer = loop_timer_add(recording->loop, renew, printer);
    if (printer->renewal_timer < 0)
        return error_cannot_start(error, printer->renewal_timer);
    loop_timer_set(recording->loop, printer->renewal_timer, clock_now_ns() + RENEWAL_NS);
    return 0;
}

static bool cannot_print(const struct recording *recording)
{
    return ((const struct printer *)recording)->failed || ferror(stdout);
}

static int watch(struct printer *printer)
{
    struct recording *recording = &printer->recording;
    struct capture_stats stats;
    int status = recording_open(recording);

    recording->prepare = subscribe;
    recording->is_done = cannot_print;
    if (status == EXIT_SUCCESS)
        status = recording_start(recording, true);
    if (status != EXIT_SUCCESS)
        return status;

    bool waited = recording_wait(recording, false);

    loop_timer_remove(recording->loop, printer->renewal_timer);
    capture_stop(recording->capture);
    capture_get_stats(recording->capture, &stats);
    messages_conclude_events(recording->options, &stats, printer->count);
    return recording_finish(recording, waited && !printer->failed);
}

int events_run(const struct options *options)
{
    struct printer printer = {.recording = RECORDING_OF(options)};
    int status = options->inputs.count > 0 ? list_stored(&printer) : watch(&printer);

    recording_release(&printer.recording);
    return status;
}

/* Explains a past span, from saved profiles or from the modes and events of histories. */
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "base/time_parse.h"
#include "cli/explain/explain.h"
#include "cli/session/query.h"
#include "cli/session/remote.h"
#include "cli/session/stored_events.h"
#include "history/read.h"

/* Wall time holds the time on a CPU too, so `cpu` is read only without it. */
static const char *const modes[] = {"wall", "gil_blame", "await", "cpu"};

struct saved {
    struct explanation *explanation;
    struct profile *profiles[ARRAY_SIZE(modes)];
    struct evidence evidence;
    const struct profile *first;
    struct buffer inputs;
};

static void saved_release(struct saved *saved)
{
    for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
        profile_free(saved->profiles[i]);
    buffer_release(&saved->inputs);
}

static unsigned modes_of_list(const char *lines)
{
    unsigned found = 0;

    for (const char *line = lines; *line; line += strcspn(line, "\n"), line += *line != '\0') {
        for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++)
            found |= (text_after(line, modes[mode]) && line[strlen(modes[mode])] == '\n') << mode;
    }
    return found;
}

/* Sets a bit for each of `modes` that all histories have. */
static int find_modes(const struct options *options, unsigned *out, struct error *error)
{
    const struct word_list *inputs = &options->inputs;
    auto_with(remote_replies_release) struct remote_replies replies = {0};
    int result =
        remote_fetch(options, inputs->words, inputs->count,
                     (struct remote_request){.route = "/history?format=modes"}, &replies, error);

    *out = ~0U;
    for (size_t i = 0; result == 0 && i < inputs->count; i++) {
        auto_with(history_reader_release) struct history_reader reader = {0};
        struct buffer *lines = &replies.items[i].body;

        if (!remote_is_url(inputs->words[i]))
            result = history_reader_open(&reader, inputs->words[i], error);
        for (size_t mode = 0; reader.modes[mode]; mode++)
            buffer_printf(lines, "%s\n", reader.modes[mode]);
        if (lines->size > 0 && (replies.items[i].ok || reader.modes[0]))
            *out &= modes_of_list(buffer_string(lines));
    }
    return result;
}

static int load(struct saved *saved, const char *mode, struct profile **out, struct error *error)
{
    auto_with(input_release) struct input input = {0};
    struct options options = *saved->explanation->options;
    auto_buffer struct buffer values = {0};
    int result;

    options.query.mode = mode;
    result = query_load(&options,
                        &(struct query_load){&input, options.inputs.words, options.inputs.count,
                                             options.query.range,
                                             &(struct profile_view){.group_count = 0},
                                             .is_quiet = saved->profiles[0] != NULL},
                        out, error);
    if (result < 0)
        return result;
    profile_list_values(*out, &values);
    if (profile_count(*out).samples == 0)
        return 0;
    saved->evidence.span_ns = saved->evidence.span_ns ?: profile_get_header(*out)->duration_ns;
    if (saved->evidence.span_ns < EVIDENCE_MIN_SPAN_NS)
        return error_set(error, -EINVAL,
                         "the input lasts under half a second, or does not say how long, so a busy "
                         "service cannot be told from a quiet one. Use `pyspybpf report`.");
    if (!evidence_take_profile(&saved->evidence, *out))
        return error_set(error, -EINVAL,
                         "explain reads cpu, wall or await time, and the input has %s. Record in "
                         "one of those modes.",
                         buffer_string(&values));
    saved->first = saved->first ?: *out;
    return 0;
}

static int load_histories(struct saved *saved, struct error *error)
{
    const struct options *options = saved->explanation->options;
    unsigned found;
    int result = find_modes(options, &found, error);

    for (size_t i = 0; result == 0 && i < ARRAY_SIZE(modes); i++) {
        if (found >> i & 1 && !(strcmp(modes[i], "cpu") == 0 && saved->evidence.threads))
            result = load(saved, modes[i], &saved->profiles[i], error);
    }
    if (result == 0)
        result = stored_events_read(options, EVERY_EVENT,
                                    event_lists_sink(&saved->explanation->events), error);
    saved->evidence.stalls = &saved->explanation->events.stalls;
    saved->evidence.deaths = &saved->explanation->events.deaths;
    return result;
}

static void describe_option(const char *name, const char *value, struct buffer *out)
{
    if (value) {
        buffer_printf(out, " --%s", name);
        finding_quote(value, out);
    }
}

/*
 * The words by which a finding's next command chooses the same samples, except --service, which
 * the finding adds. With the times spelled out, the command means the same tomorrow.
 */
static void describe_inputs(const struct options *options, struct buffer *out)
{
    const struct selector_options *select = &options->capture.targets.select;
    const struct time_range range = options->query.range;

    for (size_t i = 0; i < options->inputs.count; i++)
        finding_quote(options->inputs.words[i], out);
    if (options->query.since) {
        buffer_puts(out, " --since ");
        time_describe(range.since_unix_ns, out);
    }
    if (options->query.until) {
        buffer_puts(out, " --until ");
        time_describe(range.until_unix_ns, out);
    }
    describe_option("token-file", options->query.token_file, out);
    for (size_t i = 0; i < options->query.where.count; i++)
        describe_option("where", options->query.where.words[i], out);
    describe_option("container", select->container, out);
    describe_option("pod", select->pod, out);
    describe_option("namespace", select->namespace, out);
}

static void describe_span(const struct saved *saved, struct buffer *out)
{
    if (!saved->first) {
        buffer_puts(out, "Read no samples.\n");
        return;
    }
    buffer_printf(out, "Read %.1f s of samples", (double)saved->evidence.span_ns / NS_PER_SECOND);
    if (profile_get_header(saved->first)->start_unix_ns) {
        buffer_puts(out, ", from ");
        time_describe(profile_get_header(saved->first)->start_unix_ns, out);
    }
    buffer_puts(out, ".\n");
}

/* A history does not say which events its agent watched for, so their absence proves nothing. */
static void describe_events(struct explanation *explanation)
{
    const uint32_t stored = FINDING_BIT(DEATH) | FINDING_BIT(STALL);
    uint32_t missing = stored & ~explanation->findings.seen;

    explanation->findings.examined &= ~missing;
    explanation->told = missing;
    findings_list_kinds("No stored event tells of ", missing, &explanation->looked_at);
}

int explain_saved(struct explanation *explanation)
{
    const struct options *options = explanation->options;
    auto_with(saved_release) struct saved saved = {explanation,
                                                   .evidence.apps = options->view.apps};
    bool has_history = query_is_history(options->inputs.words[0]);
    struct error error;

    if ((has_history ? load_histories(&saved, &error)
                     : load(&saved, NULL, &saved.profiles[0], &error)) < 0)
        return command_fail(&error, EXIT_FAILURE);
    if (evidence_judge(&saved.evidence, &explanation->findings) < 0) {
        outputs_fail_for_memory();
        return EXIT_FAILURE;
    }
    describe_inputs(options, &saved.inputs);
    remote_describe_missing(options, &explanation->looked_at);
    buffer_puts(&explanation->looked_at, explanation->looked_at.size > 0 ? "\n" : "");
    describe_span(&saved, &explanation->looked_at);
    if (has_history)
        describe_events(explanation);
    explanation->scope = (struct finding_scope){buffer_string(&saved.inputs), has_history,
                                                .names_nodes = options->inputs.count > 1};
    explanation->unseen = "Not recorded, and so not ruled out: ";
    return explanation_print(explanation) ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Loads saved profiles as the options ask. */
#include "cli/session/query.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "agent/window.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/time_parse.h"
#include "cli/args/validate.h"
#include "cli/output/selection.h"
#include "cli/session/remote.h"
#include "history/read.h"
#include "history/sum.h"

/* About 50 MiB of labels. A busy core at the agent's rate reaches this in four hours. */
#define MAX_SETS_WITH_SPAN_IDS 250000

static int compile_focus(struct query_options *query, struct error *error)
{
    int status = regcomp(&query->focus_regex, query->focus, REG_EXTENDED | REG_NOSUB);
    char cause[128];

    query->has_regex = status == 0;
    if (status == 0)
        return 0;
    regerror(status, &query->focus_regex, cause, sizeof(cause));
    return error_set(error, -EINVAL, "--focus '%.200s': %s. Give a POSIX extended expression.",
                     query->focus, cause);
}

/* With --json there is no text summary by default, and files are written as asked. */
static int check_outputs(struct options *options, struct error *error)
{
    if (options->json && options->output_count == 0 && !options->format)
        return 0;

    int result = options_check_outputs(options, error);

    for (size_t i = 0; result == 0 && options->json && i < options->output_count; i++) {
        if (strcmp(options->outputs[i].path, "-") == 0)
            return error_set(error, -EINVAL,
                             "--json takes standard output. Give -o a file, or leave one out.");
    }
    return result;
}

bool query_is_history(const char *input)
{
    return remote_is_url(input) || history_is_folder(input);
}

static int parse_span(struct query_options *query, uint64_t now_ns, struct error *error)
{
    return time_parse_range(query->since, query->until, "", now_ns, &query->range.since_unix_ns,
                            &query->range.until_unix_ns, error);
}

int query_check_span_and_urls(struct options *options, struct error *error)
{
    return parse_span(&options->query, clock_read_ns(CLOCK_REALTIME), error)
               ?: remote_check(options, error);
}

int query_check(struct options *options, struct error *error)
{
    struct query_options *query = &options->query;
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    int result = parse_span(query, now_ns, error);
    size_t from_stdin = 0;
    bool has_history = false;

    query->base_range = query->range;
    if (result == 0 && (query->base_since || query->base_until))
        result = time_parse_range(query->base_since, query->base_until, "base-", now_ns,
                                  &query->base_range.since_unix_ns,
                                  &query->base_range.until_unix_ns, error);
    for (size_t i = 0; i < options->inputs.count; i++) {
        from_stdin += strcmp(options->inputs.words[i], "-") == 0;
        has_history |= query_is_history(options->inputs.words[i]);
    }
    if (query->mode && !has_history)
        return error_set(error, -EINVAL,
                         "--mode chooses among the modes of a history, and no input is a history "
                         "folder or an agent. Leave it out.");
    if (from_stdin > 1)
        return error_set(error, -EINVAL, "standard input can be read only once. Give one '-'.");
    if (result == 0 && query->focus)
        result = compile_focus(query, error);
    if (result == 0)
        result = remote_check(options, error) ?: check_outputs(options, error);
    return result < 0 ? result : options_check_view(options, error);
}

int query_open_outputs(struct outputs *outputs, const struct options *options)
{
    /* A reader that leaves early, or a limit on size, must not cost the other outputs. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return outputs_open_for_command(outputs, options);
}

static int add_input(struct merge *merge, struct input *input, struct error *error)
{
    auto_with(profile_freep) struct profile *profile = NULL;
    struct error cause;
    int result = input_read(input, &profile, error);

    if (result < 0)
        return result;
    if (input->caveat.text[0])
        log_warning("%.400s: %s", input->name, input->caveat.text);
    result = merge_add(merge, profile, &cause);
    if (result < 0)
        return error_set(error, result, "cannot use %.400s: %s", input->name, cause.text);
    return 0;
}

/* Whether processes, threads, spans or the times of samples are wanted, even over a long span. */
static bool needs_detail(const struct options *options)
{
    for (size_t i = 0; i < options->view.group_count; i++) {
        if (options->view.groups[i] == PROFILE_BY_THREAD ||
            options->view.groups[i] == PROFILE_BY("process"))
            return true;
    }
    return options->threads || options->capture.timeline || outputs_hold_all_labels(options) ||
           options->command->bit == COMMAND_EXPLAIN;
}

/* A mode's files are named by its value type, so --sample-type can choose among them too. */
static int add_history(struct merge *merge, const struct options *options, struct time_axis *axis,
                       const char *path, struct error *error)
{
    const struct query_options *query = &options->query;
    auto_with(history_reader_release) struct history_reader reader = {0};
    auto_buffer struct buffer modes = {0};
    const char *mode = window_value_type(query->mode);
    int result = history_reader_open(&reader, path, error);

    if (result < 0)
        return result;
    for (size_t i = 0; reader.modes[i]; i++)
        buffer_printf(&modes, "%s%s", i ? ", " : "", reader.modes[i]);
    if (mode && !history_reader_has_mode(&reader, mode))
        return error_set(error, -ENOENT, "the history in %.400s has no mode '%.40s'. It has %s.",
                         path, mode, buffer_string(&modes));
    if (!mode && query->sample_type && history_reader_has_mode(&reader, query->sample_type))
        mode = query->sample_type;
    if (!mode && reader.modes[1])
        log_info("showing %s; --mode chooses among %s", reader.modes[0], buffer_string(&modes));

    const struct history_query wanted = {mode ?: reader.modes[0],
                                         .decoder_threads = (size_t)get_nprocs() - 1, .axis = axis,
                                         .may_be_coarse = !needs_detail(options)};

    return history_reader_merge(&reader, &wanted, merge, error);
}

static int add_agent(struct merge *merge, const struct options *options, struct time_axis *axis,
                     const char *url, struct buffer *body, struct error *error)
{
    auto_with(sum_release) struct sum sum = {0};
    struct error cause;

    if (sum_parse(body, "its answer", &sum, &cause) < 0) {
        remote_give_up(options, url, cause.text);
        return 0;
    }

    int result = sum_add(&sum, merge, axis, &cause);

    return result < 0 ? error_set(error, result, "cannot use %.400s: %s", url, cause.text) : 0;
}

static int add_paths(struct merge *merge, const struct options *options,
                     const struct query_load *load, struct error *error)
{
    auto_with(remote_replies_release) struct remote_replies replies = {0};
    bool is_plain = sum_can_serve(&merge->filter), has_axis = load->axis;
    const struct remote_request request = {
        needs_detail(options) || !is_plain ? "/history?format=sum&detail=1" : "/history?format=sum",
        load->range, options->query.mode};
    int result = remote_fetch(options, load->paths, load->count, request, &replies, error);

    /* An agent's axis follows --where, but not --focus or a container's id. */
    for (size_t i = 0; i < load->count; i++)
        has_axis &= history_is_folder(load->paths[i]) ||
                    (remote_is_url(load->paths[i]) && !merge->filter.focus &&
                     !options->capture.targets.select.container);
    for (size_t i = 0; result == 0 && i < load->count; i++) {
        const char *path = load->input->name = load->paths[i];
        struct time_axis *axis = has_axis ? load->axis : NULL;

        merge->source = query_is_history(path) ? i + 1 : 0;
        if (axis)
            axis->source =
                axis->window_count ? axis->windows[axis->window_count - 1].source + 1 : 0;
        if (replies.items[i].ok)
            result = add_agent(merge, options, axis, path, &replies.items[i].body, error);
        else if (history_is_folder(path))
            result = add_history(merge, options, axis, path, error);
        else if (!remote_is_url(path))
            result = input_open(load->input, path, error) ?: add_input(merge, load->input, error);
    }
    return result == 0 && !merge->profile
               ? error_set(error, -EHOSTUNREACH, "no agent could be read.")
               : result;
}

static void warn_of_overhang(const struct merge *merge)
{
    const struct time_range range = merge->filter.range, covered = merge_covered(merge);
    auto_buffer struct buffer text = {0};

    if (merge->taken == 0 ||
        (merge->uncut == 0 && covered.since_unix_ns >= range.since_unix_ns &&
         (range.until_unix_ns == 0 || covered.until_unix_ns <= range.until_unix_ns)))
        return;
    time_describe(covered.since_unix_ns, &text);
    buffer_puts(&text, " to ");
    time_describe(covered.until_unix_ns, &text);
    log_warning("the range of time cuts through samples that have no times. Those are all kept, so "
                "the result reaches from %s. Record with --timeline to cut exactly.",
                buffer_string(&text));
}

static void warn_of_surprises(const struct merge *merge, const char *name)
{
    auto_buffer struct buffer text = {0};

    if (merge->taken == 0) {
        time_describe(merge->extent.since_unix_ns, &text);
        buffer_puts(&text, " to ");
        time_describe(merge->extent.until_unix_ns, &text);
        log_warning("nothing of %s lies in that range of time. Choose one within %s.", name,
                    buffer_string(&text));
    } else if (!merge->had_samples) {
        log_warning("there are no samples in %s.", name);
    } else if (profile_count(merge->profile).samples == 0) {
        mismatch_explain(&merge->mismatch, &merge->filter, &text);
        log_warning("no sample of %s passes the filters.%s", name, buffer_string(&text));
    }
    if (merge->lost_span_ids)
        log_warning("the samples are in more than %d spans, so trace_id and span_id are left out. "
                    "To keep them, choose fewer samples, as with --since or --where trace_id=ID.",
                    MAX_SETS_WITH_SPAN_IDS);
    warn_of_overhang(merge);
    if (merge->periods_differ)
        log_warning("the profiles were sampled at different rates. Their times add up, but their "
                    "counts of samples weigh differently.");
    if (merge->lost_value_types) {
        buffer_truncate(&text, 0);
        profile_list_values(merge->profile, &text);
        log_warning("only the sample types that all profiles have are kept: %s.",
                    buffer_string(&text));
    }
}

static bool is_unshown(const void *context, const char *key)
{
    (void)context;
    return label_is_unshown(key);
}

static int mark_if_partial(const struct options *options, struct profile *profile)
{
    auto_buffer struct buffer missing = {0};

    remote_describe_missing(options, &missing);
    return missing.size > 0 ? profile_set_title(profile, missing.data) : 0;
}

/* Of a file with many types of value, as ddtrace's, says which is shown. */
static void name_other_values(const struct profile *profile)
{
    const struct profile_header *header = profile_get_header(profile);
    auto_buffer struct buffer others = {0};
    size_t shown = profile_shown_value(profile);

    for (size_t i = 0; header->value_count > 2 && i < header->value_count; i++) {
        if (i != shown && profile_has_values(profile, i))
            buffer_printf(&others, "%s%.40s", others.size ? ", " : "",
                          profile_get_string(profile, header->value_types[i].type));
    }
    if (others.size > 0)
        log_info("the main value is %.40s; --sample-type chooses one of the others: %s",
                 profile_get_string(profile, header->value_types[shown].type), others.data);
}

int query_load(const struct options *options, const struct query_load *load, struct profile **out,
               struct error *error)
{
    auto_with(selection_release) struct selection selection = {0};
    int result = selection_init(&selection, options, error);
    auto_with(merge_release) struct merge merge = {
        .filter = selection.filter,
        .limit_bytes = INPUT_MAX_PROFILE_BYTES,
        .drops_label = outputs_hold_all_labels(options) ? NULL : is_unshown,
        .max_sets_with_span_ids = MAX_SETS_WITH_SPAN_IDS,
        .saved = *load->saved,
    };

    merge.filter.range = load->range;
    if (result == 0)
        result = load->paths ? add_paths(&merge, options, load, error)
                             : add_input(&merge, load->input, error);
    if (result < 0)
        return result;
    if (!load->is_quiet)
        warn_of_surprises(&merge, load->count == 1 ? load->input->name : "the profiles");
    *load->saved = merge.saved;
    *out = merge_finish(&merge);
    profile_choose_shown_value(*out);
    if (!load->is_quiet)
        name_other_values(*out);
    return mark_if_partial(options, *out) < 0 ? error_no_memory(error) : 0;
}

static bool has_several(const struct profile *profile, const char *key)
{
    uint32_t first = 0;

    for (uint32_t id = 0; id < profile_count(profile).label_sets; id++) {
        uint32_t value = profile_label_id(profile, id, key);

        if (first != 0 && value != 0 && value != first)
            return true;
        first = first ?: value;
    }
    return false;
}

struct profile_view query_view(const struct options *options, const struct profile_view *saved,
                               const struct profile *profile)
{
    struct profile_view view = options->view;

    if (options->group_by_given)
        return view;
    memcpy(view.groups, saved->groups, sizeof(view.groups));
    view.group_count = saved->group_count;
    if (saved->group_count == 0 && options->remotes && options->command->bit != COMMAND_DIFF &&
        has_several(profile, "node"))
        profile_view_add_group(&view, PROFILE_BY("node"));
    if (saved->group_count == 0 && has_several(profile, "service"))
        profile_view_add_group(&view, PROFILE_BY_SERVICE);
    if (options->threads)
        profile_view_add_group(&view, PROFILE_BY_THREAD);
    return view;
}

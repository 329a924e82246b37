/* The `diff` command: the exact delta as pprof, and a comparison by function for people. */
#include <errno.h>

#include "analysis/app/fold.h"
#include "analysis/compare/comparison.h"
#include "base/log.h"
#include "cli/output/selection.h"
#include "cli/output/tables_json.h"
#include "cli/session/query.h"
#include "cli/session/shared_groups.h"
#include "format/gzip.h"
#include "format/pprof/delta.h"
#include "format/pprof/pprof.h"

#define SIDE_COUNT 2
#define EXIT_GATE_FAILED 3

/* The arrays are indexed by COMPARISON_OLD and COMPARISON_NEW. */
struct diff {
    const struct options *options;
    struct input inputs[SIDE_COUNT];
    const char *const *histories[SIDE_COUNT]; /* the path of a side that is a history, or NULL */
    struct profile *profiles[SIDE_COUNT], *comparison;
    enum comparison_scale scale;
    struct profile_view view;
    struct pprof_delta *delta;
};

static void diff_release(struct diff *diff)
{
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        input_release(&diff->inputs[side]);
        profile_free(diff->profiles[side]);
    }
    profile_free(diff->comparison);
    pprof_delta_free(diff->delta);
}

static bool is_delta(const struct format *format)
{
    return format == format_by_name("pprof");
}

static bool is_comparison(const struct format *format)
{
    return format == format_by_name("text") || format == format_by_name("html") ||
           format == format_by_name("svg");
}

static bool wants(const struct options *options, bool (*kind)(const struct format *format))
{
    for (size_t i = 0; i < options->output_count; i++) {
        if (kind(options->outputs[i].format))
            return true;
    }
    return false;
}

static bool is_judged(const struct options *options)
{
    return options->json || options_given(options, "fail-over");
}

int diff_check(struct options *options, struct error *error)
{
    int result;

    if (options->inputs.count != SIDE_COUNT)
        return error_set(error, -EINVAL, "diff compares two profiles, not %zu. Give OLD and NEW.",
                         options->inputs.count);
    result = query_check(options, error);
    for (size_t i = 0; result == 0 && i < options->output_count; i++) {
        const struct format *format = options->outputs[i].format;

        if (!is_delta(format) && !is_comparison(format))
            return error_set(error, -EINVAL,
                             "%s cannot hold a difference. Choose text, html, svg or pprof.",
                             format->name);
    }
    return result;
}

/* Whether options filter or regroup the files before the delta is taken. */
static bool reshapes(const struct options *options)
{
    const struct query_options *query = &options->query;

    return time_range_is_set(query->range) || time_range_is_set(query->base_range) ||
           selection_is_given(options) || options->group_by_given || options->threads ||
           options->view.full_paths || options->view.lines != PROFILE_LINES_CURRENT ||
           options->view.hides || options->view.my_code;
}

static int refuse_pair(const struct diff *diff, int code, struct error *error)
{
    const char *const *paths = diff->options->inputs.words;
    struct error cause = *error;

    return error_set(error, code, "cannot compare %.200s with %.200s: %s", paths[COMPARISON_OLD],
                     paths[COMPARISON_NEW], cause.text);
}

static int load_profiles(struct diff *diff, struct error *error)
{
    const struct options *options = diff->options;
    struct profile_view saved = {0};
    int result = 0;

    /* NEW is loaded first, so that its saved groups win. */
    for (int side = COMPARISON_NEW; result == 0 && side >= COMPARISON_OLD; side--)
        result = query_load(options,
                            &(struct query_load){&diff->inputs[side], diff->histories[side], 1,
                                                 side == COMPARISON_NEW ? options->query.range
                                                                        : options->query.base_range,
                                                 .saved = &saved},
                            &diff->profiles[side], error);
    if (result == 0)
        diff->view = query_view(options, &saved, diff->profiles[COMPARISON_NEW]);
    if (result == 0 && shared_groups_choose(options, diff->profiles, &diff->view) < 0)
        return error_no_memory(error);
    for (size_t side = 0; result == 0 && side < SIDE_COUNT; side++)
        outputs_warn_if_all_idle(&diff->view, diff->profiles[side], options->inputs.words[side]);
    return result;
}

/* Replaces an input's bytes by the pprof of its filtered view. */
static int encode(struct diff *diff, size_t side, struct error *error)
{
    auto_with(profile_freep) struct profile *viewed = NULL;
    struct input *input = &diff->inputs[side];

    buffer_truncate(&input->bytes, 0);
    if (fold_view(&diff->view, diff->profiles[side], &viewed) < 0 ||
        pprof_encode(viewed, &(struct protobuf){protobuf_to_buffer, &input->bytes, 0}) < 0 ||
        input->bytes.failed)
        return error_no_memory(error);
    if (pprof_index_build(&input->index, input->bytes.data, input->bytes.size, error) < 0)
        return input_blame(input, -EBADMSG, error);
    return 0;
}

static int subtract(struct diff *diff, struct error *error)
{
    const struct input *old = &diff->inputs[COMPARISON_OLD], *new = &diff->inputs[COMPARISON_NEW];
    const struct pprof_index *culprit;
    int result;

    if (pprof_delta_new(&diff->delta) < 0)
        return error_no_memory(error);
    result = pprof_delta_compute(diff->delta, &old->index, &new->index, &culprit, error);
    if (result == 0)
        return 0;
    return culprit ? input_blame(culprit == &old->index ? old : new, result, error)
                   : refuse_pair(diff, result, error);
}

static int prepare(struct diff *diff, struct error *error)
{
    const struct options *options = diff->options;
    bool as_saved = !reshapes(options);
    bool compares = wants(options, is_comparison) || is_judged(options);
    int result = 0;

    for (size_t side = 0; result == 0 && side < SIDE_COUNT; side++) {
        if (query_is_history(options->inputs.words[side]))
            diff->histories[side] = &options->inputs.words[side];
        else
            result = input_open(&diff->inputs[side], options->inputs.words[side], error);
        as_saved &= diff->inputs[side].is_pprof;
    }
    if (result == 0 && (!as_saved || compares))
        result = load_profiles(diff, error);
    if (result == 0 && compares) {
        result = comparison_make(diff->profiles[COMPARISON_OLD], diff->profiles[COMPARISON_NEW],
                                 &diff->scale, &diff->comparison, error);
        if (result < 0)
            return refuse_pair(diff, result, error);
    }
    if (result < 0 || !wants(options, is_delta))
        return result;
    if (!as_saved && diff->inputs[COMPARISON_OLD].import != diff->inputs[COMPARISON_NEW].import)
        log_warning("the profiles are in different formats, and the delta as pprof joins only "
                    "frames that are equal in all details. Text, HTML and SVG match functions by "
                    "name.");
    for (size_t side = 0; result == 0 && !as_saved && side < SIDE_COUNT; side++)
        result = encode(diff, side, error);
    return result < 0 ? result : subtract(diff, error);
}

struct delta_output {
    struct pprof_delta *delta;
    struct file_measures *measures;
};

static int fill_delta(FILE *file, const void *subject)
{
    const struct delta_output *output = subject;
    struct protobuf out = {.sink = gzip_write};
    auto_with(gzip_freep) struct gzip *gzip = NULL;
    int result = gzip_new(file, &gzip);

    if (result < 0)
        return result;
    gzip_favour_speed(gzip);
    out.context = gzip;
    result = pprof_delta_write(output->delta, &out);
    output->measures->packed_bytes = gzip_finish(gzip);
    output->measures->plain_bytes = out.size;
    return result;
}

static bool save_delta(const struct outputs *outputs, size_t index, struct pprof_delta *delta)
{
    struct file_measures measures = {0};

    if (!outputs_save(outputs, index, fill_delta, &(struct delta_output){delta, &measures}))
        return false;
    outputs_warn_if_unreadable(outputs, index, &measures);
    return true;
}

static void log_verdict(const struct gate *gate, const struct changes *changes)
{
    auto_buffer struct buffer text = {0};

    gate_describe(gate, changes, &text);
    if (gate->verdict == GATE_FAILED)
        log_error("%s", buffer_string(&text));
    else if (gate->verdict == GATE_CANNOT_TELL)
        log_warning("%s", buffer_string(&text));
    else
        log_info("%s", buffer_string(&text));
}

/* Serves --json and --fail-over, and returns the exit status. */
static int judge(const struct diff *diff)
{
    const struct options *options = diff->options;
    auto_with(profile_freep) struct profile *viewed = NULL;
    auto_with(changes_release) struct changes changes = {0};
    bool has_gate = options_given(options, "fail-over");

    if (fold_view(&diff->view, diff->comparison, &viewed) < 0 ||
        changes_measure(viewed, diff->view.apps, &changes) < 0) {
        outputs_fail_for_memory();
        return EXIT_FAILURE;
    }

    const struct gate gate = gate_judge(&changes, options->query.fail_over_percent);

    if (options->json && !tables_print_changes(&changes, comparison_scale_names[diff->scale],
                                               has_gate ? &gate : NULL))
        return EXIT_FAILURE;
    if (has_gate)
        log_verdict(&gate, &changes);
    return has_gate && gate.verdict == GATE_FAILED ? EXIT_GATE_FAILED : EXIT_SUCCESS;
}

int diff_run(const struct options *options)
{
    auto_with(outputs_release) struct outputs outputs = {0};
    auto_with(diff_release) struct diff diff = {.options = options, .scale = options->query.scale};
    struct error error;
    int status = query_open_outputs(&outputs, options);
    bool saved = true;

    if (status != EXIT_SUCCESS)
        return status;
    if (prepare(&diff, &error) < 0)
        return command_fail(&error, EXIT_FAILURE);
    for (size_t i = 0; i < options->output_count; i++) {
        if (is_delta(options->outputs[i].format))
            saved &= save_delta(&outputs, i, diff.delta);
    }
    if (diff.comparison)
        saved &= outputs_save_view(&outputs, diff.comparison, &diff.view, is_comparison);
    status = is_judged(options) ? judge(&diff) : EXIT_SUCCESS;
    return saved ? status : EXIT_FAILURE;
}

/* Validates targets, outputs and the view. */
#include "cli/args/validate.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "base/log.h"

int options_refuse_given(const struct options *options, const char *const *names, const char *why,
                         struct error *error)
{
    for (; *names; names++) {
        if (options_given(options, *names))
            return error_set(error, -EINVAL, "--%s %s", *names, why);
    }
    return 0;
}

int options_refuse_live(const struct options *options, const char *inputs, struct error *error)
{
    if (options->program)
        return error_set(error, -EINVAL, "give %s or -- COMMAND, not both.", inputs);
    for (const struct option_section *section = option_sections; section->title; section++) {
        for (const struct option_row *row = section->rows; section->is_live && row->name; row++) {
            if (!(row->commands & COMMAND_REPORT) && options_given(options, row->name))
                return error_set(error, -EINVAL,
                                 "--%s applies to running processes, not to %s. Give one of them.",
                                 row->name, inputs);
        }
    }
    return 0;
}

int options_refuse_saved(const struct options *options, const char *why, struct error *error)
{
    static const char *const names[] = {"since", "until", "where", "token-file", "timeout", NULL};

    return options_refuse_given(options, names, why, error);
}

/* In py-spy, --gil narrows whatever --idle has added. */
static void let_gil_override_idle(struct options *options)
{
    if (options->command->takes_several_modes || options_given(options, "mode") ||
        !options_given(options, "gil") || !options_given(options, "idle"))
        return;
    options->capture.modes = (struct modes){{mode_named("gil")}, 1};
    if (!options->quiet)
        log_warning(
            "--idle adds nothing to --gil, which counts only running threads. For those that "
            "block with the GIL, use --mode gil-blame.");
}

int options_check_targets(struct options *options, struct error *error)
{
    struct targets *targets = &options->capture.targets;
    auto_with(selector_freep) struct selector *selector = NULL;
    bool selects = selector_options_any(&targets->select);
    bool by_pid = options->pids.count > 0;
    const char *host_wide = targets->all ? "--all" : "a selector such as --service or --match";

    targets->all_is_given = targets->all;
    targets->all |= options->command->targets_all && !by_pid && !options->program;
    let_gil_override_idle(options);
    if (options->capture.modes.count > 1 && !options->command->takes_several_modes)
        return error_set(error, -EINVAL,
                         "only agent takes several modes. Give one of --mode, --idle and --gil.");
    if (options->command->bit != COMMAND_TRACE && options_given(options, "max-overhead") &&
        !(modes_sources(&options->capture.modes) & SOURCE_BIT(EXCEPTIONS)))
        return error_set(
            error, -EINVAL,
            "--max-overhead limits only --mode exceptions. Add that, or leave it out.");
    if (by_pid && options->program)
        return error_set(error, -EINVAL, "--pid and -- COMMAND are two kinds of target. Give one.");
    if ((targets->all || selects) && (by_pid || options->program))
        return error_set(error, -EINVAL, "%s and %s are two kinds of target. Give one.",
                         by_pid ? "--pid" : "-- COMMAND", host_wide);
    if (!targets->all && !selects && !by_pid && !options->program)
        return error_set(
            error, -EINVAL,
            "no target. Give --all, -p PID or -- COMMAND, or see 'pyspybpf %s --help'.",
            options->command->name);
    targets->all |= selects;
    targets->pids = options->pids.pids;
    targets->pid_count = options->pids.count;
    return selects ? selector_new(&targets->select, &selector, error) : 0;
}

static int refuse_ending(const char *path, struct error *error)
{
    auto_buffer struct buffer endings = {0};
    const struct format *format;

    for (size_t i = 0; (format = format_at(i)); i++)
        buffer_printf(&endings, "%s%s", i ? ", " : "", format->endings[0]);
    return error_set(error, -EINVAL,
                     "the ending of '%.200s' names no format. Use one of %s, or give --format.",
                     path, buffer_string(&endings));
}

static int choose_format(struct options *options, struct output_request *output,
                         struct error *error)
{
    bool is_stdout = strcmp(output->path, "-") == 0;

    output->format = options->format;
    if (!output->format)
        output->format = is_stdout ? format_by_name("text") : format_by_ending(output->path);
    if (!output->format)
        return refuse_ending(output->path, error);
    if (output->format->only_time && !modes_have_time(&options->capture.modes))
        return error_set(
            error, -EINVAL,
            "%s holds only time, not %ss. Choose another format, such as html or pprof.",
            output->format->name, modes_first(&options->capture.modes)->noun);
    options->capture.timeline |= output->format->timeline;
    if (is_stdout && output->format->binary && isatty(STDOUT_FILENO))
        return error_set(error, -EINVAL,
                         "%s is binary, and standard output is a terminal. Give -o FILE.",
                         output->format->name);
    return 0;
}

int options_check_outputs(struct options *options, struct error *error)
{
    int result = 0;

    if (options->format && options->output_count > 1)
        return error_set(error, -EINVAL,
                         "--format cannot apply to several outputs. Leave it out, and let each "
                         "file's ending name its format.");
    if (options->output_count == 0)
        options->outputs[options->output_count++].path = "-";
    for (size_t i = 0; result == 0 && i < options->output_count; i++)
        result = choose_format(options, &options->outputs[i], error);
    return result;
}

int options_check_apps(const struct options *options, struct app_names *out, struct error *error)
{
    for (size_t i = 0; i < options->apps.count; i++) {
        const char *app = options->apps.words[i];

        if (!app[strspn(app, "./")] || strpbrk(app, strchr(app, '/') ? "*" : "*,: "))
            return error_set(error, -EINVAL,
                             "--app takes one package or path, such as shop or /opt/shop, not "
                             "'%.200s'. Repeat it for more.",
                             app);
    }
    *out = (struct app_names){options->apps.words, options->apps.count};
    return 0;
}

int options_check_view(struct options *options, struct error *error)
{
    bool one_plain_pid = options->pids.count == 1 && !options->capture.targets.subprocesses;

    if (options->query.endpoint && options->capture.labels.no_endpoints)
        return error_set(error, -EINVAL,
                         "--endpoint and --no-endpoints contradict each other. Give one.");
    if (options->function_lines && options->no_lines)
        return error_set(error, -EINVAL,
                         "--function and --nolineno contradict each other. Give one.");
    if (options->function_lines)
        options->view.lines = PROFILE_LINES_FIRST;
    if (options->no_lines)
        options->view.lines = PROFILE_LINES_NONE;
    if (!options->group_by_given && !one_plain_pid)
        profile_view_add_group(&options->view, PROFILE_BY_SERVICE);
    if (options->threads)
        profile_view_add_group(&options->view, PROFILE_BY_THREAD);
    return options_check_apps(options, &options->view.apps, error);
}

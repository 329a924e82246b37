/* Opens the outputs, and saves profiles to them. */
#include "cli/output/outputs.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/random.h>

#include "analysis/app/fold.h"
#include "analysis/compare/comparison.h"
#include "base/limits.h"
#include "base/log.h"
#include "cli/output/selection.h"
#include "profile/label_drop.h"
#include "ui/terminal.h"

struct formatted {
    const struct profile *profile;
    const struct format *format;
    struct file_measures *measures; /* or NULL */
    struct app_names apps;
    const struct stall_list *stalls;
    const struct death_list *deaths;
    const struct time_axis *axis;
};

static int add_destination(struct outputs *outputs, const char *path, struct error *error)
{
    struct destination *added = &outputs->destinations[outputs->count];
    int result = destination_open(path, &outputs->owner, added, error);

    if (result < 0)
        return result;
    outputs->count++;
    for (const struct destination *other = outputs->destinations; other < added; other++) {
        if (destination_is_same(other, added))
            return error_set(error, -EEXIST,
                             "two outputs go to %.500s. Give each a file of its own, with -o or "
                             "--stats.",
                             strcmp(path, "-") == 0 ? "standard output" : path);
    }
    return 0;
}

int outputs_open(struct outputs *outputs, const struct options *options, const struct caller *owner,
                 struct error *error)
{
    int result = owner ? 0 : caller_find(&outputs->owner, error);

    outputs->options = options;
    outputs->owner = owner ? *owner : outputs->owner;
    for (size_t i = 0; result == 0 && i < options->output_count; i++)
        result = add_destination(outputs, options->outputs[i].path, error);
    if (result == 0 && options->stats_path) {
        outputs->stats = &outputs->destinations[outputs->count];
        result = add_destination(outputs, options->stats_path, error);
    }
    return result;
}

int outputs_open_for_command(struct outputs *outputs, const struct options *options)
{
    struct error error;
    int result = outputs_open(outputs, options, NULL, &error);

    return result < 0 ? command_fail(&error, result == -EEXIST ? EXIT_USAGE : EXIT_FAILURE)
                      : EXIT_SUCCESS;
}

void outputs_release(struct outputs *outputs)
{
    while (outputs->count > 0)
        destination_release(&outputs->destinations[--outputs->count]);
}

static int fill_profile(FILE *file, const void *subject)
{
    const struct formatted *formatted = subject;
    struct format_target target = {file,
                                   terminal_has_colour(fileno(file)),
                                   formatted->measures,
                                   formatted->apps,
                                   formatted->stalls,
                                   formatted->deaths,
                                   formatted->axis};

    return formatted->format->write(formatted->profile, &target);
}

/* A recording cannot be repeated, so save it in TMPDIR as pprof, which loses nothing. */
static void save_fallback(const struct outputs *outputs, const struct profile *profile)
{
    auto_with(destination_release) struct destination destination = {0};
    const struct formatted formatted = {profile, format_by_name("pprof"), .measures = NULL};
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    struct error error;
    uint64_t nonce;

    if (getrandom(&nonce, sizeof(nonce), 0) != sizeof(nonce))
        return;
    snprintf(path, sizeof(path), "%s/pyspybpf-%016" PRIx64 ".pb.gz",
             folder && folder[0] ? folder : "/tmp", nonce);
    if (destination_open(path, &outputs->owner, &destination, &error) < 0)
        return;
    destination.mode = S_IRUSR | S_IWUSR;
    if (destination_write(&destination, fill_profile, &formatted, &error) == 0)
        log_error("the profile was saved as %s instead.", path);
}

bool outputs_save(const struct outputs *outputs, size_t index,
                  int (*fill)(FILE *file, const void *subject), const void *subject)
{
    const struct destination *destination = &outputs->destinations[index];
    struct error error;
    int result = destination_write(destination, fill, subject, &error);

    if (result == 0 && destination->name)
        log_info("wrote %s", destination->path);
    /* A reader such as head(1) has seen all that it wants. */
    if (result == 0 || result == -EPIPE)
        return true;
    log_error("%s", error.text);
    return false;
}

void outputs_warn_if_unreadable(const struct outputs *outputs, size_t index,
                                const struct file_measures *measures)
{
    const char *path = outputs->destinations[index].path;
    struct error error;

    if (input_check_measures(measures, &error) < 0)
        log_warning("`report` and `diff` cannot read %s as it is: %s",
                    strcmp(path, "-") == 0 ? "this output" : path, error.text);
}

static bool save_formatted(const struct outputs *outputs, size_t index,
                           const struct profile *profile)
{
    const struct format *format = outputs->options->outputs[index].format;
    const char *obstacle = format->obstacle ? format->obstacle(profile) : NULL;
    struct file_measures measures = {0};

    if (obstacle) {
        log_error("cannot write %s: %s", format->name, obstacle);
        return false;
    }
    if (!outputs_save(outputs, index, fill_profile,
                      &(struct formatted){profile, format, &measures, outputs->options->view.apps,
                                          outputs->stalls, outputs->deaths, outputs->axis}))
        return false;
    outputs_warn_if_unreadable(outputs, index, &measures);
    return true;
}

void outputs_warn_if_all_idle(const struct profile_view *view, const struct profile *profile,
                              const char *name)
{
    if (profile_view_hides_all(view, profile))
        log_warning("--hide-idle leaves nothing of %s: every thread was waiting for work. Leave "
                    "the option out to see them, or record under load.",
                    name);
}

bool outputs_hold_all_labels(const struct options *options)
{
    for (size_t i = 0; i < options->output_count; i++) {
        if (options->outputs[i].format->all_labels)
            return true;
    }
    return false;
}

bool outputs_show_stalls(const struct options *options)
{
    for (size_t i = 0; i < options->output_count; i++) {
        if (options->outputs[i].format->shows_stalls)
            return true;
    }
    return false;
}

/* The title tells a later reader of the file why it is empty. */
static int apply_view(const struct profile_view *view, const struct profile *profile,
                      bool drops_unshown, struct profile **out)
{
    auto_with(profile_freep) struct profile *plain = NULL;
    int result = drops_unshown
                     ? profile_drop_labels(profile, label_is_unshown, PROFILE_UNLIMITED, &plain)
                     : 0;

    if (result == 0)
        result = fold_view(view, plain ?: profile, out);
    if (result == 0 && !profile_get_header(profile)->title && profile_view_hides_all(view, profile))
        result = profile_set_title(*out, "Every thread was idle, and --hide-idle left them out");
    return result;
}

bool outputs_fail_for_memory(void)
{
    log_error("out of memory while preparing the outputs. %s", limits_remedy(-ENOMEM, ""));
    return false;
}

void outputs_warn_of_unknown_apps(struct app_names apps, const struct profile *profile)
{
    for (size_t i = 0; i < apps.count; i++) {
        if (!own_code_app_exists(profile, apps.names[i]))
            log_warning("--app %.200s matches no sampled function. Give a package as it is "
                        "imported, or a path as --full-filenames shows it.",
                        apps.names[i]);
    }
}

bool outputs_save_view(const struct outputs *outputs, const struct profile *profile,
                       const struct profile_view *view, bool (*takes)(const struct format *format))
{
    const struct options *options = outputs->options;
    auto_with(profile_freep) struct profile *whole = NULL;
    auto_with(profile_freep) struct profile *reduced = NULL;
    bool has_unshown = profile_has_label(profile, label_is_unshown), saved = true;

    outputs_warn_of_unknown_apps(view->apps, profile);
    /* `diff` warns for each of its sides. */
    if (!profile_is_comparison(profile))
        outputs_warn_if_all_idle(view, profile, "the profile");
    for (size_t i = 0; i < options->output_count; i++) {
        const struct format *format = options->outputs[i].format;
        bool drops_unshown = has_unshown && !format->all_labels;
        struct profile **viewed = drops_unshown ? &reduced : &whole;

        if (takes && !takes(format))
            continue;
        if (!*viewed && apply_view(view, profile, drops_unshown, viewed) < 0)
            return outputs_fail_for_memory();
        saved &= save_formatted(outputs, i, *viewed);
    }
    return saved;
}

static bool save_endpoint(const struct outputs *outputs, const struct profile *profile)
{
    const struct options *options = outputs->options;
    auto_with(profile_freep) struct profile *chosen = NULL;
    auto_buffer struct buffer why = {0};

    if (selection_explain_miss(options, profile, &why))
        log_warning("%s", buffer_string(&why));
    if (selection_copy_endpoint(options, profile, &chosen) < 0)
        return outputs_fail_for_memory();
    return outputs_save_view(outputs, chosen, &options->view, NULL);
}

bool outputs_save_profile(const struct outputs *outputs, const struct profile *profile)
{
    const struct options *options = outputs->options;
    bool saved = options->query.endpoint
                     ? save_endpoint(outputs, profile)
                     : outputs_save_view(outputs, profile, &options->view, NULL);

    if (!saved)
        save_fallback(outputs, profile);
    return saved;
}

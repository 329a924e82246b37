/* The outputs that -o and --stats ask for. */
#pragma once

#include "cli/args/options.h"
#include "cli/output/destination.h"

struct outputs {
    const struct options *options;
    struct caller owner;
    /* One for each -o, then one for --stats if given. */
    struct destination destinations[OPTIONS_MAX_OUTPUTS + 1];
    size_t count;
    const struct destination *stats; /* or NULL */
    /* To show beside a profile, or NULL. */
    const struct stall_list *stalls;
    const struct death_list *deaths;
    const struct time_axis *axis;
};

/* Checks that each can be written; -EEXIST if two coincide. A NULL `owner` is looked up. */
int outputs_open(struct outputs *outputs, const struct options *options, const struct caller *owner,
                 struct error *error);
/* The same as a command starts: prints its error, and returns the exit status. */
int outputs_open_for_command(struct outputs *outputs, const struct options *options);
void outputs_release(struct outputs *outputs);

/* Whether the format of one of the outputs holds all labels. */
bool outputs_hold_all_labels(const struct options *options);
bool outputs_show_stalls(const struct options *options);

/*
 * Writes the options' view of a recording's chosen samples to each output, and logs the outcome. If
 * one fails, the others are still written, and so is a fallback copy.
 */
bool outputs_save_profile(const struct outputs *outputs, const struct profile *profile);

/* Writes a view, with no fallback, in the formats that `takes` accepts (NULL: all). */
bool outputs_save_view(const struct outputs *outputs, const struct profile *profile,
                       const struct profile_view *view, bool (*takes)(const struct format *format));

/* Warns if the view leaves nothing of the profile, which the warning calls `name`. */
void outputs_warn_if_all_idle(const struct profile_view *view, const struct profile *profile,
                              const char *name);

/* Logs that memory ran out, and returns false. */
bool outputs_fail_for_memory(void);

/* Writes one output through `fill`, and logs the outcome. */
bool outputs_save(const struct outputs *outputs, size_t index,
                  int (*fill)(FILE *file, const void *subject), const void *subject);

/* Warns if what was written to an output is beyond what `report` and `diff` read. */
void outputs_warn_if_unreadable(const struct outputs *outputs, size_t index,
                                const struct file_measures *measures);

/* Warns of each value of --app that names no function of the profile. */
void outputs_warn_of_unknown_apps(struct app_names apps, const struct profile *profile);

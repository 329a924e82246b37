/* Decides which groups `diff` keeps. Each keeps_*() returns 1 if it does, 0 if not, or -ENOMEM. */
#include "cli/session/shared_groups.h"

#include <errno.h>
#include <string.h>

#include "analysis/compare/matching.h"
#include "base/log.h"
#include "profile/label_drop.h"

static bool is_tid(const char *key)
{
    return strcmp(key, "tid") == 0;
}

static int keeps_threads(struct profile *profiles[2], bool was_asked)
{
    int ids_differ = matching_label_differs(profiles[0], profiles[1], "tid");
    int names_differ = matching_label_differs(profiles[0], profiles[1], "thread");

    if (ids_differ <= 0 || names_differ < 0)
        return ids_differ < 0 || names_differ < 0 ? -ENOMEM : 1;
    if (!was_asked && (names_differ || !matching_has_label(profiles[0], "thread")))
        return 0;
    log_info("no thread id is in both profiles, so threads are matched by name");
    for (size_t side = 0; side < 2; side++) {
        struct profile *named;

        if (profile_drop_labels(profiles[side], is_tid, PROFILE_UNLIMITED, &named) < 0)
            return -ENOMEM;
        profile_free(profiles[side]);
        profiles[side] = named;
    }
    return 1;
}

static int keeps_processes(struct profile *profiles[2], bool was_asked)
{
    int differs = matching_label_differs(profiles[0], profiles[1], "pid");

    if (differs > 0 && was_asked)
        log_warning("no PID is in both profiles, so each process is either gone or new. Group by "
                    "service to compare them.");
    return differs < 0 ? differs : !differs || was_asked;
}

/* Other programs' files name no service. */
static int keeps_label(struct profile *profiles[2], const char *key, bool was_asked)
{
    return was_asked ||
           matching_has_label(profiles[0], key) == matching_has_label(profiles[1], key);
}

int shared_groups_choose(const struct options *options, struct profile *profiles[2],
                         struct profile_view *view)
{
    const struct profile_view all = *view;

    if (profile_count(profiles[0]).samples == 0 || profile_count(profiles[1]).samples == 0)
        return 0;
    view->group_count = 0;
    for (size_t i = 0; i < all.group_count; i++) {
        int group = all.groups[i], keeps;

        if (group == PROFILE_BY_THREAD)
            keeps = keeps_threads(profiles, options->group_by_given || options->threads);
        else if (group == PROFILE_BY("process"))
            keeps = keeps_processes(profiles, options->group_by_given);
        else
            keeps = keeps_label(profiles, profile_group_name(group), options->group_by_given);
        if (keeps < 0)
            return keeps;
        if (keeps)
            profile_view_add_group(view, group);
    }
    return 0;
}

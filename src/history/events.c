/* Selects event files by their names, and parses them. */
#include "history/events.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "history/folder.h"

#define MAX_EVENT_BYTES ((size_t)128 << 20)
/* By then a stall has had its first event, even with the largest --stall-over. */
#define LONGEST_UNREPORTED_NS (3660 * NS_PER_SECOND)

/* Returns NULL, after a warning unless the agent has just pruned the file. */
static json_t *load(int dir_fd, const char *path, const struct folder_entry *entry)
{
    auto_buffer struct buffer text = {0};
    char name[FOLDER_NAME_BYTES];

    folder_format_name(entry, name);

    int result = folder_read_file(dir_fd, name, MAX_EVENT_BYTES, &text);
    json_auto_t *event = result < 0 ? NULL : json_loadb(buffer_string(&text), text.size, 0, NULL);

    if (event_text(event, "kind")[0] && event_unix_ns(event) != 0)
        return take_ptr(event);
    if (result != -ENOENT)
        log_warning("leaving out %s/%s: %s.", path, name,
                    result < 0 ? strerror(-result) : "it is damaged");
    return NULL;
}

/* A file's name has the time at which its event ended, or was reported while it went on. */
static bool may_be_chosen(const struct folder_entry *entry, uint32_t kinds, struct time_range range)
{
    uint64_t end_ns = entry->start_unix_ms * NS_PER_MS;
    uint64_t reach_ns = end_ns < LONGEST_UNREPORTED_NS ? end_ns : LONGEST_UNREPORTED_NS;
    uint32_t kind;

    return event_parse_kinds(entry->mode, &kind, &(struct error){0}) == 0 && kind & kinds &&
           time_range_overlaps(range, end_ns - reach_ns, reach_ns + NS_PER_MS);
}

static int refuse(const char *path, int code, struct error *error)
{
    return error_set(error, code, "cannot read the history in %.400s: %s. %s", path,
                     strerror(-code),
                     code == -EACCES ? "Run as the agent's user, or join its --data-group."
                                     : limits_remedy(code, "Give the --data-dir of an agent."));
}

int history_read_events(const char *path, uint32_t kinds, const struct profile_filter *filter,
                        struct event_sink sink, struct error *error)
{
    auto_with(folder_listing_release) struct folder_listing listing = {0};
    auto_close int dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = dir_fd < 0 ? -errno : folder_list(dir_fd, &listing);

    if (result < 0)
        return refuse(path, result, error);
    result = folder_check_version(dir_fd, path, error);
    if (result == -EPROTO)
        return result;
    if (result == -EACCES)
        return refuse(path, result, error);
    if (result < 0 && listing.count + listing.event_count == 0)
        return error_set(error, -ENODATA, "%.400s is no history. Give the --data-dir of an agent.",
                         path);
    for (size_t i = 0; i < listing.event_count; i++) {
        const struct folder_entry *entry = &listing.events[i];
        json_auto_t *event =
            may_be_chosen(entry, kinds, filter->range) ? load(dir_fd, path, entry) : NULL;

        if (event && event_is_chosen(event, kinds, filter))
            sink.take(sink.context, event);
    }
    return 0;
}

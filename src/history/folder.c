/* Names, parses and lists the files of a history folder. */
#include "history/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <time.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "profile/reader.h"

#define TIME_FORMAT "%Y%m%dT%H%M%S"
#define MAX_VERSION_BYTES 4096
/* Keeps milliseconds convertible to nanoseconds, and leaves room for later sequence numbers. */
#define MAX_NUMBER (INT64_MAX / 1000000)

const char *history_mode_of(const struct profile *profile)
{
    const struct profile_header *header = profile_get_header(profile);

    return profile_get_string(profile, header->value_types[header->value_count > 1].type);
}

static int rank_of(const char *mode)
{
    return strcmp(mode, "cpu") == 0 ? 0 : strcmp(mode, "wall") == 0 ? 1 : 2;
}

bool history_mode_precedes(const char *mode, const char *other)
{
    return (rank_of(mode) - rank_of(other) ?: strcmp(mode, other)) < 0;
}

void folder_format_name(const struct folder_entry *entry, char name[FOLDER_NAME_BYTES])
{
    time_t seconds = (time_t)(entry->start_unix_ms / 1000);
    struct tm when;
    size_t size = strftime(name, FOLDER_NAME_BYTES, TIME_FORMAT, gmtime_r(&seconds, &when));

    if (entry->event_number)
        snprintf(name + size, FOLDER_NAME_BYTES - size,
                 ".%03" PRIu64 "Z_event%" PRIu64 "_%" PRIu64 ".%s.json",
                 entry->start_unix_ms % 1000, entry->event_number, entry->sequence, entry->mode);
    else if (entry->summed)
        snprintf(name + size, FOLDER_NAME_BYTES - size,
                 ".%03" PRIu64 "Z_sum%" PRIu64 "_%" PRIu64 "_%" PRIu64 ".%s.sum",
                 entry->start_unix_ms % 1000, entry->summed, entry->digest, entry->sequence,
                 entry->mode);
    else
        snprintf(name + size, FOLDER_NAME_BYTES - size,
                 ".%03" PRIu64 "Z_%" PRIu64 "ms_%" PRIu64 ".%s.pb.gz", entry->start_unix_ms % 1000,
                 entry->duration_ms, entry->sequence, entry->mode);
}

/* Parses a number that is followed by `after`, and returns the rest. NULL passes through. */
static const char *take_number(const char *text, const char *after, uint64_t *out)
{
    char *end;

    if (!text)
        return NULL;
    *out = strtoull(text, &end, 10);
    return *out > MAX_NUMBER ? NULL : text_after(end, after);
}

bool folder_parse_name(const char *name, struct folder_entry *out)
{
    struct folder_entry entry = {0};
    char spelled[FOLDER_NAME_BYTES];
    struct tm when = {0};
    const char *rest = strptime(name, TIME_FORMAT ".", &when);
    size_t size;

    rest = take_number(rest, "Z_", &entry.start_unix_ms);
    if (rest && text_after(rest, "event"))
        rest = take_number(text_after(rest, "event"), "_", &entry.event_number);
    else if (rest && text_after(rest, "sum"))
        rest = take_number(take_number(text_after(rest, "sum"), "_", &entry.summed), "_",
                           &entry.digest);
    else
        rest = take_number(rest, "ms_", &entry.duration_ms);
    rest = take_number(rest, ".", &entry.sequence);
    size = rest ? strspn(rest, "abcdefghijklmnopqrstuvwxyz0123456789_-") : 0;
    if (size == 0 || size >= sizeof(entry.mode) || timegm(&when) < 0)
        return false;
    memcpy(entry.mode, rest, size);
    entry.start_unix_ms += (uint64_t)timegm(&when) * 1000;
    folder_format_name(&entry, spelled);
    if (entry.start_unix_ms > MAX_NUMBER || strcmp(spelled, name) != 0)
        return false;
    *out = entry;
    return true;
}

void folder_listing_release(struct folder_listing *listing)
{
    free(listing->entries);
    free(listing->events);
    free(listing->sums);
    *listing = (struct folder_listing){0};
}

static int compare_entries(const void *left, const void *right)
{
    const struct folder_entry *a = left, *b = right;

    if (a->event_number != b->event_number)
        return a->event_number < b->event_number ? -1 : 1;
    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    return strcmp(a->mode, b->mode);
}

static bool is_expected(const char *name)
{
    static const char *const names[] = {".",
                                        "..",
                                        "lost+found",
                                        FOLDER_VERSION_FILE,
                                        FOLDER_LOCK_FILE,
                                        FOLDER_TEMPORARY_FILE,
                                        FOLDER_WAIT_FILE};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp(names[i], name) == 0)
            return true;
    }
    return false;
}

int folder_listing_add(struct folder_listing *listing, const struct folder_entry *entry)
{
    if (entry->event_number) {
        if (array_reserve(listing->events, listing->event_capacity, listing->event_count + 1) < 0)
            return -ENOMEM;
        listing->events[listing->event_count++] = *entry;
    } else if (entry->summed) {
        if (array_reserve(listing->sums, listing->sum_capacity, listing->sum_count + 1) < 0)
            return -ENOMEM;
        listing->sums[listing->sum_count++] = *entry;
    } else {
        if (array_reserve(listing->entries, listing->capacity, listing->count + 1) < 0)
            return -ENOMEM;
        listing->entries[listing->count++] = *entry;
    }
    return 0;
}

int folder_list(int dir_fd, struct folder_listing *listing)
{
    auto_close int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    auto_closedir DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    const struct dirent *file;

    if (!dir)
        return -errno;
    take_fd(&fd);
    while (errno = 0, (file = readdir(dir))) {
        struct folder_entry entry;

        if ((file->d_type != DT_REG && file->d_type != DT_UNKNOWN) ||
            !folder_parse_name(file->d_name, &entry)) {
            listing->has_other_files |= !is_expected(file->d_name);
            continue;
        }
        if (folder_listing_add(listing, &entry) < 0)
            return -ENOMEM;
    }
    if (errno != 0)
        return -errno;
    if (listing->count > 1)
        qsort(listing->entries, listing->count, sizeof(*listing->entries), compare_entries);
    if (listing->event_count > 1)
        qsort(listing->events, listing->event_count, sizeof(*listing->events), compare_entries);
    return 0;
}

int folder_read_file(int dir_fd, const char *name, size_t max_bytes, struct buffer *out)
{
    auto_close int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    return fd < 0 ? -errno : file_read_fd(fd, max_bytes, out);
}

int folder_check_version(int dir_fd, const char *path, struct error *error)
{
    auto_close int fd = openat(dir_fd, FOLDER_VERSION_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    auto_buffer struct buffer text = {0};
    uint64_t version;

    if (fd < 0)
        return -errno;
    if (file_read_fd(fd, MAX_VERSION_BYTES, &text) < 0 ||
        !take_number(text_after(buffer_string(&text), FOLDER_VERSION_PREFIX), "\n", &version) ||
        version == 0)
        return -EBADMSG;
    if (version > 1)
        return error_set(error, -EPROTO,
                         "%.400s is a history in format %" PRIu64 ", and this pyspybpf knows only "
                         "format 1. Use a later pyspybpf, or another folder.",
                         path, version);
    return 0;
}

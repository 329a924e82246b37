/* Chooses windows by their names, decodes them on several threads, and merges them in order. */
#include "history/read.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "format/input.h"
#include "history/blocks.h"
#include "history/sum.h"
#include "profile/reader.h"

#define MAX_DECODER_THREADS 3
#define SLOT_COUNT 8
#define SLOTS_FOR_SUMS 2 /* each may take tens of megabytes */
#define MAX_WARNINGS 5
/* The times in file names are rounded to milliseconds. */
#define SLACK_MS 2

/* A window or a sum on its way from a decoder to the merge. */
struct slot {
    bool ready;
    int result;
    struct sum read; /* a window has no head */
    struct error error;
};

struct reading {
    const struct history_reader *reader;
    const struct history_query *query;
    const struct folder_entry **chosen;
    size_t count;
    size_t damaged;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t claimed, merged; /* how many of `chosen` were started, and finished */
    struct slot slots[SLOT_COUNT];
};

bool history_is_folder(const char *path)
{
    struct stat status;

    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool history_reader_has_mode(const struct history_reader *reader, const char *mode)
{
    for (const char *const *known = reader->modes; *known; known++) {
        if (strcmp(*known, mode) == 0)
            return true;
    }
    return false;
}

static void list_modes(struct history_reader *reader)
{
    size_t count = 0;

    for (size_t i = 0; i < reader->listing.count && count < HISTORY_MAX_MODES; i++) {
        const char *mode = reader->listing.entries[i].mode;
        size_t at = count;

        if (history_reader_has_mode(reader, mode))
            continue;
        for (; at > 0 && history_mode_precedes(mode, reader->modes[at - 1]); at--)
            reader->modes[at] = reader->modes[at - 1];
        reader->modes[at] = mode;
        count++;
    }
}

static int refuse(const char *path, int code, struct error *error)
{
    return error_set(error, code, "cannot read the history in %.400s: %s. %s", path,
                     strerror(-code),
                     code == -EACCES ? "Use sudo, or join the agent's --data-group."
                                     : limits_remedy(code, "Check the folder."));
}

int history_reader_open(struct history_reader *reader, const char *path, struct error *error)
{
    auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int version = fd < 0 ? -errno : folder_check_version(fd, path, error), result;

    *reader = (struct history_reader){.path = path};
    if (version == -EPROTO)
        return version;
    result = fd < 0 || version == -EACCES ? version : folder_list(fd, &reader->listing);
    if (result < 0)
        return refuse(path, result, error);
    if (reader->listing.count == 0 && version < 0)
        return error_set(error, -EINVAL,
                         "%.400s is a folder, but no history. Give an agent's --data-dir, or the "
                         "profiles themselves.",
                         path);
    if (reader->listing.count == 0)
        return error_set(
            error, -ENODATA,
            "the history in %.400s has no window yet. Wait for the agent's --interval.", path);
    if (version < 0)
        log_warning("%s/" FOLDER_VERSION_FILE " is missing or damaged; taking format 1.", path);
    list_modes(reader);
    return 0;
}

void history_reader_release(struct history_reader *reader)
{
    folder_listing_release(&reader->listing);
}

static int decode_sum(const char *path, struct sum *out, struct error *error)
{
    auto_buffer struct buffer bytes = {0};
    int result = folder_read_file(AT_FDCWD, path, INPUT_MAX_BYTES, &bytes);

    if (result < 0)
        return error_set(error, result, "%.600s: %s.", path, strerror(-result));
    return sum_parse(&bytes, path, out, error);
}

static void decode(const struct history_reader *reader, const struct folder_entry *entry,
                   struct input *input, struct slot *slot)
{
    char name[FOLDER_NAME_BYTES], path[PATH_MAX + FOLDER_NAME_BYTES];
    struct sum *read = &slot->read;

    folder_format_name(entry, name);
    snprintf(path, sizeof(path), "%s/%s", reader->path, name);
    if (entry->summed)
        slot->result = decode_sum(path, read, &slot->error);
    else if ((slot->result = input_open(input, path, &slot->error)) == 0)
        slot->result = input_read(input, &read->profile, &slot->error);
    if (slot->result == 0 && (strcmp(history_mode_of(read->profile), entry->mode) != 0 ||
                              profile_get_header(read->profile)->start_unix_ns == 0))
        slot->result = error_set(&slot->error, -EBADMSG, "%.600s is not what its name says.", path);
}

/* Needs the lock, and releases it while decoding. Returns false if no file can be started. */
static bool decode_next(struct reading *reading, struct input *input)
{
    size_t index = reading->claimed;

    if (index >= reading->count ||
        index >= reading->merged + (reading->chosen[index]->summed ? SLOTS_FOR_SUMS : SLOT_COUNT))
        return false;
    reading->claimed++;
    pthread_mutex_unlock(&reading->lock);
    decode(reading->reader, reading->chosen[index], input, &reading->slots[index % SLOT_COUNT]);
    pthread_mutex_lock(&reading->lock);
    reading->slots[index % SLOT_COUNT].ready = true;
    pthread_cond_broadcast(&reading->changed);
    return true;
}

static void *run_decoder(void *context)
{
    struct reading *reading = context;
    auto_with(input_release) struct input input = {0};

    pthread_mutex_lock(&reading->lock);
    while (reading->claimed < reading->count) {
        if (!decode_next(reading, &input))
            pthread_cond_wait(&reading->changed, &reading->lock);
    }
    pthread_mutex_unlock(&reading->lock);
    return NULL;
}

static int merge_entries(const struct history_reader *reader, const struct history_query *query,
                         struct merge *merge, struct error *error);

/* A sum only saves time, so one that is damaged or gone costs nothing else. */
static int merge_without_sum(const struct reading *reading, const struct folder_entry *sum,
                             struct merge *merge, struct error *error)
{
    struct history_query query = *reading->query;

    query.block = sum;
    return merge_entries(reading->reader, &query, merge, error);
}

static int merge_slot(struct reading *reading, struct slot *slot, struct merge *merge,
                      struct error *error)
{
    const struct history_query *query = reading->query;
    const struct folder_entry *entry = reading->chosen[reading->merged];
    auto_with(sum_release) struct sum read = slot->read;
    int result = slot->result;
    struct error cause;

    slot->read = (struct sum){0};
    if (result == -ENOMEM || result == -EACCES || result == -EMFILE || result == -ENFILE)
        return refuse(reading->reader->path, result, error);
    if (result < 0 && entry->summed)
        return merge_without_sum(reading, entry, merge, error);
    /* A missing file was pruned since the listing, and is not damaged. */
    if (result < 0 && result != -ENOENT && ++reading->damaged <= MAX_WARNINGS)
        log_warning("a damaged window is left out: %s", slot->error.text);
    if (result < 0)
        return 0;
    if (query->prepare && (result = query->prepare(query->context, read.profile, error)) < 0)
        return result;

    size_t taken = merge->taken;

    result = read.head ? sum_add(&read, merge, query->axis, &cause)
                       : merge_add(merge, read.profile, &cause);
    if (result < 0)
        return error_set(error, result, "cannot use %.400s: %s", reading->reader->path, cause.text);
    if (query->axis && !read.head && merge->taken > taken &&
        time_axis_add_profile(query->axis, read.profile, &merge->filter) < 0)
        return error_no_memory(error);
    return 0;
}

/* The order is fixed, so that the result does not depend on which thread was quicker. */
static int merge_in_order(struct reading *reading, struct merge *merge, struct error *error)
{
    auto_with(input_release) struct input input = {0};
    int result = 0;

    pthread_mutex_lock(&reading->lock);
    while (result == 0 && reading->merged < reading->count) {
        struct slot *slot = &reading->slots[reading->merged % SLOT_COUNT];

        if (!slot->ready) {
            if (!decode_next(reading, &input))
                pthread_cond_wait(&reading->changed, &reading->lock);
            continue;
        }
        pthread_mutex_unlock(&reading->lock);
        result = merge_slot(reading, slot, merge, error);
        pthread_mutex_lock(&reading->lock);
        slot->ready = false;
        reading->merged++;
        pthread_cond_broadcast(&reading->changed);
    }
    reading->claimed = reading->count;
    pthread_cond_broadcast(&reading->changed);
    pthread_mutex_unlock(&reading->lock);
    return result;
}

static int merge_chosen(struct reading *reading, struct merge *merge, struct error *error)
{
    pthread_t threads[MAX_DECODER_THREADS];
    size_t started = 0;
    int result;

    while (reading->count > SLOT_COUNT && started < reading->query->decoder_threads &&
           started < MAX_DECODER_THREADS &&
           pthread_create(&threads[started], NULL, run_decoder, reading) == 0)
        started++;
    result = merge_in_order(reading, merge, error);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    for (size_t i = 0; i < SLOT_COUNT; i++)
        sum_release(&reading->slots[i].read);
    if (reading->damaged > MAX_WARNINGS)
        log_warning("%zu more damaged windows are left out.", reading->damaged - MAX_WARNINGS);
    return result;
}

static bool overlaps(struct time_range range, const struct folder_entry *entry)
{
    return time_range_overlaps(range, entry->start_unix_ms * NS_PER_MS,
                               (entry->duration_ms + SLACK_MS) * NS_PER_MS);
}

static bool is_wanted(const struct history_query *query, const struct merge *merge,
                      const struct folder_entry *entry)
{
    return strcmp(entry->mode, query->mode) == 0 && overlaps(merge->filter.range, entry);
}

static bool lies_within(struct time_range range, const struct folder_entry *entry)
{
    uint64_t end_ns = (entry->start_unix_ms + entry->duration_ms + SLACK_MS) * NS_PER_MS;

    return entry->start_unix_ms * NS_PER_MS >= range.since_unix_ns &&
           (range.until_unix_ns == 0 || end_ns <= range.until_unix_ns);
}

/* The largest sum that starts with this window and lies within the range, or NULL. */
static const struct folder_entry *find_sum(const struct folder_listing *listing,
                                           const struct history_query *query,
                                           struct time_range range,
                                           const struct folder_entry *window)
{
    static const uint64_t sizes[] = {BLOCK_SIZES};

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        struct folder_entry name;
        const struct folder_entry *sum =
            window->sequence % sizes[i] == 1 &&
                    (!query->block || sizes[i] < query->block->summed) &&
                    block_name_sum(listing, window, sizes[i], &name)
                ? block_find_sum(listing, &name)
                : NULL;

        for (size_t at = sum ? block_start(listing, sum) : 0; sum && at < block_end(listing, sum);
             at++)
            sum = lies_within(range, &listing->entries[at]) ? sum : NULL;
        if (sum)
            return sum;
    }
    return NULL;
}

/* If none is in range, the oldest and newest still tell the merge the value types and extent. */
static size_t choose_ends(const struct folder_listing *listing, const char *mode,
                          const struct folder_entry **ends)
{
    array_for_each(at, listing->entries, listing->count) {
        if (strcmp(at->mode, mode) != 0)
            continue;
        if (!ends[0] || at->start_unix_ms < ends[0]->start_unix_ms)
            ends[0] = at;
        if (!ends[1] || at->start_unix_ms >= ends[1]->start_unix_ms)
            ends[1] = at;
    }
    return ends[0] ? 2 : 0;
}

static int merge_entries(const struct history_reader *reader, const struct history_query *query,
                         struct merge *merge, struct error *error)
{
    const struct folder_listing *listing = &reader->listing;
    auto_free const struct folder_entry **chosen = calloc(listing->count + 2, sizeof(void *));
    struct reading reading = {reader, query, chosen, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    size_t at = query->block ? block_start(listing, query->block) : 0;
    size_t end = query->block ? block_end(listing, query->block) : listing->count;

    if (!chosen)
        return error_no_memory(error);
    while (at < end) {
        const struct folder_entry *entry = &listing->entries[at++], *sum;

        if (!is_wanted(query, merge, entry))
            continue;
        sum = merge->is_coarse ? find_sum(listing, query, merge->filter.range, entry) : NULL;
        chosen[reading.count++] = sum ?: entry;
        at = sum ? block_end(listing, sum) : at;
    }
    if (reading.count == 0 && !query->block)
        reading.count = choose_ends(listing, query->mode, chosen);
    return merge_chosen(&reading, merge, error);
}

int history_reader_merge(const struct history_reader *reader, const struct history_query *query,
                         struct merge *merge, struct error *error)
{
    const struct folder_listing *listing = &reader->listing;
    uint64_t wanted_ms = 0;
    int result;

    for (size_t i = 0; i < listing->count; i++)
        wanted_ms +=
            is_wanted(query, merge, &listing->entries[i]) ? listing->entries[i].duration_ms : 0;
    merge->is_coarse |= query->block || (query->may_be_coarse && wanted_ms > MAX_DETAILED_MS &&
                                         sum_can_serve(&merge->filter));
    result = merge_entries(reader, query, merge, error);
    if (result == 0 && !merge->profile)
        return error_set(error, -ENODATA,
                         "the history in %.400s has no readable %.40s window for that time.",
                         reader->path, query->mode);
    return result;
}

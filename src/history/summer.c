/* A block is read as `report` would read it, so a larger one is made of the smaller sums. */
#include "history/summer.h"

#include <errno.h>

#include "base/heap.h"
#include "base/log.h"
#include "history/blocks.h"
#include "history/read.h"
#include "history/sum.h"

/* A merge and the sum being added to it then fit in the 64 MiB that one HTTP request may take. */
#define SUM_LIMIT_BYTES ((size_t)32 << 20)

void summer_release(struct summer *summer)
{
    idmap_release(&summer->failed);
}

static uint64_t key_of(const struct folder_entry *sum)
{
    return sum->digest << 16 | sum->summed;
}

static bool find_missing(const struct summer *summer, const struct folder_listing *listing,
                         uint64_t size, struct folder_entry *out)
{
    for (size_t i = listing->count; i-- > 0;) {
        const struct folder_entry *window = &listing->entries[i];

        if (window->sequence % size == 0 && block_name_sum(listing, window, size, out) &&
            !block_find_sum(listing, out) && !idmap_find(&summer->failed, key_of(out)))
            return true;
    }
    return false;
}

static int by_rank(const void *left, const void *right, void *ranks)
{
    uint32_t a = ((const uint32_t *)ranks)[*(const uint32_t *)left];
    uint32_t b = ((const uint32_t *)ranks)[*(const uint32_t *)right];

    return (a > b) - (a < b);
}

/*
 * Copies the samples in the order of a walk of the call tree. A reader skips the frames that a
 * sample shares with the one before, and gzip packs those well too.
 */
static int sort_by_stack(const struct profile *profile, struct profile **out)
{
    struct profile_counts counts = profile_count(profile);
    auto_free uint32_t *below = calloc(counts.stacks + (size_t)1, sizeof(uint32_t));
    auto_free uint32_t *places = calloc(counts.stacks + (size_t)1, sizeof(uint32_t));
    auto_free uint32_t *ranks = calloc(counts.samples + (size_t)1, sizeof(uint32_t));
    auto_free uint32_t *order = calloc(counts.samples + (size_t)1, sizeof(uint32_t));

    if (!below || !places || !ranks || !order)
        return -ENOMEM;
    for (uint32_t id = counts.stacks; id-- > 1;)
        below[profile_get_stack(profile, id)->caller] += below[id] + 1;
    /* `places` are positions in pre-order. A subtree takes the end of its caller's free range. */
    for (uint32_t id = 1; id < counts.stacks; id++) {
        uint32_t caller = profile_get_stack(profile, id)->caller;

        below[caller] -= below[id] + 1;
        places[id] = places[caller] + 1 + below[caller];
    }
    for (uint32_t id = 0; id < counts.samples; id++) {
        order[id] = id;
        ranks[id] = places[profile_get_sample(profile, id)->stack];
    }
    qsort_r(order, counts.samples, sizeof(*order), by_rank, ranks);
    return profile_transform(
        profile, &(struct transform_rules){.only = order, .only_count = counts.samples}, out);
}

static int make(struct store *store, const struct folder_entry *name, struct error *error)
{
    const struct history_reader reader = {store->settings.path, .listing = store->listing};
    auto_with(merge_release) struct merge merge = {.limit_bytes = SUM_LIMIT_BYTES};
    auto_with(time_axis_release) struct time_axis axis = {0};
    auto_with(profile_freep) struct profile *merged = NULL, *profile = NULL;
    auto_free char *data = NULL;
    size_t size = 0;
    int result = history_reader_merge(
        &reader, &(struct history_query){name->mode, .axis = &axis, .block = name}, &merge, error);

    if (result < 0)
        return result;
    /* A reader of the windows is warned of these, and a reader of the sum could not be. */
    if (merge.periods_differ || merge.lost_value_types)
        return error_set(error, -EINVAL, "its windows differ in their rate or their values.");
    merged = merge_finish(&merge);
    if (sort_by_stack(merged, &profile) < 0)
        return error_no_memory(error);
    profile_free(take_ptr(merged));

    FILE *file = open_memstream(&data, &size);

    result = file ? sum_write(profile, &merge, &axis, file) : -ENOMEM;
    if (!file || (ferror(file) | fclose(file)) != 0 || result < 0)
        return error_no_memory(error);
    return store_add_sum(store, name, data, size, error);
}

bool summer_step(struct summer *summer, struct store *store)
{
    static const uint64_t sizes[] = {BLOCK_SIZES};
    struct folder_entry name;
    struct error error;
    size_t level = ARRAY_SIZE(sizes);

    if (store->usage.recorded_ms <= MAX_DETAILED_MS)
        return false;
    while (level > 0 && !find_missing(summer, &store->listing, sizes[level - 1], &name))
        level--;
    if (level == 0)
        return false;
    if (make(store, &name, &error) < 0)
        log_debug("a block of windows gets no sum: %s", error.text);
    heap_trim();
    return block_find_sum(&store->listing, &name) || idmap_insert(&summer->failed, key_of(&name));
}

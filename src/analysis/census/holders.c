/* Sums a census by root and by type, and finds what tells most about each root. */
#include "analysis/census/holders.h"

#include <errno.h>

#include "analysis/compare/comparison.h"
#include "base/array.h"
#include "base/idmap.h"
#include "base/text.h"

/* Under this root each variable of a frame is a holder. */
#define THREADS_ROOT "[threads]"
/* A class stands for a holder's contents if it has one in this many of the objects or bytes. */
#define TELLING_SHARE 50

static const char *leaf_name(const struct profile *profile, uint32_t stack)
{
    return profile_get_string(
        profile, profile_get_function(profile, profile_stack_function(profile, stack))->name);
}

static bool ends_in_type(const struct profile *profile, uint32_t stack)
{
    return stack != 0 && text_after(leaf_name(profile, stack), CENSUS_TYPE_PREFIX);
}

bool census_has_bytes(const struct profile *census)
{
    return profile_is_comparison(census) ? strcmp(comparison_unit(census).name, "bytes") == 0
                                         : profile_find_value(census, CENSUS_SPACE) >= 0;
}

bool profile_is_census(const struct profile *profile)
{
    uint32_t count = profile_count(profile).samples;

    if (!census_has_bytes(profile) && profile_find_value(profile, CENSUS_OBJECTS) < 0)
        return false;
    for (uint32_t id = 0; id < count; id++) {
        if (!ends_in_type(profile, profile_get_sample(profile, id)->stack))
            return false;
    }
    /* Other programs' heap profiles have more types of value. */
    return count > 0 || (profile_find_value(profile, CENSUS_OBJECTS) == 0 &&
                         profile_get_header(profile)->value_count == 2);
}

void holders_release(struct holders *holders)
{
    free(holders->rows);
    *holders = (struct holders){0};
}

static struct holding holding_of(const struct profile *census, const struct profile_sample *sample)
{
    int objects = profile_find_value(census, CENSUS_OBJECTS);

    if (profile_is_comparison(census))
        return (struct holding){profile_sum(sample->values[COMPARISON_NEW],
                                            profile_scale(sample->values[COMPARISON_OLD], -1)),
                                0};
    return (struct holding){sample->values[profile_find_value(census, CENSUS_SPACE)],
                            objects < 0 ? 0 : sample->values[objects]};
}

static void add_holding(struct holding *sum, struct holding more)
{
    sum->bytes = profile_sum(sum->bytes, more.bytes);
    sum->objects = profile_sum(sum->objects, more.objects);
}

/* Finds or adds the row for a key below UINT64_MAX. Its `id` is the key's lower half. */
static struct holder *row_for(struct holders *list, struct idmap *indexes, uint64_t key)
{
    struct idmap_entry *entry = idmap_insert(indexes, key + 1);

    if (!entry || array_reserve(list->rows, list->capacity, list->count + 1) < 0 || !list->rows)
        return NULL;
    if (indexes->count > list->count) {
        list->rows[list->count] = (struct holder){.id = (uint32_t)key};
        entry->number = list->count++;
    }
    return &list->rows[entry->number];
}

struct node {
    uint32_t holder; /* 0 above the holders */
    int64_t bytes;   /* with those of the stacks below */
};

static void find_holders(const struct profile *census, struct node *nodes)
{
    for (uint32_t id = 1; id < profile_count(census).stacks; id++) {
        uint32_t function = profile_stack_function(census, id);

        nodes[id].holder = nodes[profile_get_stack(census, id)->caller].holder;
        if (!nodes[id].holder && profile_get_function(census, function)->kind != PROFILE_GROUP &&
            strcmp(leaf_name(census, id), THREADS_ROOT) != 0)
            nodes[id].holder = id;
    }
}

static double share(int64_t part, int64_t whole)
{
    return whole == 0 ? 0 : (double)part / (double)whole;
}

/* Scores how well a type describes a holder. A class beats the strings and dicts that it holds. */
static double telling(const struct profile *census, const struct holder *holder, uint32_t type,
                      struct holding held)
{
    double of_bytes = share(held.bytes, holder->total.bytes);
    bool is_class =
        strchr(profile_get_string(census, profile_get_function(census, type)->name), '.');

    if (is_class &&
        (of_bytes * TELLING_SHARE >= 1 ||
         (held.objects > 1 && share(held.objects, holder->total.objects) * TELLING_SHARE >= 1)))
        return of_bytes + 1;
    return of_bytes;
}

static int by_bytes(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;

    if (a->total.bytes != b->total.bytes)
        return a->total.bytes > b->total.bytes ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static void sort_rows(struct holders *list)
{
    size_t kept = 0;

    if (!list->rows)
        return;
    for (size_t i = 0; i < list->count; i++) {
        if (list->rows[i].total.bytes != 0)
            list->rows[kept++] = list->rows[i];
    }
    list->count = kept;
    qsort(list->rows, kept, sizeof(*list->rows), by_bytes);
}

static void find_deepest(const struct profile *census, struct node *nodes, struct holders *roots,
                         const struct idmap *indexes)
{
    for (uint32_t id = profile_count(census).stacks - 1; id > 0; id--) {
        struct node *caller = &nodes[profile_get_stack(census, id)->caller];
        const struct idmap_entry *index = idmap_find(indexes, (uint64_t)nodes[id].holder + 1);
        struct holder *holder = index ? &roots->rows[index->number] : NULL;

        caller->bytes = profile_sum(caller->bytes, nodes[id].bytes);
        if (holder && !holder->deepest && !ends_in_type(census, id) &&
            share(nodes[id].bytes, holder->total.bytes) > 0.5)
            holder->deepest = id;
    }
}

int holders_build(const struct profile *census, struct holders *roots, struct holders *types)
{
    auto_free struct node *nodes = calloc(profile_count(census).stacks + (size_t)1, sizeof(*nodes));
    auto_with(idmap_release) struct idmap root_indexes = {0}, type_indexes = {0},
                                          pair_indexes = {0};
    auto_with(holders_release) struct holders pairs = {0};

    if (!nodes)
        return -ENOMEM;
    find_holders(census, nodes);
    for (uint32_t id = 0; id < profile_count(census).samples; id++) {
        const struct profile_sample *sample = profile_get_sample(census, id);
        uint32_t holder = nodes[sample->stack].holder;
        uint32_t function = profile_stack_function(census, sample->stack);
        struct holding held = holding_of(census, sample);
        struct holder *root = row_for(roots, &root_indexes, holder);
        struct holder *type = row_for(types, &type_indexes, function);
        struct holder *pair = row_for(&pairs, &pair_indexes, (uint64_t)function << 32 | holder);

        if (!root || !type || !pair)
            return -ENOMEM;
        add_holding(&root->total, held);
        add_holding(&type->total, held);
        add_holding(&pair->total, held);
        pair->type = function;
        nodes[sample->stack].bytes = profile_sum(nodes[sample->stack].bytes, held.bytes);
    }
    for (size_t i = 0; i < pairs.count; i++) {
        const struct holder *pair = &pairs.rows[i];
        struct holder *root = row_for(roots, &root_indexes, pair->id);

        if (root &&
            (root->of_type.bytes == 0 || telling(census, root, pair->type, pair->total) >
                                             telling(census, root, root->type, root->of_type))) {
            root->type = pair->type;
            root->of_type = pair->total;
        }
    }
    find_deepest(census, nodes, roots, &root_indexes);
    sort_rows(roots);
    sort_rows(types);
    return 0;
}

/* A flame graph's measures and heading. */
#include "format/flame/flame.h"

#include "analysis/census/holders.h"
#include "analysis/compare/comparison.h"
#include "base/idmap.h"
#include "profile/describe.h"

#define MAX_LISTED 3

size_t flame_measures(const struct profile *profile,
                      struct flame_measure measures[PROFILE_MAX_VALUES])
{
    const struct profile_header *header = profile_get_header(profile);

    if (profile_is_comparison(profile)) {
        struct comparison_unit unit = comparison_unit(profile);

        measures[0] = (struct flame_measure){
            .type = "",
            .unit = unit.name,
            .note = profile_get_string(profile, header->note),
            .scale = unit.scale,
            .decimals = unit.decimals,
            .index = COMPARISON_NEW,
            .shape = FLAME_PAIR,
        };
        return 1;
    }
    for (size_t i = 0; i < header->value_count; i++) {
        size_t index = (profile_shown_value(profile) + i) % header->value_count;
        bool is_delta = profile_has_negative(profile, index);

        measures[i] = (struct flame_measure){
            .type = profile_get_string(profile, header->value_types[index].type),
            .unit = profile_get_string(profile, header->value_types[index].unit),
            .note = is_delta ? "This is a difference: old is what fell, and new what rose." : "",
            .index = index,
            .shape = is_delta ? FLAME_DELTA : FLAME_PLAIN,
        };
        if (header->title && profile_is_census(profile))
            measures[i].note = profile_get_string(profile, header->title);
    }
    return header->value_count;
}

static int64_t part_above_zero(int64_t value)
{
    return value > 0 ? value : 0;
}

static int64_t part_below_zero(int64_t value)
{
    return value == INT64_MIN ? INT64_MAX : part_above_zero(-value);
}

struct flame_values flame_values(const struct flame_measure *measure,
                                 const struct profile_sample *sample)
{
    int64_t after = sample->values[measure->index];
    int64_t before = measure->shape == FLAME_PAIR ? sample->values[COMPARISON_OLD] : 0;

    return (struct flame_values){
        .before = profile_sum(part_above_zero(before), part_below_zero(after)),
        .after = profile_sum(part_above_zero(after), part_below_zero(before)),
    };
}

void flame_list_label(const struct profile *profile, const char *key, struct buffer *out)
{
    auto_with(idmap_release) struct idmap seen = {0};

    for (uint32_t labels = 0; labels < profile_count(profile).label_sets; labels++) {
        uint32_t id = profile_label_id(profile, labels, key);

        if (id == 0 || idmap_find(&seen, id))
            continue;
        if (!idmap_insert(&seen, id)) {
            out->failed = true;
        } else if (seen.count <= MAX_LISTED) {
            buffer_puts(out, seen.count > 1 ? ", " : "");
            profile_describe_string(profile, id, out);
        }
    }
    if (seen.count > MAX_LISTED)
        buffer_printf(out, " and %zu more", seen.count - MAX_LISTED);
}

void flame_title(const struct profile *profile, struct buffer *out)
{
    size_t size = out->size;

    /* A census's title is a paragraph, and serves as its note. */
    if (profile_is_census(profile)) {
        buffer_puts(out, "Heap of ");
        size = out->size;
        flame_list_label(profile, "service", out);
        buffer_puts(out, out->size == size ? "Python" : "");
        return;
    }
    profile_describe_string(profile, profile_get_header(profile)->title, out);
    if (out->size == size)
        flame_list_label(profile, "service", out);
    if (out->size == size)
        buffer_puts(out, "Flame graph");
}

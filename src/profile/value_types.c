/* Finds, matches and scales the values of profiles. */
#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "profile/reader.h"

#define DDTRACE_CPU "cpu-time"

int profile_find_value(const struct profile *profile, const char *type)
{
    const struct profile_header *header = profile_get_header(profile);

    for (size_t i = 0; i < header->value_count; i++) {
        if (strcmp(profile_get_string(profile, header->value_types[i].type), type) == 0)
            return (int)i;
    }
    return -ENOENT;
}

size_t profile_shown_value(const struct profile *profile)
{
    const struct profile_header *header = profile_get_header(profile);

    for (size_t i = 0; header->shown_type != 0 && i < header->value_count; i++) {
        if (header->value_types[i].type == header->shown_type)
            return i;
    }
    return header->value_count - 1;
}

bool profile_has_values(const struct profile *profile, size_t value_index)
{
    for (uint32_t id = 0; id < profile_count(profile).samples; id++) {
        if (profile_get_sample(profile, id)->values[value_index] != 0)
            return true;
    }
    return false;
}

bool profile_has_negative(const struct profile *profile, size_t value_index)
{
    for (uint32_t id = 0; id < profile_count(profile).samples; id++) {
        if (profile_get_sample(profile, id)->values[value_index] < 0)
            return true;
    }
    return false;
}

/*
 * ddtrace has a dozen types, most of them empty, and the heap last. Its counts of samples include
 * idle threads, so they come after any other type.
 */
void profile_choose_shown_value(struct profile *profile)
{
    struct profile_header header = *profile_get_header(profile);

    if (header.shown_type != 0 || header.value_count < 2 ||
        (profile_has_values(profile, header.value_count - 1) &&
         profile_find_value(profile, DDTRACE_CPU) < 0))
        return;
    for (size_t i = 0; i < header.value_count; i++) {
        uint32_t type = header.value_types[i].type;
        bool is_count = text_ends_with(profile_get_string(profile, type), "samples");

        if (!profile_has_values(profile, i) || (is_count && header.shown_type != 0))
            continue;
        header.shown_type = type;
        if (!is_count)
            break;
    }
    profile_set_header(profile, &header);
}

const char *profile_time_suffix(const char *type)
{
    return text_ends_with(type, "time") ? "" : " time";
}

uint64_t profile_period_ns(const struct profile *profile)
{
    const struct profile_header *header = profile_get_header(profile);
    const char *unit = profile_get_string(profile, header->period_type.unit);

    return header->period > 0 && strcmp(unit, "nanoseconds") == 0 ? (uint64_t)header->period : 0;
}

const char *profile_busy_unit(const char *type)
{
    if (strcmp(type, "await") == 0)
        return "tasks";
    return strcmp(type, "cpu") == 0 || strcmp(type, "gil") == 0 || strcmp(type, DDTRACE_CPU) == 0
               ? "cores"
               : "threads";
}

void profile_list_values(const struct profile *profile, struct buffer *out)
{
    const struct profile_header *header = profile_get_header(profile);

    for (size_t i = 0; i < header->value_count; i++)
        buffer_printf(out, "%s%.40s/%.20s", i ? ", " : "",
                      profile_get_string(profile, header->value_types[i].type),
                      profile_get_string(profile, header->value_types[i].unit));
}

static bool is_same(const struct profile *a, struct profile_value_type in_a,
                    const struct profile *b, struct profile_value_type in_b)
{
    return strcmp(profile_get_string(a, in_a.type), profile_get_string(b, in_b.type)) == 0 &&
           strcmp(profile_get_string(a, in_a.unit), profile_get_string(b, in_b.unit)) == 0;
}

int profile_match_values(const struct profile *profile, const struct profile *other, int *columns,
                         struct error *error)
{
    const struct profile_header *ours = profile_get_header(profile);
    const struct profile_header *theirs = profile_get_header(other);
    auto_buffer struct buffer lists = {0};
    bool taken[PROFILE_MAX_VALUES] = {0};
    bool any = false;

    for (size_t i = 0; i < ours->value_count; i++) {
        columns[i] = -ENOENT;
        for (size_t j = 0; columns[i] < 0 && j < theirs->value_count; j++) {
            if (!taken[j] &&
                is_same(profile, ours->value_types[i], other, theirs->value_types[j])) {
                columns[i] = (int)j;
                any = taken[j] = true;
            }
        }
    }
    /* Both a CPU and a wall profile have "samples", but not of the same thing. */
    if (any && (!ours->period_type.type || !theirs->period_type.type ||
                is_same(profile, ours->period_type, other, theirs->period_type)))
        return 0;
    profile_list_values(other, &lists);
    buffer_puts(&lists, "; the other has ");
    profile_list_values(profile, &lists);
    return error_set(error, -EINVAL,
                     "they measure different things (one has %s). Give profiles of one kind.",
                     buffer_string(&lists));
}

int64_t profile_scale(int64_t value, double factor)
{
    double scaled = (double)value * factor;

    if (factor == 1)
        return value;
    if (scaled >= 0x1p63 || scaled <= -0x1p63)
        return scaled < 0 ? INT64_MIN : INT64_MAX;
    return (int64_t)(scaled + (scaled < 0 ? -0.5 : 0.5));
}

/*
 * Reading a profile. Ids run from 0 to a count, and an entry refers only to earlier ones.
 * A returned pointer is valid until the profile next changes.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "profile/profile.h"

struct profile_frame {
    uint32_t function;
    int32_t line;
};

/* A stack is its leaf frame and the stack that called it. Stack 0 has neither. */
struct profile_stack {
    uint32_t caller;
    uint32_t frame;
};

struct profile_sample {
    uint32_t stack;
    uint32_t labels;
    int64_t values[]; /* one for each value type */
};

struct profile_counts {
    uint32_t strings, functions, frames, stacks, label_sets, samples;
};

struct profile_counts profile_count(const struct profile *profile);
/* The memory of the profile's tables, which never exceeds its limit. */
size_t profile_bytes(const struct profile *profile);

const struct profile_header *profile_get_header(const struct profile *profile);
const char *profile_get_string(const struct profile *profile, uint32_t id);
const struct profile_function *profile_get_function(const struct profile *profile, uint32_t id);
const struct profile_frame *profile_get_frame(const struct profile *profile, uint32_t id);
const struct profile_stack *profile_get_stack(const struct profile *profile, uint32_t id);
const struct profile_sample *profile_get_sample(const struct profile *profile, uint32_t id);
const struct profile_label *profile_get_labels(const struct profile *profile, uint32_t id,
                                               size_t *count);

static inline const struct profile_function *profile_frame_function(const struct profile *profile,
                                                                    uint32_t frame)
{
    return profile_get_function(profile, profile_get_frame(profile, frame)->function);
}

/* The function of a stack's leaf. The stack is not empty. */
static inline uint32_t profile_stack_function(const struct profile *profile, uint32_t stack)
{
    return profile_get_frame(profile, profile_get_stack(profile, stack)->frame)->function;
}

/* The value of `key` in a label set, or "": as a string id, and as text. */
uint32_t profile_label_id(const struct profile *profile, uint32_t labels, const char *key);
const char *profile_label_value(const struct profile *profile, uint32_t labels, const char *key);

/* A sample whose values are all zero only reserves its id, and is written nowhere. */
bool profile_sample_is_empty(const struct profile *profile, const struct profile_sample *sample);

/* The sum of one value type over all samples. */
int64_t profile_total(const struct profile *profile, size_t value_index);

/* The index of the value type with this name, or -ENOENT. */
int profile_find_value(const struct profile *profile, const char *type);
/* The index of the value type to show in a format that has room for only one. */
size_t profile_shown_value(const struct profile *profile);
/* Whether any sample has a value other than 0 of this type. */
bool profile_has_values(const struct profile *profile, size_t value_index);
/* Whether any has one below 0, as in a difference. */
bool profile_has_negative(const struct profile *profile, size_t value_index);
/* If no type to show is named, and the last is empty or ddtrace's, picks one that has values. */
void profile_choose_shown_value(struct profile *profile);
/* " time", to follow the name of a type of time; or "" if it ends so itself. */
const char *profile_time_suffix(const char *type);
/* The length of the profile's period, or 0 if that is no time, as with bytes or calls. */
uint64_t profile_period_ns(const struct profile *profile);
/* What one second of this value type per second is called: "cores", "threads" or "tasks". */
const char *profile_busy_unit(const char *type);
/* Appends "samples/count, cpu/nanoseconds". */
void profile_list_values(const struct profile *profile, struct buffer *out);
/*
 * Stores in `columns` the index in `other` of each value type of `profile`, or -ENOENT. Returns
 * -EINVAL if the two share no type, or have different period types.
 */
int profile_match_values(const struct profile *profile, const struct profile *other, int *columns,
                         struct error *error);

/* Multiplies and rounds a value. Saturates on overflow. */
int64_t profile_scale(int64_t value, double factor);

/* Adds two values. Saturates on overflow. */
static inline int64_t profile_sum(int64_t a, int64_t b)
{
    int64_t sum;

    if (__builtin_add_overflow(a, b, &sum))
        return b < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

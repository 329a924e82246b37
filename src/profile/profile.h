/*
 * The profile model: interned strings, functions, frames, stacks and label sets, and the values
 * counted for each pair of stack and label set.
 *
 * Every interning call returns an id >= 0, the same one for equal input, or -ENOSPC when the
 * profile has reached its limit, or -ENOMEM. Ids are dense and stay valid as long as the profile.
 * Id 0 is the empty string, the empty stack and the empty label set. A call that finds its input
 * already there allocates nothing and cannot fail.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

#define PROFILE_MAX_VALUES 16
#define PROFILE_MAX_LABELS 64
/* For a profile that is made from others, and so is bounded by them. */
#define PROFILE_UNLIMITED SIZE_MAX

/* Saved profiles hold these numbers. */
enum profile_function_kind {
    PROFILE_PYTHON,
    PROFILE_MARKER, /* not code: the name stands in square brackets, as in "[truncated]" */
    PROFILE_GROUP,  /* a marker that a view made from the sample's labels: "[service shop]" */
    PROFILE_NATIVE, /* also the kernel's, whose path is "[kernel]" */
    PROFILE_KIND_COUNT,
};

/* All but `kind`, `first_line` and `address` are string ids. */
struct profile_function {
    uint32_t kind;
    uint32_t name;       /* qualified, without the module: Cart.total */
    uint32_t module;     /* shop.cart; of a group, its key: service */
    uint32_t path;       /* /srv/shop/cart.py */
    uint32_t short_path; /* shop/cart.py */
    int32_t first_line;
    uint32_t build_id; /* of a native function's file, in which its code starts at `address` */
    uint32_t address;
};

struct profile_label {
    uint32_t key; /* string ids */
    uint32_t value;
};

struct profile_value_type {
    uint32_t type; /* string ids: "cpu", "nanoseconds" */
    uint32_t unit;
};

struct profile_header {
    struct profile_value_type value_types[PROFILE_MAX_VALUES];
    size_t value_count;
    struct profile_value_type period_type;
    int64_t period;
    uint64_t start_unix_ns;
    uint64_t duration_ns;
    uint32_t shown_type; /* string id of the value type to show; 0 for the last */
    uint32_t note;       /* string id; only a comparison has one */
    uint32_t title;      /* string id; as of a traced request or a census */
    uint32_t whole_runs; /* of a command, from its start to its end; 0 if it holds anything else */
};

struct profile;

/* An empty profile whose tables take at most `limit_bytes`. */
int profile_new(size_t limit_bytes, struct profile **out);
/*
 * An empty profile that uses the symbol table of `owner`: its strings, functions, frames, stacks
 * and label sets. Its samples count against the owner's limit for good. Free it before the owner.
 */
int profile_new_sharing(struct profile *owner, struct profile **out);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_free)

/* Returns -EINVAL for too many value types, or if their number changes after the first sample. */
int profile_set_header(struct profile *profile, const struct profile_header *header);
/* Declares the two values of sampled time: samples/count, then `type` in nanoseconds. */
int profile_set_sampled(struct profile *profile, const char *type, uint64_t period_ns);
/* Declares one value that is counted exactly, such as bytes. */
int profile_set_counted(struct profile *profile, const char *type, const char *unit);

static inline int profile_set_cpu(struct profile *profile, uint64_t period_ns)
{
    return profile_set_sampled(profile, "cpu", period_ns);
}

int profile_set_title(struct profile *profile, const char *title);
void profile_set_whole_runs(struct profile *profile, uint32_t count);
void profile_set_span(struct profile *profile, uint64_t start_unix_ns, uint64_t duration_ns);

/* Takes any bytes, and stores them as valid UTF-8. */
int profile_intern_string(struct profile *profile, const char *text, size_t size);
int profile_intern_text(struct profile *profile, const char *text);
int profile_intern_function(struct profile *profile, const struct profile_function *function);
/* Line 0 stands for none. */
int profile_intern_frame(struct profile *profile, uint32_t function, int32_t line);
/* Interns a function, and returns the frame for one of its lines. */
int profile_intern_line(struct profile *profile, const struct profile_function *function,
                        int32_t line);
/* The frame of a PROFILE_MARKER. `name` includes the brackets. */
int profile_intern_marker(struct profile *profile, const char *name);
/* The stack `caller` with `frame` as a further leaf. */
int profile_intern_stack(struct profile *profile, uint32_t caller, uint32_t frame);
/* profile_intern_stack() for ids that may be failures, which pass through. */
int profile_push_frame(struct profile *profile, int caller, int frame);
/*
 * Order does not matter, and labels with an empty value are left out. If a key repeats, its last
 * value wins. More than PROFILE_MAX_LABELS give -E2BIG.
 */
int profile_intern_labels(struct profile *profile, const struct profile_label *labels,
                          size_t count);

/*
 * Adds one value for each of the profile's value types. Returns 0 or fails as interning does.
 * Adding zeroes reserves the pair, so that it can still be counted once the profile is full.
 */
int profile_add(struct profile *profile, uint32_t stack, uint32_t labels, const int64_t *values);
/* Like profile_add(), but returns the sample's id. */
int profile_add_sample(struct profile *profile, uint32_t stack, uint32_t labels,
                       const int64_t *values);

/* Removes the samples and the timeline. All other ids stay valid. */
void profile_clear_samples(struct profile *profile);

/*
 * A transform copies samples from one profile into another, and hooks may change their values,
 * labels, stacks and frames on the way. Views, merges, comparisons and relabelling are transforms.
 *
 * Each frame, stack and label set is copied once, when a sample first needs it, so the destination
 * holds nothing unused. The source may grow between calls. Unless noted, a function takes ids of
 * the source and returns an id of the destination, or fails as interning does.
 */
#pragma once

#include <stdbool.h>

#include "base/idmap.h"
#include "profile/reader.h"
#include "profile/timeline.h"

enum profile_lines {
    PROFILE_LINES_CURRENT,
    PROFILE_LINES_FIRST, /* the line where the function starts */
    PROFILE_LINES_NONE,
};

struct transform;

/* All zeroes makes a plain copy, without group frames. */
struct transform_rules {
    enum profile_lines lines;
    bool full_paths;         /* the absolute path also replaces the short path */
    bool drops_timeline;     /* the destination gets no ticks */
    struct time_range range; /* ticks are cut to it; the `values` hook must scale to match */
    const uint32_t *only;    /* the ids of the samples to copy, or NULL for all */
    size_t only_count;
    size_t limit_bytes; /* of the profile that profile_transform() makes; 0 for none */
    /* Returns false to drop a sample. */
    bool (*keeps)(struct transform *transform, const struct profile_sample *sample);
    /* Fills in the values of a sample's copy. `out` starts as zeroes, which drop the sample. */
    void (*values)(struct transform *transform, uint32_t sample, int64_t *out);
    /* Replaces transform_labels(). Memoised. */
    int (*labels)(struct transform *transform, uint32_t labels);
    /* Replaces transform_stack(), as to add root frames. `labels` is of the destination. */
    int (*stack)(struct transform *transform, uint32_t stack, uint32_t labels);
    /* Puts any number of frames for `frame` on `caller`, a stack of the destination. Memoised. */
    int (*push)(struct transform *transform, uint32_t caller, uint32_t frame);
    void *context;
};

struct transform {
    const struct profile *from;
    struct profile *to;
    struct transform_rules rules;
    struct { /* private; starts as zeroes */
        struct idmap frames, label_sets, hooked_label_sets, stacks;
        /* Of a large source, by stack: a copy and its root, in far less memory than `stacks`. */
        struct copied_stack {
            uint32_t root, copy;
        } * by_stack;
        size_t by_stack_count;
        uint32_t *pending; /* stacks that wait for their callers to be copied */
        size_t pending_capacity;
    } memo;
};

/* Frees the memo, and neither profile. */
void transform_release(struct transform *transform);

/* Makes a new profile with the header of `from`, and what the rules leave of its samples. */
int profile_transform(const struct profile *from, const struct transform_rules *rules,
                      struct profile **out);

/* Gives the destination the source's value types, period and span. Returns 0 or an error. */
int transform_header(struct transform *transform);

/* Copies samples and their ticks, by the rules. Returns 0 or an error. */
int transform_samples(struct transform *transform);

/* Adds `values`, even zeroes, under a stack and labels of the source. Returns the sample's id. */
int transform_add(struct transform *transform, uint32_t stack, uint32_t labels,
                  const int64_t *values);

int transform_labels(struct transform *transform, uint32_t labels);
int transform_frame(struct transform *transform, uint32_t id);
/* Leaves out group frames, and puts the others on top of `root`, a stack of the destination. */
int transform_stack(struct transform *transform, uint32_t root, uint32_t stack);

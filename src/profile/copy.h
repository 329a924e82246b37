/*
 * Copies entries from one profile into another, each at most once and only when it is asked for,
 * so that the destination holds nothing unused. Whatever makes a profile from others builds on it.
 */
#pragma once

#include <stdbool.h>

#include "base/idmap.h"
#include "profile/profile.h"

enum profile_lines {
    PROFILE_LINES_CURRENT,
    PROFILE_LINES_FIRST, /* the line where the function starts */
    PROFILE_LINES_NONE,
};

/* Set the members before the gap and leave the rest zero. `from` must not change meanwhile. */
struct profile_copy {
    const struct profile *from;
    struct profile *to;
    enum profile_lines lines;
    bool full_paths; /* the absolute path also takes the short path's place */
    /* May stand in for profile_copy_frame() when stacks are copied. */
    int (*choose_frame)(struct profile_copy *copy, uint32_t frame, void *context);
    void *context;

    struct idmap frames, label_sets, stacks;
    uint32_t *pending; /* stacks that wait for their callers to be copied */
    size_t pending_capacity;
};

void profile_copy_release(struct profile_copy *copy);

/* Gives `to` the value types, period and span of `from`. */
int profile_copy_header(struct profile_copy *copy);

/* Each takes an id of `from` and returns one of `to`, or fails as interning does. */
int profile_copy_labels(struct profile_copy *copy, uint32_t labels);
int profile_copy_frame(struct profile_copy *copy, uint32_t id);
/* Leaves out group frames, and puts the others on top of `root`, a stack of `to`. */
int profile_copy_stack(struct profile_copy *copy, uint32_t root, uint32_t stack);

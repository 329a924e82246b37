/*
 * Folds stacks down to the application's code. Each run of other frames becomes one marker, and
 * markers that were there stay. A run is named after an installed package if it has one: the first,
 * if the application called it, and otherwise the last. An import becomes `[import MODULE]`.
 */
#pragma once

#include "analysis/app/own_code.h"

enum fold_depth {
    FOLD_OTHER_CODE,
    FOLD_IMPORTER, /* only leaves out importlib's frames, whose time falls to the `import` line */
};

struct fold_step {
    bool is_marker;
    uint32_t id; /* a frame of the profile, or a name for own_code_name() */
};

/* The caller sets `own` and `depth`, and leaves the rest zeroes. */
struct fold {
    const struct own_code *own;
    enum fold_depth depth;
    struct fold_step *steps; /* of the latest stack, from its root */
    size_t count, capacity;
};

void fold_release(struct fold *fold);

/* Replaces the steps. Returns 0 or -ENOMEM. */
int fold_stack(struct fold *fold, uint32_t stack);

/* Interns the folded stack in `profile`, which must be `own->profile`. Returns its id. */
int fold_in_place(struct fold *fold, struct profile *profile, uint32_t stack);

/* Makes a new profile with folded stacks. Group frames, labels and ticks stay. */
int fold_profile(const struct own_code *own, enum fold_depth depth, struct profile **out);

/*
 * Judges `own->profile`, and folds it if own_code_leads() with these weights. Otherwise `*out`
 * stays as it is.
 */
int fold_if_leading(struct own_code *own, const struct weights *weights, struct profile **out);

/* Like profile_view_apply(), and then folds the result if the view asks for `my_code`. */
int fold_view(const struct profile_view *view, const struct profile *profile, struct profile **out);

/* A folded stack up to the application's innermost frame, which is charged with it; or 0. */
uint32_t fold_charged(const struct profile *profile, uint32_t stack);

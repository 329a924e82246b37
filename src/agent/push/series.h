/* Splits a profile into series: one profile for each combination of some labels' values. */
#pragma once

#include <stdbool.h>

#include "profile/profile.h"

/* What `take` returns to be given the same samples again, in two halves. */
#define SERIES_TOO_LARGE 1

struct series_split {
    /* Whether samples that differ in this label belong to different series. */
    bool (*divides)(void *context, const char *key);
    /* May be NULL. Runs before the parts of each series, with one of its label sets. */
    void (*begin)(void *context, uint32_t labels);
    /*
     * Interns in `part` the set that replaces a label set of the whole profile. Samples that
     * become equal are added up. NULL keeps all labels.
     */
    int (*relabel)(void *context, uint32_t labels, struct profile *part);
    bool with_ticks;
    size_t max_depth; /* a deeper stack keeps its leaf end, under a marker; 0 for no limit */
    /* `labels` is the label set of the part's first sample, as an id of the whole profile. */
    int (*take)(void *context, struct profile *part, uint32_t labels);
    void *context;
};

/* Returns the first failure, after it has tried the rest: -EMSGSIZE if one sample is too large. */
int series_split(const struct profile *profile, const struct series_split *split);

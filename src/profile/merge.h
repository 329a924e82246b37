/*
 * Adds up what a filter chooses of any number of profiles, one at a time. The result has the value
 * types that all share, and no group frames. It starts with the earliest, and its duration is the
 * time that they cover: neither a gap nor an overlap counts. If any has a timeline so does the
 * result, where the samples of the others count as dropped.
 *
 * A range cuts a profile with a timeline at its ends. One without is taken whole if it overlaps.
 */
#pragma once

#include "profile/filter.h"
#include "profile/view.h"

/* Set `filter` and `limit_bytes`, and leave the rest zero. */
struct merge {
    struct profile_filter filter;
    size_t limit_bytes;

    struct profile_view saved; /* the groups that the first grouped profile had */
    size_t taken;              /* profiles with some part in the range */
    size_t uncut;              /* those of them that brought samples from beyond it */
    bool had_samples;          /* before the filter */
    bool periods_differ;
    bool lost_value_types;
    struct time_range extent; /* of all that were offered */

    struct profile *profile;
    struct time_range *spans;
    size_t span_count, span_capacity;
    uint64_t undated_ns; /* the length of those that have no start */
    bool lacks_length;
    uint64_t untimed; /* periods that came without a tick */
};

void merge_release(struct merge *merge);

/* An error continues a sentence that has named the profile. */
int merge_add(struct merge *merge, const struct profile *profile, struct error *error);

/* Hands over the result, once. At least one profile must have been added. */
struct profile *merge_finish(struct merge *merge);

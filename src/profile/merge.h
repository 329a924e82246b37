/*
 * A merge adds up any number of profiles, one at a time, through a filter. The result has the value
 * types that all inputs share, and no group frames. It starts with the earliest input, and its
 * duration leaves out gaps, overlaps, and the time of hosts that the filter leaves out. It has a
 * timeline if any input does; the samples of the other inputs then count as dropped ticks.
 *
 * A time range cuts an input that has a timeline. Any other input is taken whole if it overlaps.
 */
#pragma once

#include "profile/mismatch.h"
#include "profile/view.h"

struct merge_span {
    struct time_range range;
    uint64_t source; /* 0 if it is not known */
};

struct merge {
    /* Set by the caller. The other members start as zeroes. */
    struct profile_filter filter;
    size_t limit_bytes;
    /* These two act after the filter, which so can still choose by a label that is dropped. */
    bool (*drops_label)(const void *context, const char *key); /* or NULL */
    const void *context;
    /* If not 0: a result with more label sets gives up its trace and span ids for more inputs. */
    size_t max_sets_with_span_ids;

    /* Identifies the history that the next inputs come from. If 0, each input's node does. */
    uint64_t source;
    /* Once set, the result gets no timeline, and only labels that label_suits_long_spans(). */
    bool is_coarse;

    /* For the caller's warnings and views. */
    struct profile_view saved; /* the groups that the first grouped profile had */
    size_t taken;              /* profiles with some part in the range */
    size_t uncut;              /* profiles that brought samples from outside it */
    bool had_samples;          /* before the filter */
    bool periods_differ;
    bool lost_value_types;
    bool lost_span_ids;
    struct mismatch mismatch; /* of the inputs, for as long as none of their samples is chosen */
    struct time_range extent; /* of all inputs, in the range or not */

    struct profile *profile;
    struct idmap chosen_sources; /* those with a sample that passed the filter */
    struct merge_span *spans;
    size_t span_count, span_capacity;
    uint64_t undated_ns; /* the length of inputs without a start time */
    bool lacks_length;
    uint64_t untimed; /* periods that came without a tick */
};

void merge_release(struct merge *merge);

/* An error continues a sentence that has named the profile. */
int merge_add(struct merge *merge, const struct profile *profile, struct error *error);

/* What another merge has made, for the same range of time. */
struct merged_part {
    const struct profile *profile;
    struct time_range extent;
    const struct time_range *spans;
    size_t span_count;
};

/* Like merge_add(), but the range does not cut it again. */
int merge_add_part(struct merge *merge, const struct merged_part *part, struct error *error);

/* From the start of the first span that was taken to the end of the last. */
struct time_range merge_covered(const struct merge *merge);

/* Hands over the result, once. At least one profile must have been added. */
struct profile *merge_finish(struct merge *merge);

/*
 * A sum is many windows merged into one profile, with their time axis. The agent stores sums so
 * that a long span opens quickly, and sends one to a client. It is one line of JSON and then
 * gzipped pprof; docs/agent.md specifies it.
 */
#pragma once

#include <jansson.h>

#include "analysis/time/axis.h"
#include "profile/merge.h"

/* All zeroes is empty. */
struct sum {
    json_t *head;
    struct profile *profile;
};

void sum_release(struct sum *sum);

/* `profile` is what merge_finish() gave of `merge`. Returns 0 or -ENOMEM. */
int sum_write(const struct profile *profile, const struct merge *merge,
              const struct time_axis *axis, FILE *file);

/* Frees `bytes`. An error calls the sum `name`. Release `out` even after a failure. */
int sum_parse(struct buffer *bytes, const char *name, struct sum *out, struct error *error);

/* Adds what passes the merge's filter, as merge_add() does. `axis` may be NULL. */
int sum_add(const struct sum *sum, struct merge *merge, struct time_axis *axis,
            struct error *error);

/* Whether stored sums have all that the filter needs, for their samples and for their axis. */
bool sum_can_serve(const struct profile_filter *filter);

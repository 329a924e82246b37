/*
 * The profiles that a capture fills, one for each mode. They share one symbol table, so a stack is
 * resolved once and has the same id in all of them.
 */
#pragma once

#include "capture/stats.h"
#include "profile/profile.h"

#define PROFILE_LIMIT_BYTES ((size_t)256 << 20) /* for the symbols and all the samples together */

struct mode_profiles_config {
    struct modes modes;
    uint64_t period_ns;
    size_t timeline_limit; /* 0 for no timeline */
};

struct mode_profiles {
    struct mode_profiles_config config; /* its list of modes is not empty */
    struct profile *symbols;            /* has no samples of its own */
    struct profile *profiles[MAX_MODES];
    uint32_t unknown; /* the stack [unknown], which has room even in a full profile */
};

/* A sample in ids of the symbol table. A negative id says that the table was full. */
struct mode_sample {
    int stack, labels;
    uint64_t weight;
    uint64_t unix_ns; /* 0 where it is not known */
    enum loss loss;
    bool outside_python;
    bool lacks_thread;
    bool label_overflows;
    bool idle; /* its thread waits for work */
};

/* Release `out` whatever the result. */
int mode_profiles_init(struct mode_profiles *out, const struct mode_profiles_config *config);
void mode_profiles_release(struct mode_profiles *all);

/* Adds the sample to the profile with this index, and accounts for it in `stats`. */
void mode_profiles_add(struct mode_profiles *all, size_t index, const struct mode_sample *sample,
                       struct mode_stats *stats);

/* Moves all samples, or on failure none, into new profiles with only the symbols they use. */
int mode_profiles_take(struct mode_profiles *all, struct profile **out);

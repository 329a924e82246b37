/*
 * A profile's timeline: when each of its samples was taken. It is a ring, so a long recording keeps
 * all of its counts but only the latest times.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "profile/profile.h"

/* The limit of a timeline that is read from files. */
#define PROFILE_MAX_SAVED_TICKS ((size_t)1 << 24)

/* A thread was in one stack for `count` periods on end. */
struct profile_tick {
    uint64_t unix_ns; /* of the first */
    uint32_t sample;  /* the id of its stack and labels */
    uint32_t count;
};

/* All zeroes keeps no times. */
struct profile_timeline {
    struct profile_tick *ticks; /* in no particular order */
    size_t count;
    size_t capacity;
    size_t limit;
    size_t oldest;    /* the next to be overwritten, once `count` is `limit` */
    uint64_t dropped; /* periods whose time is no longer known */
};

/* Its ticks are outside the profile's limit on bytes. */
struct profile_timeline *profile_timeline(struct profile *profile);
const struct profile_timeline *profile_get_timeline(const struct profile *profile);

/* The id of a sample that has been added, or -ENOENT. */
int profile_find_sample(const struct profile *profile, uint32_t stack, uint32_t labels);

/* Does nothing unless `limit` is set. It adds to no count. */
void profile_timeline_add(struct profile_timeline *timeline, const struct profile_tick *tick);

#define PROFILE_LEFT_OUT UINT32_MAX

/* `copies` has the id in `to` of each sample of `from`, or PROFILE_LEFT_OUT. */
void profile_timeline_copy(const struct profile *from, const uint32_t *copies, struct profile *to);

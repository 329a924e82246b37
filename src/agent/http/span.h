/* A span of the agent's history, or else its latest window, as a request asks for it. */
#pragma once

#include "agent/http/routes.h"
#include "history/read.h"

#define SPAN_LIMIT_BYTES ((size_t)64 << 20)
#define SPAN_MAX_SERVICES 1000

/* The caller sets the members above `merge`, and its filter. The rest start as zeroes. */
struct span {
    struct request *request;
    const char *mode; /* becomes the history's default, if the request names none */
    struct time_axis *axis;
    bool keeps_all_labels; /* else only those that a page shows */
    bool may_be_coarse;
    struct merge merge;

    struct history_reader history;
    struct window *latest;
    const char *modes[HISTORY_MAX_MODES + 1];
    struct profile *services; /* only its string table is used, as a set of names */
    bool is_long, has_too_many_ticks;
};

void span_release(struct span *span);

/* Reads the parameters PREFIXsince and PREFIXuntil, in UTC. `now` is the next whole second. */
int span_parse_range(struct request *request, const char *prefix, const char *default_since,
                     struct time_range *out);

/* Fills in `modes`, and reads no window. */
int span_list_modes(struct span *span);
/* Before the first window the profile is empty. A failure sets the request's error. */
int span_load(struct span *span, struct profile **out);
/* Sets the request's error for a result that is too large, and returns -ENOSPC. */
int span_refuse_size(struct request *request);

/* Only one span is loaded at a time. Runs `answer` in its turn, unless too many wait. */
int span_take_turn(struct request *request, int (*answer)(struct request *request));

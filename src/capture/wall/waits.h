/*
 * The waits that are still going on. The BPF program counts a wait when it ends, so each drain
 * counts what has passed of the others, and takes that off when their end arrives.
 */
#pragma once

#include "capture/wall/wait_reader.h"

struct waits {
    struct sample_sink *sink;
    struct tracker *tracker;
    struct wait_reader reader;
    uint64_t period_ns;
    uint64_t unread_ns; /* the waits that the last drain left uncounted, for lack of a stack */
    bool active;        /* sampling has started, with SOURCE_WAITS */
    bool gives_clocks;  /* to every thread; else only traced requests have one */

    struct idmap gil_waiters; /* as of this drain, by a hash of the process and the GIL */
    struct listed_clock *listed;
    size_t listed_count;
    size_t listed_capacity;
};

enum waits_urgency {
    WAITS_USUAL,   /* a short wait whose stack is not known is left to end by itself */
    WAITS_CLOSING, /* every such stack is asked for */
    WAITS_FINAL,   /* and what did not come is counted as lost */
};

int waits_init(struct waits *waits, struct loop *loop, struct sample_sink *sink);
void waits_release(struct waits *waits);

/* Call it when the sampler has turned these sources on. */
void waits_begin(struct waits *waits, uint32_t sources);

/* Gives the threads of a Python process their clocks. */
void waits_follow(struct waits *waits, struct tracked *process);

/* Counts the instants up to `until_ns`, at which the sampler was last drained. */
void waits_count(struct waits *waits, uint64_t until_ns, enum waits_urgency urgency);

/* Takes what drains have counted off an ended wait, and gives it the stack that was read. */
void waits_amend(struct waits *waits, struct count *count);

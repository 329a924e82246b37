/* Keeps the breakpoints that count exceptions on every thread of every Python target. */
#pragma once

#include "base/error.h"
#include "capture/exceptions/duty_cycle.h"
#include "capture/process/tracker.h"
#include "capture/stats.h"

/* All zeroes is one that is not in use. Every function but the first then does nothing. */
struct breakpoints {
    struct tracker *tracker;
    struct loop *loop;
    struct raise_programs programs;
    struct idmap processes; /* by id */
    struct duty_cycle cycle;
    struct exception_stats stats;
    struct error failure; /* of the first process that could not be watched */
    int timer;
    uint64_t switching_ns; /* what pausing and resuming have cost us */
    uint64_t load_read_ns; /* when the processes' CPU times were last read */
    uint64_t trap_due_ns;  /* when a trap is timed again */
    uint64_t trap_wait_ns; /* until the time after that */
    bool started, stopped;
    bool said_scaled, said_unaudited;
};

/* Fails if the machine has no debug registers that work. The tracker must have its sampler. */
int breakpoints_init(struct breakpoints *all, struct tracker *tracker, struct loop *loop,
                     struct error *error);

/* Waits for the known processes to be watched. Fails if there are some, and none can be. */
int breakpoints_start(struct breakpoints *all, double max_overhead, struct error *error);

/* For a process that was found to be Python, or is a fork of one. */
void breakpoints_follow(struct breakpoints *all, const struct tracked *tracked);

void breakpoints_stop(struct breakpoints *all);

/* The tracker's pool must be freed first. Unless it was `idle`, what its jobs use is left alone. */
void breakpoints_release(struct breakpoints *all, bool idle);

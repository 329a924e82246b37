/* The state of a trace of calls, and the stages of its processes. Only calls.c uses them. */
#pragma once

#include "base/clock.h"
#include "capture/process/tracker.h"
#include "capture/trace/arguments.h"
#include "capture/trace/calls.h"

#define POLL_NS (20 * NS_PER_MS)
#define POLLS_IN_SPAN (CALLS_OVERHEAD_SECONDS * NS_PER_SECOND / POLL_NS)

struct calls {
    struct calls_config config;
    struct capture *capture;
    struct tracker *tracker;
    struct loop *loop;
    struct pool *pool;
    int timer, program_fd;
    struct idmap processes; /* by id */
    struct arguments_printer printer;

    enum calls_state state;
    struct error failure;
    char *function;
    bool has_unfinished_search;
    bool opened, said_late, stopped;

    uint64_t trap_ns;
    uint64_t probe_hits, closed_hits;
    uint64_t costs_ns[POLLS_IN_SPAN]; /* a ring: the total cost as of each of the latest polls */
    uint64_t polls;
};

/* Takes up new processes, starts the stages that are due, and drops the processes that ended. */
void stages_step(struct calls *calls);

/* A subscriber's function for RECORD_FORK, whose context is the `struct calls`. */
void stages_on_fork(void *context, const struct record_header *fork, size_t bytes);

/* Whether a running process has yet to be searched, or to get its watchpoints. */
bool stages_are_opening(const struct calls *calls);

/* Starts the last checks that can start. Returns the PID of a process still unchecked, or 0. */
pid_t stages_step_last_checks(struct calls *calls);

/* Removes the watchpoints. A process whose job is running loses them when that ends. */
void stages_close_all(struct calls *calls);

/* Ends the counting and says `failure`, unless the state is that bad already. */
void stages_give_up(struct calls *calls, enum calls_state state);

/* No job may be left. */
void stages_release(struct calls *calls);

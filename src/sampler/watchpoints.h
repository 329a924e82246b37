/* Hardware watchpoints on a thread's data or code. Nothing is written into the target. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Debug registers that a thread has on x86-64, and on most arm64 processors. */
#define WATCHPOINT_SLOTS 4

struct watchpoint {
    uint64_t address;
    bool is_code; /* it is hit when the instruction there runs, not when the byte is accessed */
};

/* Returns a descriptor. The thread's later threads and forks inherit it until it is closed. */
int watchpoint_open(int program_fd, pid_t tid, struct watchpoint point);

/* These two also cover its inherited copies. */
void watchpoint_set_paused(int fd, bool paused);
uint64_t watchpoint_hits(int fd);

/* Stops a watchpoint, and returns how often it and its inherited copies were hit. */
uint64_t watchpoint_stop(int fd);

/*
 * Whether the thread has a watchpoint, such as an inherited one. This can miss one: the kernel
 * trades inherited perf events among threads, but books each to the thread that it was made for.
 */
bool watchpoint_is_set(pid_t tid);

enum watchpoint_trial {
    TRIAL_CALLS,      /* on data */
    TRIAL_EXCEPTIONS, /* on code */
};

/* Tries a watchpoint on a child of our own, and measures what a hit costs the thread. */
int watchpoints_try(int program_fd, enum watchpoint_trial trial, uint64_t *hit_ns,
                    struct error *error);

/*
 * Times a few traps on code in the calling thread, and returns what one costs, or UINT64_MAX. Only
 * for a machine that has passed watchpoints_try(): on another, the thread might stall for ever.
 */
uint64_t watchpoints_time_trap(int program_fd);

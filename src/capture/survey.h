/* One look at every process, to tell which are Python. It needs no BPF. */
#pragma once

#include "base/error.h"
#include "proc/info.h"
#include "proc/selector.h"
#include "python/runtime.h"

struct surveyed {
    pid_t pid;
    int thread_count;
    struct python_runtime runtime;
    struct process_info info;
};

/* All zeroes is an empty survey. */
struct survey {
    struct surveyed *processes; /* those that are Python, by PID */
    size_t count;
    size_t capacity;
    size_t barred_count; /* processes that we may not look at */
    size_t failed_count; /* those that could not be read for another reason, or not in time */
    /* The builds belong to the first. Both are left to any reads that are stuck. */
    struct python_binaries *binaries;
    struct container_names *container_names;
    bool has_stuck_reads;
};

/* Fills an empty survey with the processes that `selector` accepts. */
int survey_take(const struct selector *selector, struct survey *survey, struct error *error);
void survey_release(struct survey *survey);

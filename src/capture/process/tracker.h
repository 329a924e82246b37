/*
 * User space's side of the table of targets: examines the processes that the BPF program
 * announces, tells it the verdict, and keeps what is known of each until its samples are counted.
 */
#pragma once

#include "base/clock.h"
#include "base/idmap.h"
#include "base/pool.h"
#include "base/schedule.h"
#include "capture/process/programs.h"
#include "capture/process/threads.h"
#include "inspect/service_namer.h"
#include "proc/info.h"
#include "proc/process.h"
#include "proc/selector.h"
#include "python/detect/runtime.h"
#include "sampler/sampler.h"

/* How long a sample waits for its process's verdict, or for names. */
#define PATIENCE_NS (2 * NS_PER_SECOND)

struct tracked {
    uint64_t id;
    uint64_t parent; /* the id of the Python process that it is a fork of, or 0 */
    enum target_state state;
    int error; /* of the last examination */
    struct python_runtime runtime;
    struct process_info info;
    struct thread_set threads;

    struct program_image program;
    uint64_t forget_ns; /* 0 while it is a live Python process, or may be one */
    uint32_t retries;
    bool ended;
    bool replaced;              /* by exec */
    bool unloaded;              /* its libpython is no longer mapped */
    struct pool_job *examining; /* or NULL */
    bool examine_again;
};

struct tracker {
    struct sampler *sampler;
    struct pool *pool;
    struct python_binaries *binaries;
    struct container_names *container_names;
    struct service_namer *service_namer;
    struct selector *selector; /* NULL accepts all */

    void (*on_python)(void *context, struct tracked *process);
    void *context;

    struct idmap processes; /* id to struct tracked */
    struct idmap roots;     /* the PIDs that the user named, while they live */
    struct idmap warned;    /* the builds that were reported as unsupported */
    struct programs programs;
    struct schedule retries;
    uint64_t notices_lost, lifecycle_missed; /* as the sampler had them at the last sweep */
    bool warned_of_access;
    bool quiet; /* the caller reports what cannot be profiled */

    uint64_t python_count;
    uint64_t skipped_count;
};

/*
 * `on_python` is called when an examination has made a process a Python target. Before adding one,
 * set `sampler`, `service_namer`, and `selector` if there is one. The tracker owns the last two.
 */
int tracker_init(struct tracker *tracker, struct loop *loop, struct pool *pool,
                 void (*on_python)(void *context, struct tracked *process), void *context);
/* Unless the pool is `idle`, the caches that its jobs use are left alone. */
void tracker_release(struct tracker *tracker, bool idle);

/*
 * Makes a running process a target, with enum target_flag `flags`, and starts its examination.
 * Returns -EEXIST if it was one, in which case it only gains the flags.
 */
int tracker_add(struct tracker *tracker, pid_t pid, uint8_t flags);
/* Adds each process with TARGET_FOLLOW, and returns how many were new. */
size_t tracker_add_all(struct tracker *tracker, const struct pid_list *list);

void tracker_handle(struct tracker *tracker, const struct notice *notice);

static inline struct tracked *tracker_find(const struct tracker *tracker, uint64_t id)
{
    return idmap_pointer(&tracker->processes, id);
}

/* Like tracker_find(), but starts to track a live process whose notice was lost. */
struct tracked *tracker_recover(struct tracker *tracker, uint64_t id);

/* Drops a target whose process has ended, and examines a live Python again. */
void tracker_recheck(struct tracker *tracker, const struct target *target);

/* What runs under this PID now, or NULL. */
struct tracked *tracker_find_pid(const struct tracker *tracker, pid_t pid);

/* Makes `python_count` and `skipped_count` forget the processes that have ended. */
void tracker_reset_counts(struct tracker *tracker);

/* Called after each drain: makes up for lost notices, and forgets what has ended. */
void tracker_sweep(struct tracker *tracker, uint64_t now_ns);

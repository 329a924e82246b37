/* The threads of one process that have had samples lately. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/idmap.h"

struct thread {
    uint64_t thread_id; /* PyThreadState.thread_id, or 0 if it has shown no Python frame */
    char *name;
    int labels; /* its label set in the profile, or -1 */
    uint32_t lookups;
    uint64_t next_lookup_ns;
    uint64_t seen_ns;
    bool wanted; /* a look-up of its name is due or under way */
};

/* All zeroes is an empty set. */
struct thread_set {
    struct idmap by_tid;
    uint64_t hint; /* for python_thread_names() */
    uint64_t next_lookup_ns;
    bool looking;
};

void thread_set_release(struct thread_set *threads);

/* Finds or adds the thread. NULL if memory ran out. */
struct thread *thread_set_get(struct thread_set *threads, uint32_t tid, uint64_t thread_id,
                              uint64_t now_ns);

/* Forgets the threads that have long been quiet: no event tells of a thread's end. */
void thread_set_sweep(struct thread_set *threads, uint64_t now_ns);

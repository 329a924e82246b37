/*
 * Keeps the roster in step with a process. No event tells of a task's start or end, so each update
 * compares the containers that hold them with their mirrors:
 *
 *   - before 3.14, and for tasks in Python, asyncio's set of weak references;
 *   - from 3.14, the tail of each thread's list of tasks;
 *   - for gevent, the tails of the collector's lists.
 *
 * Now and then the lists are read in full, which finds what has left their middle.
 */
#pragma once

#include "capture/await/loops.h"
#include "capture/await/mirrors.h"
#include "capture/await/roster.h"
#include "python/tasks/asyncio.h"
#include "python/tasks/greenlets.h"

/* Why some tasks of a process are not counted. */
enum census_gap {
    CENSUS_TOO_MANY = 1 << 0,
    CENSUS_NO_OFFSETS = 1 << 1,
    CENSUS_FREE_THREADED = 1 << 2, /* its greenlets */
    CENSUS_LARGE_HEAP = 1 << 3,    /* the search for greenlets ran out of time */
};

/* All zeroes knows no task. */
struct census {
    struct loops loops;
    struct roster roster;
    unsigned gaps;

    struct asyncio_registry registry;
    struct set_mirror set;
    struct idmap task_lists; /* by head: a struct list_mirror */
    struct list_mirror gc_lists[GC_LISTS - 1];

    bool knows_tasks, knows_greenlets; /* those that turn up from now on are new */
    uint64_t copy_cost_ns; /* of the last update: the CPU time that grows with the tasks' number */
    uint64_t surveyed_ns, survey_cost_ns;
    uint64_t next_task_sweep_ns, next_greenlet_sweep_ns;
    uint64_t sorting_debt_ns;  /* its CPU time, less what the ticks since have allowed */
    uint64_t sorting_grant_ns; /* what is left of the time for the tasks that were found first */
};

void census_release(struct census *census);

static inline bool census_is_dormant(const struct census *census)
{
    return census->loops.count == 0 && !census->loops.has_gevent;
}

/* Does the work that has a pace of its own: finding the loops, and reading the lists in full. */
int census_review(struct census *census, struct python_reader *reader);

/* Finds what has come and gone. Read the tasks straight after it. */
int census_update(struct census *census, struct python_reader *reader);

/* Begins to sort the tasks of the first update, and grants the time to sort the rest of them. */
void census_sort_first(struct census *census, struct python_reader *reader);
/* Sorts some more of the roster, for a time in proportion to `ticks`. */
void census_sort(struct census *census, struct python_reader *reader, uint64_t ticks);

/* The address of the task or greenlet behind a key of the roster. */
uint64_t census_address(struct python_reader *reader, uint64_t key);

/* For a member that was read and is over. */
void census_drop(struct census *census, uint64_t key);

/* The thread that runs this loop, or NULL. It may survey the threads again. */
const struct python_thread *census_thread_of(struct census *census, struct python_reader *reader,
                                             uint64_t loop);

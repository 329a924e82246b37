/* asyncio's tasks, futures and loops. Nothing here depends on the kind of event loop. */
#pragma once

#include "python/frameworks/asyncio_offsets.h"
#include "python/tasks/kinds.h"

struct asyncio_task {
    uint64_t loop;
    uint64_t waiter; /* the future that it waits for, or 0 */
    uint64_t coroutine;
    uint64_t name;
    uint64_t context;
};

/* Returns false, and zeroes `out`, if the object is no task. */
bool asyncio_task_read(struct python_reader *reader, uint64_t address, struct asyncio_task *out);

/* The caller frees it. NULL if the task has none. */
char *asyncio_task_name(struct python_reader *reader, uint64_t address);

/* Reads a future's first callbacks, and returns how many. A future that is done has none left. */
size_t asyncio_callbacks(struct python_reader *reader, uint64_t future, uint64_t *out,
                         size_t max_count);

/* The loop that a thread state runs, or 0. `own_pid` is the PID as the process itself sees it. */
uint64_t asyncio_running_loop(struct python_reader *reader, uint64_t state, pid_t own_pid);

/* The task that this thread state's loop is running, or 0. */
uint64_t asyncio_running_task(struct python_reader *reader, uint64_t interpreter, uint64_t state,
                              uint64_t loop);

/* Where asyncio.all_tasks() finds an interpreter's tasks. */
struct asyncio_registry {
    uint64_t weak_set;            /* a set of weak references; from 3.14 not of _asyncio's tasks */
    uint64_t eager_set;           /* 3.12+: a set of the tasks that are in an eager first step */
    struct asyncio_offsets lists; /* 3.14+; else all zeroes */
};

/*
 * Returns -ENOENT if asyncio has not been imported. With -ENOEXEC only `lists` is missing, since
 * their offsets could not be read.
 */
int asyncio_registry_find(struct python_reader *reader, uint64_t interpreter,
                          struct asyncio_registry *out);

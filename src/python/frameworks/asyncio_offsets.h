/* The offsets that _asyncio publishes for debuggers from 3.14. They move between patch releases. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct asyncio_offsets {
    uint64_t task_node;         /* a task's link in a circular list */
    uint64_t thread_tasks;      /* the head of that list in a thread state */
    uint64_t interpreter_tasks; /* the head of the list of ended threads' tasks */
};

/*
 * Reads them from the file that has the module's machine code at `code`: a shared library, or the
 * interpreter. May block on the target. Returns -ENOEXEC if the file has no such table.
 */
int asyncio_offsets_read(pid_t pid, uint64_t code, struct asyncio_offsets *out);

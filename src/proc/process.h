/* Processes as our own PID namespace shows them. Nothing here waits for a target's locks. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* All zeroes is an empty list. */
struct pid_list {
    pid_t *pids;
    size_t count;
    size_t capacity;
};

void pid_list_release(struct pid_list *list);

/* Every process but kernel threads and ourselves. */
int process_list_all(struct pid_list *out);

/* The descendants of `pid`, parents before their children. */
int process_list_descendants(pid_t pid, struct pid_list *out);

/* The process that the thread or process `id` belongs to, or -ESRCH if it has ended. */
pid_t process_of_thread(pid_t id);

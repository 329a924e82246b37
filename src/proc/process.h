/* Processes as our PID namespace shows them. Only the last three functions can block on one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* All zeroes is an empty list. */
struct pid_list {
    pid_t *pids;
    size_t count;
    size_t capacity;
};

void pid_list_release(struct pid_list *list);
int pid_list_add(struct pid_list *list, pid_t pid);

/* Appends every process but kernel threads and ourselves. */
int process_list_all(struct pid_list *out);

/* Appends the descendants of `pid`, parents before their children. */
int process_list_descendants(pid_t pid, struct pid_list *out);

int process_list_threads(pid_t pid, struct pid_list *out);

/* The process that the thread or process `id` belongs to, or -ESRCH if it has ended. */
pid_t process_of_thread(pid_t id);

/* A thread through which the process's memory and files can be reached: `pid`, unless it exited. */
pid_t process_live_thread(pid_t pid);

struct process_status {
    pid_t process;
    pid_t parent;
    pid_t inner_id; /* of the thread, in its own PID namespace */
    int thread_count;
    uint64_t switches; /* how often the thread has left a CPU */
    char state;        /* the kernel's letter */
    bool has_memory;   /* unlike kernel threads and threads that are exiting */
    bool has_exited;
};

int process_status_read(pid_t id, struct process_status *out);

/* Translates an errno from /proc/PID: -ESRCH if the process has ended, -EACCES without access. */
int process_error(int error_number);

/* These two take a name in /proc/PID. Some of those files do wait for the target. */
int process_open(pid_t pid, const char *name, int flags);
int process_read_file(pid_t pid, const char *name, size_t max_bytes, struct buffer *out);

/* Reads the start of the command line, and returns the live thread that it used. May block. */
pid_t process_read_command(pid_t pid, struct buffer *out);

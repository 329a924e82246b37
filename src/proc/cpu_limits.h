/* The CPU limits that apply to processes, and how often they have stopped them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Enough for a container, its pod, and two slices above them. */
#define MAX_CPU_LIMITS 4

struct cpu_limit {
    uint64_t cgroup; /* the inode of its folder */
    double cores;
    /* Since the cgroup was made. A period counts only if something in it wanted a CPU. */
    uint64_t periods, throttled_periods;
};

/*
 * Reads the limits of the process's cgroup and of its ancestors, and returns how many there are. An
 * error means that we cannot tell. `mountinfo` is from cgroup_read_mounts().
 */
int cpu_limits_read(const char *mountinfo, pid_t pid, struct cpu_limit out[MAX_CPU_LIMITS]);

/* Reads one cgroup's folder. Returns -ENOENT if it has no limit. */
int cpu_limit_read_at(int folder, struct cpu_limit *out);

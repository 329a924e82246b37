/* Reading another process's memory while it runs. Any read may block on the target. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Copies of pages, for a job that reads many small things which lie close together. */
struct remote_cache;

struct remote_cache *remote_cache_new(void);

/* A range of the target's memory that was copied earlier, as by the BPF program. */
struct remote_copy {
    uint64_t address;
    const void *data;
    size_t size;
};

/*
 * One job's access to a process. The allowance bounds the job whatever cycles and sizes the target
 * presents: a read costs its bytes plus REMOTE_READ_COST_BYTES, or with a cache its bytes alone.
 */
struct remote {
    pid_t pid; /* 0 for a process that is gone: every read fails */
    pid_t thread;
    size_t allowance_bytes;
    bool has_refused;                 /* a read, since the allowance was too small or had ended */
    struct remote_cache *cache;       /* borrowed, and released with free(); may be NULL */
    uint64_t deadline_ns;             /* if not 0, the allowance ends then */
    const struct remote_copy *copies; /* borrowed; reads are served from them first */
    size_t copy_count;
    struct resident *resident; /* borrowed; if not NULL, only pages that are in memory are read */
};

#define REMOTE_READ_COST_BYTES 1024

static inline struct remote remote_of(pid_t pid, size_t allowance_bytes)
{
    return (struct remote){.pid = pid, .thread = pid, .allowance_bytes = allowance_bytes};
}

/* Makes the next reads see the process as it is now, and not what the cache has of it. */
void remote_refresh(struct remote *remote);

/* All or nothing. Returns -EFAULT, -ESRCH, -EACCES, or -E2BIG once the allowance is used up. */
int remote_read(struct remote *remote, uint64_t address, void *out, size_t size);

/* Whether `remote` has copies, but none that starts at this address. */
bool remote_lacks_copy(const struct remote *remote, uint64_t address);

/* The 64 bits at `address`, or 0 if they cannot be read. */
uint64_t remote_word(struct remote *remote, uint64_t address);

/* Reads a C string that fits in `size` bytes, which is at most a page. */
int remote_string(struct remote *remote, uint64_t address, char *out, size_t size);

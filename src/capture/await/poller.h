/*
 * Reads the tasks of one process, a round at a time. It runs on a thread of the pool, and keeps
 * between rounds what makes the next one cheap.
 */
#pragma once

#include "capture/await/census.h"
#include "python/tasks/chain.h"

/* A task that was found suspended. */
struct finding {
    struct python_stack stack; /* its functions are the poller's, and last until the next round */
    enum chain_state state;
    uint64_t weight; /* in ticks */
    uint64_t thread_id;
    uint32_t tid;
    int request_fd; /* of the traced request that it works for, or -1 */
};

struct poller {
    struct python_runtime runtime;
    struct label_choice labels;
    char *directory;
    struct python_functions functions;
    struct python_reader reader;
    struct census census;
    bool shares_clock; /* the target is in our time namespace */
    bool has_sorted;
    uint64_t forget_ns;
    uint64_t version; /* of the loops, when the reader's pages were read */

    /* The outcome of the last round. */
    struct finding *findings;
    size_t finding_count;
    size_t finding_capacity;
    uint64_t cost_ns; /* CPU time, without the work that has a pace of its own */
};

/* Returns NULL for lack of memory. `labels` may point to texts, which must outlive it. */
struct poller *poller_new(const struct python_runtime *runtime, pid_t pid, const char *directory,
                          const struct label_choice *labels);
void poller_free(struct poller *poller);

struct task_reading {
    int (*read)(struct poller *poller, uint64_t ticks, void *context); /* adds the findings */
    void *context;
};

/* Brings the census up to date, and reads. After -ETIMEDOUT some findings may be missing. */
int poller_round(struct poller *poller, uint64_t ticks, struct task_reading reading);

/* A `read` that samples all tasks. It takes no context. */
int poller_sample(struct poller *poller, uint64_t ticks, void *context);

/* Reads a chain until it is known not to be torn, or else marks its stack as moving. */
int poller_read(struct poller *poller, uint64_t address, size_t children, struct await_chain *out);

/* If the chain's state counts and its loop runs, moves its stack into a finding. */
int poller_keep(struct poller *poller, struct await_chain *chain, uint64_t weight, int request_fd);

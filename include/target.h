/* The table of followed processes, and the events that tell user space of changes to it. */
#pragma once

#include "fixed.h"

#define MAX_LAYOUTS 64
#define RESIDENT_KINDS 4
#define RESIDENT_BIAS 65536 /* the kernel's rough counts can be negative */

enum target_state {
    TARGET_UNEXAMINED, /* its ticks are counted, and dropped if it turns out not to be Python */
    TARGET_OTHER,      /* not Python, or not selected */
    TARGET_UNSUPPORTED,
    TARGET_PYTHON,
};

enum target_flag {
    TARGET_FOLLOW = 1 << 0,    /* its children are targets too */
    TARGET_ROOT = 1 << 1,      /* named by the user, who waits for its end */
    TARGET_ANNOUNCED = 1 << 2, /* user space keeps something for its id */
};

/*
 * Keyed by the PID in our namespace. Every CPU writes the members from `ticks` on without a lock:
 * they only steer how often something is checked.
 */
struct target {
    uint64_t id;     /* one program in one process: new at fork and at exec */
    uint64_t family; /* shared with its forks; those of a family give equal code one id */
    uint64_t interpreters;
    uint64_t code_type;
    uint8_t state;
    uint8_t flags;
    uint8_t layout; /* an index below MAX_LAYOUTS */
    uint8_t padding;

    uint32_t ticks;
    uint32_t collector;  /* a hash of the thread state that was seen to collect garbage */
    uint32_t code_pages; /* executable pages when it was last examined; dlopen() adds some */
    uint32_t look_after; /* the first tick that may ask for another examination */
    uint32_t wary_until; /* up to this tick, no cached code is trusted unchecked */
    int32_t scan_debt;   /* thread states read, less what the ticks since have paid off */
    uint32_t depth;      /* of the last stack */

    int32_t resident[RESIDENT_KINDS]; /* pages as last seen, plus the bias; 0 before that */
};
ASSERT_SIZE(struct target, 80);

/* An id holds its PID, so that a count or a record needs no second field for it. */
static inline uint64_t target_make_id(uint32_t random, uint32_t pid)
{
    return (uint64_t)random << 32 | pid;
}

static inline uint32_t target_id_pid(uint64_t id)
{
    return (uint32_t)id;
}

enum event_type {
    EVENT_EXEC = 1, /* `detail` is the program's key */
    EVENT_LOOK,     /* it runs and should be examined; `detail` is the program's key */
    EVENT_FORK,     /* `detail` is the parent's id */
    EVENT_THREAD,   /* a thread's first stack; `detail` is its PyThreadState.thread_id */
    EVENT_REPLACED, /* exec ended this id; `detail` is the next */
    EVENT_EXIT,
    EVENT_FILLING, /* a table of counts should be drained early */
};

struct event {
    uint16_t type;
    uint16_t state; /* the target's */
    uint32_t tid;   /* of EVENT_THREAD */
    uint64_t id;
    uint64_t detail;
    uint64_t data_start; /* of the program, in EVENT_EXEC */
    uint64_t data_end;
};
ASSERT_SIZE(struct event, 40);

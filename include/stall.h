/*
 * Stalls. A step is one callback of an event loop, or one run of a task or greenlet up to its next
 * suspension. A thread state's `context_ver` rises as each step begins and ends, so a thread that
 * shows one version twice has been in one step, or in none, for all the time between.
 */
#pragma once

#include "counts.h"
#include "records.h"

/* The timer ticks about this often in a stall of the least length. That bounds a length's error. */
#define TICKS_PER_STALL 9.5
/* How long user space looks after a loop that the BPF program has asked it to. */
#define STEP_ATTENTION_NS 1000000000

enum step_phase {
    PHASE_UNKNOWN,  /* no version has been read yet */
    PHASE_UNJUDGED, /* most versions are gone before it matters what they are */
    PHASE_OUTSIDE,  /* the thread runs no event loop, or that is between steps */
    PHASE_STEP,
};

/* The loops that are known by their frames. asyncio and uvloop are known by the thread state. */
enum framed_loop {
    FRAMED_NONE,
    FRAMED_TRIO,
    FRAMED_GEVENT,
};

struct step {
    uint64_t began_ns;    /* with the TID, this identifies it */
    uint64_t runnable_ns; /* for which it was preempted */
    uint64_t thread_id;
    uint8_t began_unseen; /* it may be older than the watch, and than `began_ns` */
    uint8_t framed_loop;
    uint8_t padding[6];
};

/* Each thread of a Python target has one, keyed by the TID in our namespace. */
struct step_watch {
    uint64_t process;
    uint64_t version_address; /* of its thread state's `context_ver`, or 0 until a walk finds it */
    uint64_t version;
    uint64_t seen_ns;    /* the last time at which that version is known to have held */
    uint64_t changed_ns; /* an estimate of when it last rose */
    uint64_t left_ns;    /* when the thread left the CPU; 0 while it runs */
    uint32_t switches;   /* the task's count of them at that time */
    uint8_t phase;
    uint8_t is_preempted;
    uint16_t searches; /* walks that were made to find its state or its loop */
    uint64_t searched_ns;

    struct step step;
    struct sample_key wait; /* has only SAMPLE_NOT_WALKED and the activity, until it is walked */
    uint64_t unwalked_ns;   /* of short waits, for the next walked one to stand in for */
    uint64_t preempted_ns;  /* likewise, for the next tick */
    uint64_t walks_due_ns;  /* runs ahead of the time as waits are walked */
    uint64_t attention_ns;  /* when user space was last asked for it */
    uint64_t idle_context;  /* in which its loop last waited for work */

    uint64_t gil;
    uint16_t gil_bytes;
    uint8_t gil_condition;
    uint8_t layout;
    uint8_t may_predate_fork; /* the first version seen in a fork may be of the step that forked */
    uint8_t padding[3];
};
ASSERT_SIZE(struct step_watch, 168);

enum step_news {
    STEP_NEEDS_ATTENTION, /* it may become a stall, and a blocked thread can tell nothing more */
    STEP_PART,            /* it has spent `length_ns` in one stack, from the event's time on */
    STEP_STALLED,         /* it has ended after `length_ns` */
};

struct step_record {
    struct event_header event; /* its record's id is an enum step_news */
    struct step step;
    struct sample_key key;
    uint64_t length_ns;
};
ASSERT_SIZE(struct step_record, 96);

/* A step that hardly got the CPU is a victim of the host, and its stack would mislead. */
static inline bool step_is_stall(const struct step *step, uint64_t length_ns, uint64_t stall_ns)
{
    return length_ns > stall_ns && length_ns >= step->runnable_ns + stall_ns / 5;
}

/*
 * Wall time. Every thread is sampled at the same instants: the multiples of the period. A thread's
 * clock says which of them have been accounted for, so a wait needs no work until it ends, and one
 * that spans no instant needs none at all.
 */
#pragma once

#include "fixed.h"

#define STAND_INS 8
#define GIL_WAITER_SLOTS 65536

/* Thins out the walks where waits come too fast. */
struct throttle {
    uint64_t end_ns; /* of the current round */
    uint32_t waits;  /* in it */
    uint32_t last_waits;
};

/* Keyed by the TID in our namespace. */
struct thread_clock {
    uint64_t process;
    uint64_t next_ns;  /* the first instant that is not accounted for */
    uint64_t since_ns; /* when it left the CPU; 0 while it runs */
    uint64_t woke_ns;  /* when it could run again; 0 while it is blocked */
    uint64_t stack;    /* of this wait, unless `flags` has SAMPLE_NOT_WALKED */
    uint64_t thread_id;
    uint64_t gil;
    int32_t owed; /* instants that found it running, less the weight given to its ticks */
    uint16_t gil_bytes;
    uint8_t activity; /* of a walked wait */
    uint8_t flags;

    uint8_t likeness;   /* a walked wait's activity, as far as it shows without user memory */
    uint8_t awaits_gil; /* it is counted among the GIL's waiters */
    uint8_t next_stand_in;
    uint8_t gil_condition;
    uint32_t request; /* 1 more than the descriptor of the traced request that it began last */
    uint32_t open_requests;
    uint32_t padding;
    struct throttle throttle;

    /* Recent walked waits, each for the waits of its kind and length that were not. */
    struct {
        uint64_t stacks[STAND_INS];
        uint8_t tags[STAND_INS];    /* 0 where there is none */
        uint8_t details[STAND_INS]; /* the activity, and the flags times 16 */
    } stand_ins;
};
ASSERT_SIZE(struct thread_clock, 96 + 10 * STAND_INS);

/* The number of instants from `next_ns` to `until_ns`, both included. */
static inline uint64_t clock_instants(uint64_t next_ns, uint64_t until_ns, uint64_t period_ns)
{
    return until_ns < next_ns ? 0 : (until_ns - next_ns) / period_ns + 1;
}

static inline uint64_t clock_instant_after(uint64_t time_ns, uint64_t period_ns)
{
    return (time_ns / period_ns + 1) * period_ns;
}

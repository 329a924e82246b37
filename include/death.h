/* What the BPF program reports of a signal that ends a process, or may be about to. */
#pragma once

#include "counts.h"
#include "records.h"

#define SENDER_NAME_BYTES 16

/* Linux's numbers, which x86-64 and arm64 share. The BPF program has no <signal.h>. */
enum signal_number {
    SIGNAL_ILL = 4,
    SIGNAL_TRAP = 5,
    SIGNAL_ABRT = 6,
    SIGNAL_BUS = 7,
    SIGNAL_FPE = 8,
    SIGNAL_KILL = 9,
    SIGNAL_SEGV = 11,
    SIGNAL_TERM = 15,
    SIGNAL_CHLD = 17,
    SIGNAL_URG = 23,
    SIGNAL_WINCH = 28,
};

/* Whether the kernel sends this signal when an instruction fails. */
static inline bool signal_reports_faults(uint32_t signal)
{
    return signal == SIGNAL_ILL || signal == SIGNAL_TRAP || signal == SIGNAL_BUS ||
           signal == SIGNAL_FPE || signal == SIGNAL_SEGV;
}

/* All zeroes means that it is not known. */
struct signal_origin {
    uint64_t fault_address;
    uint32_t sender; /* 0 for the kernel, and for a process outside our PID namespace */
    uint8_t is_fault;
    uint8_t has_address;
    uint8_t is_echo; /* an orderly exit: the process handled the signal, then raised it itself */
    uint8_t padding;
    char sender_name[SENDER_NAME_BYTES];
};
ASSERT_SIZE(struct signal_origin, 32);

enum death_step {
    DEATH_NONE,
    DEATH_HANDLED,    /* the thread is about to run a handler for SIGABRT or SIGTERM */
    DEATH_RECEIVED,   /* the thread took a fatal signal */
    DEATH_FOLLOWED,   /* the thread ends because a signal ends its process */
    DEATH_OOM_VICTIM, /* the OOM killer sent the SIGKILL; only the record's process is set */
};

struct death_record {
    struct event_header event;
    struct sample_key key;
    uint64_t thread_id;
    struct signal_origin origin;
    uint32_t live_threads; /* those of the process that have not yet begun to exit */
    uint16_t signal;
    uint16_t step;
};
ASSERT_SIZE(struct death_record, 104);

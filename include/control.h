/* The BPF program's settings, and the memory that both sides use while it runs. */
#pragma once

#include "gil.h"
#include "labels/rules.h"
#include "object_layout.h"
#include "raises.h"
#include "sources.h"
#include "syscalls.h"
#include "trace.h"

/* Fixed before loading, so that the verifier drops the code that they rule out. */
struct settings {
    uint64_t period_ns; /* of samples */
    uint64_t tick_ns;   /* of the timer, which is a fraction of that if stalls need it */
    uint64_t stall_ns;
    uint64_t page_bytes;
    uint16_t ticks_per_sample;
    uint16_t max_depth;
    uint32_t ring_bytes; /* of the ring of records */
    uint32_t sources;    /* those that are loaded */
    uint8_t all;         /* every new process is a target */
    uint8_t timeline;    /* each sample of time gets an entry of its own */
    uint8_t native;
    uint8_t kernel;
    uint8_t lane_count;         /* on each CPU */
    uint8_t lanes[MAX_SOURCES]; /* which of them each source uses */
    uint8_t syscall_classes[MAX_SYSCALL_NUMBER];
    uint16_t transfer_flags[MAX_SYSCALL_NUMBER];
    struct request_key request_key;
    struct label_rules label_rules;
};
ASSERT_SIZE(struct settings, 80 + 3 * (size_t)MAX_SYSCALL_NUMBER + sizeof(struct request_key) +
                                 sizeof(struct label_rules));

/* All that the program knows of one build of CPython. */
struct build_layout {
    struct layout layout;
    struct activity_offsets offsets;
    struct call_layout calls;
    struct raise_layout raises;
    struct object_layout objects;
    struct inspection_layout inspection;
    uint16_t padding[1];
    int64_t float_type; /* its distance from PyCode_Type, or 0 */
};
ASSERT_SIZE(struct build_layout, 328);

#define NOTICE_RING_BYTES (256 << 10)
#define PROGRAM_SLOTS 256

/*
 * What an examination found of an executable file, for its next exec. If it was not Python, the
 * exec wakes nobody, though a first tick still does. If Python is linked in, sampling starts at
 * once.
 */
struct program {
    uint64_t key;          /* 0 while the slot is written */
    uint64_t interpreters; /* this and the next count from the start of the data segment */
    uint64_t code_type;
    uint32_t is_python;
    uint32_t layout;
};
ASSERT_SIZE(struct program, 32);

struct bpf_counters {
    uint64_t targets_dropped; /* these three found their map full */
    uint64_t clocks_dropped;  /* step watches too */
    uint64_t requests_dropped;
    uint64_t notices_lost;    /* found their ring full */
    uint64_t switches_unseen; /* context switches that the kernel did not report */
    uint64_t runs_skipped;    /* of programs that found their lane in use */
    uint64_t hits;            /* of watchpoints */
    uint64_t hit_ns;          /* spent in the program on them */
    uint64_t stray_hits;      /* by a frame of other code than the watched */
    uint64_t monitored_hits;  /* by code that sys.monitoring has instrumented */
};

#define WATCH_COUNT_SLOTS 512

struct control {
    /* Written by user space. */
    uint32_t generation; /* its lowest bit chooses the count table in use */
    uint32_t epoch;      /* a new one makes every stack, code object and context be sent again */
    uint16_t resumes_at_syscall_exit; /* where on_resume is attached */
    uint16_t timers_are_narrow;       /* whose ticks count while both kinds run (scope.h) */
    uint32_t sources;                 /* those of the loaded that are on */
    uint64_t drain_ns;                /* when the last drain began; 0 before sampling starts */

    /* Written by the BPF program. */
    uint64_t pid_namespace;    /* ours, as a kernel address */
    uint64_t pid_level;        /* how deeply it is nested */
    uint64_t registers_offset; /* of a task's user registers, in its kernel stack */
    struct bpf_counters counters;

    /* Written by both: at least the number of step watches (stall.h) whose TID leads to a slot. */
    uint32_t watch_counts[WATCH_COUNT_SLOTS];

    struct program programs[PROGRAM_SLOTS]; /* by key; written by user space */
};
ASSERT_SIZE(struct control, 128 + 4 * WATCH_COUNT_SLOTS + 32 * PROGRAM_SLOTS);

/* What a capture counted about itself. */
#pragma once

#include "capture/mode.h"

/* In the mode's unit of weight: samples, bytes or calls. */
struct mode_stats {
    const struct mode *mode;
    uint64_t samples;            /* all are in the profile, lost ones as markers */
    uint64_t losses[LOSS_COUNT]; /* those samples by reason; LOSS_NONE has the whole ones */
    uint64_t no_python_frame;    /* whole, but the thread ran no Python code */
    uint64_t idle;               /* whole, and of a thread that waited for work */
    uint64_t no_thread;          /* came in such a crowd that their thread was not kept */
    uint64_t label_overflow;     /* have LABEL_OVERFLOW in place of a label's value */
    uint64_t timeline_dropped;   /* counted, but missing from the timeline that was asked for */
};

/* Where the timers run: on every CPU, or narrowed to the targets' cgroups. */
struct timer_stats {
    bool is_narrow;
    const char *reason; /* as --stats spells it */
    uint64_t cgroups;   /* that have timers now */
    uint64_t narrow_ns;
    uint64_t changes;
    uint64_t gap_ns; /* for which a target may have run without timers */
};

/* Of --mode exceptions. */
struct exception_stats {
    uint64_t paused_ns; /* not watched, to limit the overhead; if not 0, counts are estimates */
    uint64_t processes_unwatched;
    uint64_t rough, audited, unseen; /* as in struct raise_control */
    bool misses_some;                /* enough were unseen to doubt the counts */
};

/* Of --mode await. */
struct await_stats {
    uint64_t processes; /* that were found running an event loop */
    uint64_t readings;  /* of suspended tasks, from which the samples are estimated */
    uint64_t unread_ns; /* for which a process's tasks could not be read in time, added up */
};

struct capture_stats {
    struct mode_stats modes[MAX_MODES]; /* in the order of the capture's modes */
    size_t mode_count;

    uint64_t processes;         /* Python processes profiled, ended ones included */
    uint64_t processes_skipped; /* Python that cannot be profiled; each build gets a warning */
    uint64_t processes_dropped; /* not followed, since the table of processes was full */

    uint64_t threads_dropped; /* whose waits are not counted, since the table of threads was full */
    uint64_t ticks;           /* on processes known to be Python, as the BPF program counted them */
    uint64_t waits_walked;
    uint64_t switches_unseen;  /* context switches that the kernel did not report */
    uint64_t events_skipped;   /* syscalls, page counts and calls that the BPF program missed */
    uint64_t runs_missed;      /* of any BPF program, since it was still running on that CPU */
    uint64_t requests_dropped; /* that asked for a trace, and found no room */
    uint64_t stacks_sent;      /* records that came through the ring buffer */
    uint64_t codes_sent;

    uint64_t duration_ns;     /* since sampling started */
    uint64_t first_sample_ns; /* clock_now_ns() of the first stack walked, or 0 */
    uint64_t bpf_ns;          /* spent in the BPF program on the targets' ticks, by its own clock */
    uint64_t bpf_map_bytes;
    struct timer_stats timers;
    struct exception_stats exceptions;
    struct await_stats awaits;
};

struct loss_info {
    const char *key;     /* in --stats: "ring_full" */
    const char *meaning; /* in messages, after a count: "deeper than the depth limit" */
    const char *remedy;  /* a sentence, or "" where there is none */
};

const struct loss_info *loss_describe(enum loss loss);

/*
 * Logs each reason that has lost samples in `stats`, as a warning if it is notable. That is judged
 * against the samples that are not idle, of which a server with large pools has few.
 */
void mode_stats_log_losses(const struct mode_stats *stats, bool names_mode);

static inline uint64_t mode_stats_lost(const struct mode_stats *stats)
{
    return stats->samples - stats->losses[LOSS_NONE];
}

/*
 * A capture: follows the chosen processes, drains the sampler and fills a profile. It runs on the
 * caller's event loop; whatever can block on a target runs on other threads.
 */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/loop.h"
#include "capture/mode.h"
#include "capture/stats.h"
#include "event/event.h"
#include "native/options.h"
#include "proc/targets.h"
#include "profile/profile.h"
#include "python/frameworks/rules.h"
#include "trace.h"

#define CAPTURE_MAX_RATE_HZ 10000
#define CAPTURE_MAX_DEPTH 1024
#define CAPTURE_TIMELINE_TICKS (1 << 20)
#define CAPTURE_MIN_STALL_NS (10 * NS_PER_MS)
#define CAPTURE_MAX_STALL_NS (3600 * NS_PER_SECOND)

struct capture_config {
    struct targets targets; /* what it points to must outlive the capture */
    struct modes modes;
    bool switches_modes; /* capture_restart() may ask for any mode of time */
    struct native_options frames;
    bool label_gil; /* samples that hold the GIL get the label gil=held */
    struct label_choice labels;
    uint32_t rate_hz;
    uint32_t max_depth;
    double max_overhead_percent; /* of one core, for counting calls or exceptions */
    bool timeline;               /* keep the times of the latest CAPTURE_TIMELINE_TICKS samples */
    bool allow_unsafe_kernel;
    uint32_t events;   /* the kinds to report to capture_on_event() */
    uint64_t stall_ns; /* a step that keeps its event loop for longer is a stall */

    bool arguments;                 /* send those of traced calls */
    struct request_key request_key; /* with a name, wall time is sampled only in such requests */
};

struct capture;

/* Checks the host, loads the sampler and finds the targets. A PID that is no use is an error. */
int capture_open(const struct capture_config *config, struct loop *loop, struct capture **out,
                 struct error *error);
void capture_free(struct capture *capture);
DEFINE_CLEANUP(struct capture, capture_free)

/* Adds a child of ours that has not yet called exec, with all its descendants. */
int capture_follow_child(struct capture *capture, pid_t pid, struct error *error);

int capture_start(struct capture *capture, struct error *error);

/* Brings the profile and the statistics up to date. It also happens every few seconds. */
void capture_drain(struct capture *capture);

/* Whether every process chosen by PID or as a child has ended. Never true of host-wide targets. */
bool capture_targets_ended(const struct capture *capture);

/* Stops the timers and completes the profile. It steps the loop while reads are under way. */
void capture_stop(struct capture *capture);

/* The profile of the first mode. The capture owns it. Its stacks have no group frames. */
struct profile *capture_profile(struct capture *capture);

/*
 * Drains, and moves what was counted since the last call into new profiles, one for each mode,
 * that hold nothing else. A sample that still waits for its names goes to the next. A caller that
 * does this regularly can run for ever, but must keep no pointer to capture_profile() and none of
 * its ids. Returns the number of profiles.
 */
int capture_take_window(struct capture *capture, struct profile **out);

/*
 * Counts the samples whose names have come, and returns whether none that was drained by
 * `drained_ns` still waits. That is true after two seconds at the latest.
 */
bool capture_settle(struct capture *capture, uint64_t drained_ns);

/*
 * Drops the profiles and the statistics, and goes on in these modes. On failure, all three stay as
 * they were.
 */
int capture_restart(struct capture *capture, const struct modes *modes, struct error *error);

void capture_get_stats(const struct capture *capture, struct capture_stats *out);

/* Sets who gets the events, on the loop's thread. The last ones come during capture_stop(). */
void capture_on_event(struct capture *capture, struct event_sink sink);

/* The rest serves src/capture/trace. */
struct subscriber {
    void (*take)(void *context, const struct record_header *record, size_t bytes);
    void *context;
};

/* Sets who gets the records of one type, after the capture has handled them. Zeroes mean nobody. */
void capture_subscribe(struct capture *capture, enum record_type type,
                       struct subscriber subscriber);
void capture_count_dropped_request(struct capture *capture);
struct awaits *capture_awaits(struct capture *capture);
struct tracker *capture_tracker(struct capture *capture);
/* The time of day that the profile has for a time of clock_now_ns(). */
uint64_t capture_unix_ns(const struct capture *capture, uint64_t time_ns);
/* Whether the profile has all that was drained. */
bool capture_is_settled(const struct capture *capture);

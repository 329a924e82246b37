/* All that the agent does on the sampling thread: it cuts windows, and publishes the counters. */
#pragma once

#include "agent/status.h"
#include "agent/worker.h"
#include "capture/capture.h"

struct rotation_settings {
    struct loop *loop;
    struct capture *capture;
    uint64_t interval_ns;
    int cut_fd; /* an eventfd that asks for a fragment: the current window so far */
    struct worker *dispatcher;
    struct status *status;
};

struct rotation {
    struct rotation_settings settings;
    int window_timer, status_timer, settle_timer;
    uint64_t cut_ns, due_ns;
    uint64_t asked_ns;       /* when a cut that still waits for names was asked for, or 0 */
    bool closes_window;      /* that cut ends the window too */
    int64_t clock_offset_ns; /* the real-time clock minus the monotonic clock, at the last cut */
};

int rotation_start(struct rotation *rotation, const struct rotation_settings *settings);

/* Closes the last window, and removes the timers and the eventfd from the loop. */
void rotation_finish(struct rotation *rotation);

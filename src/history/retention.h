/*
 * Decides which windows a history keeps. A limit that would remove most of a history at the start
 * is probably a slip, such as a number without its unit, so it waits before it applies.
 */
#pragma once

#include "base/buffer.h"
#include "history/folder.h"

struct retention_limits {
    uint64_t time_ns, bytes;
};

/* What some windows add up to. */
struct retention_usage {
    uint64_t recorded_ms, bytes;
};

enum retention_cause {
    RETENTION_KEEP,
    RETENTION_BY_TIME,
    RETENTION_BY_SIZE,
};

struct retention {
    struct retention_limits wanted, in_force; /* they differ only while a limit waits */
    uint64_t wait_ms; /* left of the wait, in recorded time, which no step of the clock changes */
    bool has_warned_of_size;
};

/* Warns of each limit that has to wait. Continues a wait that is saved in the folder `dir_fd`. */
void retention_start(struct retention *retention, struct retention_limits wanted, int dir_fd,
                     const struct folder_listing *listing, struct retention_usage usage);

/* Counts a window's length towards the wait. */
void retention_advance(struct retention *retention, uint64_t duration_ms);

/* The content of FOLDER_WAIT_FILE, by which an agent that restarts often still ends its wait. */
void retention_describe_wait(const struct retention *retention, struct buffer *out);

/* Whether the oldest window of a history, which lasts `oldest_ms`, must go, and why. */
enum retention_cause retention_judge(struct retention_limits limits, struct retention_usage usage,
                                     uint64_t oldest_ms);

/* Call it when --retain-size has removed a window. Warns once that --retain is not reached. */
void retention_note_cut_short(struct retention *retention, struct retention_usage usage);

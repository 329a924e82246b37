/*
 * A history is a folder with one pprof file for each mode of each window, and one JSON file for
 * each event. A file's name holds all that is needed to select or prune it, so there is no index.
 * docs/agent.md specifies the format.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "profile/profile.h"

#define FOLDER_VERSION_FILE "FORMAT"
#define FOLDER_VERSION_PREFIX "pyspybpf history "
#define FOLDER_VERSION_TEXT FOLDER_VERSION_PREFIX "1\n"
#define FOLDER_LOCK_FILE ".lock"
#define FOLDER_TEMPORARY_FILE ".writing"
#define FOLDER_WAIT_FILE ".wait"
#define FOLDER_NAME_BYTES 128
#define FOLDER_MODE_BYTES 24

/* One mode of one window: 20260301T031000.000Z_15000ms_42.cpu.pb.gz. Or one event, which belongs to
 * the window that was open: 20260301T031007.250Z_event9_42.death.json. */
struct folder_entry {
    uint64_t sequence; /* rises with each window, whatever the clock does */
    uint64_t start_unix_ms;
    uint64_t duration_ms;
    uint64_t bytes;               /* on disk; not part of the name, so folder_list() leaves it 0 */
    char mode[FOLDER_MODE_BYTES]; /* or an event's kind */
    uint64_t event_number;        /* rises with each event, from 1; 0 for a window */
    /* Only of a sum (blocks.h), 20260301T031000.000Z_sum128_DIGEST_257.cpu.sum. */
    uint64_t summed, digest;
};

/* The mode under which a profile is filed, which is its second value type: "cpu", "gil_blame". */
const char *history_mode_of(const struct profile *profile);

/* Whether `mode` is a better default than `other`: cpu, then wall, then by the alphabet. */
bool history_mode_precedes(const char *mode, const char *other);

void folder_format_name(const struct folder_entry *entry, char name[FOLDER_NAME_BYTES]);
/* Accepts only the exact names that folder_format_name() makes. */
bool folder_parse_name(const char *name, struct folder_entry *out);

/* All zeroes is an empty listing. */
struct folder_listing {
    struct folder_entry *entries; /* by sequence */
    size_t count, capacity;
    struct folder_entry *events; /* by number */
    size_t event_count, event_capacity;
    struct folder_entry *sums; /* in no order */
    size_t sum_count, sum_capacity;
    bool has_other_files; /* that are not ours, and are never touched */
};

void folder_listing_release(struct folder_listing *listing);
int folder_listing_add(struct folder_listing *listing, const struct folder_entry *entry);
int folder_list(int dir_fd, struct folder_listing *listing);

/* As file_read_at(), but follows no symbolic link, and does not wait for a FIFO. */
int folder_read_file(int dir_fd, const char *name, size_t max_bytes, struct buffer *out);

/*
 * Returns -ENOENT if the version file is missing, -EBADMSG if it is damaged, and -EPROTO if it
 * names a later format. Only -EPROTO sets `error`.
 */
int folder_check_version(int dir_fd, const char *path, struct error *error);

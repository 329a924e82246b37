/* Gathers the censuses of processes in one profile, whose title accounts for their memory. */
#pragma once

#include "inspect/heap_survey.h"
#include "profile/profile.h"

/* Of one process. The smaller paths are charged to the paths that they branch from. */
#define HEAP_MAX_SHOWN_PATHS 20000

struct heap_profile {
    struct profile *profile;
    bool is_change;
    uint64_t start_unix_ns, span_ns;
    /* Sums over the processes. */
    size_t processes;
    int64_t objects, bytes; /* in the profile */
    int64_t parts[PART_COUNT], latest_resident_bytes;
    uint64_t counted, torn, swapped;
};

int heap_profile_start(struct heap_profile *heap, bool is_change);
void heap_profile_release(struct heap_profile *heap);

/* Adds a result that has a census. */
int heap_profile_add(struct heap_profile *heap, const struct heap_result *result);
/* Sets the title and the span. */
int heap_profile_finish(struct heap_profile *heap);

/* A census: a running process's live objects, counted by type and by the path that holds them. */
#pragma once

#include <stdatomic.h>

#include "proc/resident.h"
#include "python/detect/runtime.h"
#include "python/heap/paths.h"

/* The objects of one type at the end of one path. Bytes are as sys.getsizeof() gives them. */
struct heap_row {
    uint32_t path;
    uint32_t type; /* a name of the paths' tree */
    int64_t objects, bytes;
};

/* The parts of a process's resident size, and two amounts that lie outside it. */
enum heap_part {
    PART_OBJECTS,
    PART_OVERHEAD, /* in use in Python's allocator, but in no object's size */
    PART_FREE,     /* in Python's allocator */
    PART_NATIVE,   /* the rest of the private memory */
    PART_MAPPED,   /* files and shared memory */
    PART_RESIDENT, /* the sum of those above */
    PART_ABSENT,   /* of the objects' buffers: untouched, or swapped out */
    PART_SWAPPED,
    PART_COUNT,
};

/* All zeroes is an empty census. */
struct heap_census {
    struct heap_row *rows;
    size_t count, capacity;
    int64_t parts[PART_COUNT]; /* in bytes */
    uint64_t objects;
    /* The references that could not be followed. */
    uint64_t torn;    /* they led to no object, as the process had moved on */
    uint64_t swapped; /* they led to a page that is swapped out */
    bool is_cut;      /* the walk reached a bound on its work */
    bool collects;    /* the cycle collector is enabled */
};

void heap_census_release(struct heap_census *census);

/* Finds or adds a row, for a path other than 0. `indexes` starts empty. NULL if memory ran out. */
struct heap_row *heap_census_row(struct heap_census *census, struct idmap *indexes, uint32_t path,
                                 uint32_t type);

/* What another thread may watch and set during a census. */
struct heap_progress {
    _Atomic uint64_t reads; /* stands still while a read hangs */
    _Atomic uint64_t objects;
    _Atomic bool should_stop;
};

/* Why a census cannot be taken of this supported build, then the remedy; NULL if it can. */
const char *heap_census_obstacle(const struct python_build *build);

/*
 * The bytes in use in Python's allocator for small objects, or a negative errno. It reads only the
 * pools' headers, in about a hundredth of the time of a census. May block on the target.
 */
int64_t heap_pooled_bytes(const struct python_runtime *runtime, pid_t pid);

/*
 * Fills an empty census. May block on the target. Returns -ESRCH if that ended meanwhile, -EACCES,
 * -EAGAIN if it has no interpreter, -ECANCELED if told to stop, or -ENOMEM.
 */
int heap_census_take(const struct python_runtime *runtime, pid_t pid, struct heap_paths *paths,
                     struct heap_progress *progress, struct heap_census *out);

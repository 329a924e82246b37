/* Finding the CPython runtime in a process, by the content of what it has mapped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "layout.h"

/* What is known of one build. The cache of binaries owns it, and never changes or drops it. */
struct python_build;

const struct layout *python_build_layout(const struct python_build *build);
/* As in the `python` label: "3.12.1", or "3.14.0t" if free-threaded. */
const char *python_build_version(const struct python_build *build);
/* Why the build cannot be profiled, then the remedy, as two sentences; NULL if it can. */
const char *python_build_obstacle(const struct python_build *build);
bool python_build_is_free_threaded(const struct python_build *build);
bool python_build_is_debug(const struct python_build *build);

enum python_verdict {
    PYTHON_ABSENT,
    PYTHON_LOADING,     /* the program needs a libpython that the loader has not yet mapped */
    PYTHON_UNSUPPORTED, /* see python_build_obstacle() */
    PYTHON_FOUND,
};

/* The interpreter's variables and functions that are found by their symbols. */
enum python_static {
    /* Before 3.7. A stripped build has only the first of these. */
    STATIC_CURRENT_THREAD, /* the thread state that holds the GIL, or NULL */
    STATIC_GIL_SEMAPHORE,  /* 2.7: a pointer to the GIL */
    STATIC_GIL_CONDITION,  /* 3.6, as is the next */
    STATIC_GIL_MUTEX,
    STATIC_GC_COLLECTING,

    STATIC_CODE_COUNTER, /* 3.12, unless stripped: the next code object's version */
    STATIC_FLOAT_TYPE,
    STATIC_TRACEBACK_TYPE,
    STATIC_TRACEBACK_HERE,
    STATIC_TRACEBACK_FROM_FRAME, /* 3.12, some of whose builds inline the one above */
    STATIC_COUNT,
};

struct python_runtime {
    enum python_verdict verdict;
    bool initialised;                 /* has an interpreter; if not, another runtime may get one */
    const struct python_build *build; /* if unsupported or found */
    /* Addresses in the process. */
    uint64_t interpreters;          /* of the pointer to the newest interpreter */
    uint64_t code_type;             /* PyCode_Type */
    uint64_t base;                  /* the load bias of its binary */
    uint64_t code;                  /* somewhere in its machine code */
    uint64_t statics[STATIC_COUNT]; /* 0 where unknown */
};

/* A bounded cache, so that each binary is parsed once. Threads may share it. */
struct python_binaries;

int python_binaries_new(struct python_binaries **out);
void python_binaries_free(struct python_binaries *binaries);
DEFINE_CLEANUP(struct python_binaries, python_binaries_free)

/*
 * May block on the target. It works from the moment of exec, before any of the program has run.
 * Returns -ESRCH if the process has ended, and -EACCES if we may not look at it.
 */
int python_runtime_find(struct python_binaries *binaries, pid_t pid, struct python_runtime *out);

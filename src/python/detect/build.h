/* One build of CPython: its version, and where it keeps everything that we read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "layout.h"
#include "object_layout.h"
#include "python/code/lines.h"
#include "python/detect/runtime.h"
#include "raises.h"

/* The GIL, the collector and the count of code. Before 3.7, see enum python_static. */
struct activity_layout {
    uint16_t runtime_gil;     /* to 3.11: the one GIL lies in _PyRuntime */
    uint16_t interpreter_gil; /* 3.12+: a pointer to the interpreter's own GIL or the shared one */
    /* A free-threaded build's GIL starts with 32 bits that are 0 while it is disabled. */
    uint16_t gil_bytes;     /* a waiter sleeps on a futex within this many bytes of the GIL */
    uint16_t gil_locked;    /* 32 bits: 1 while it is held, -1 before it is made */
    uint16_t gil_holder;    /* the thread state that holds it, or held it last */
    uint16_t gil_condition; /* the condition variable of its waiters */

    uint16_t runtime_gc;          /* 3.7 and 3.8: the collector's state lies in _PyRuntime */
    uint16_t interpreter_gc;      /* 3.9+ */
    uint16_t gc_collecting;       /* 32 bits; set also while a finaliser lets other threads run */
    uint16_t gc_frame;            /* 3.15+: the frame that started the collection */
    uint16_t interpreter_stopper; /* free-threaded: the thread state that stops the world */

    uint16_t interpreter_code_counter; /* of the code objects made (3.13) or freed (3.14+) */
};

/* From 3.8: what leads from a frame to its `with` blocks, and from those to locks. */
struct lock_layout {
    uint16_t code_stack_size;      /* 32 bits */
    uint16_t code_slot_count;      /* 3.11+, 32 bits: the value stack follows this many locals */
    uint16_t code_exception_table; /* 3.11+ */
    uint16_t code_names;

    uint16_t frame_value_stack; /* before 3.11, as are the next two */
    uint16_t frame_block_count; /* 32 bits */
    uint16_t frame_blocks;

    uint16_t builtin_definition; /* a PyMethodDef, which starts with its name */
    uint16_t builtin_self;
    uint16_t method_function;
    uint16_t method_self;
    uint16_t descriptor_definition; /* 3.14+, where `with` keeps __exit__ unbound */
};

/* From 3.8, with a GIL: what a census needs to size objects and to follow their references. */
struct heap_layout {
    uint16_t object_references;
    uint16_t gc_header_bytes;
    uint16_t gc_enabled;       /* 32 bits */
    uint16_t pre_header_flags; /* not an offset: 3.11+, the tp_flags that add two words in front */
    uint16_t thread_dict;

    uint16_t type_static_bytes;
    uint16_t type_item_size;
    uint16_t type_base;
    uint16_t type_bases;
    uint16_t type_members;
    uint16_t type_subclasses;
    uint16_t type_weak_list;
    uint16_t type_slots; /* of a heap type */

    uint16_t member_bytes; /* a PyMemberDef, which starts with its name */
    uint16_t member_kind;  /* 32 bits */
    uint16_t member_offset;

    uint16_t string_utf8_length;
    uint16_t list_allocated;
    uint16_t dict_used;
    uint16_t keys_usable;
    uint16_t values_capacity; /* 3.13+, 8 bits */
    uint16_t set_small_table;
    uint16_t bytearray_allocated;
    uint16_t bytearray_data;
    uint16_t weak_callback;
    uint16_t function_defaults;

    uint16_t frame_namespace;   /* f_locals */
    uint16_t frame_object_back; /* 3.11+, as is the next */
    uint16_t frame_object_data; /* where a frame object keeps a frame that has returned */

    /* A pool of the small-object allocator. Its header's fields have 32 bits. */
    uint16_t pool_bytes;
    uint16_t pool_header_bytes;
    uint16_t pool_used;
    uint16_t pool_size_class;
    uint16_t pool_next_offset;
    uint16_t pool_last_offset;
};

struct python_offsets {
    struct layout walk;
    struct object_layout objects;
    struct activity_layout activity;
    struct raise_layout raises;
    struct inspection_layout inspection;
    struct lock_layout locks;
    struct heap_layout heap;
};

enum python_trait {
    PYTHON_FREE_THREADED = 1 << 0,
    PYTHON_DEBUG = 1 << 1,
    PYTHON_TRACE_REFS = 1 << 2,  /* before 3.13, objects start with two more pointers */
    PYTHON_ARM64_GLIBC = 1 << 3, /* a mutex has 48 bytes, not 40, and the GIL has two */
};

/* Why a build cannot be profiled. */
enum python_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_UNKNOWN_VERSION,
    OBSTACLE_NO_VERSION,
    OBSTACLE_PRERELEASE,
    OBSTACLE_FOREIGN_MACHINE,
    OBSTACLE_NO_SYMBOLS,
    OBSTACLE_ODD_LAYOUT,
    OBSTACLE_TOO_MANY_BUILDS,
};

struct python_build {
    uint32_t version_hex; /* as PY_VERSION_HEX; 0 if unknown */
    uint16_t traits;
    uint16_t obstacle;
    char version[24];
    char explanation[160]; /* of the obstacle */
    struct python_offsets offsets;
};

/* From 3.7: the addresses of _PyRuntime, and of the state of an interpreter's collector. */
static inline uint64_t python_runtime_state(const struct python_runtime *runtime)
{
    return runtime->interpreters - runtime->build->offsets.objects.runtime_interpreters;
}

static inline uint64_t python_collector(const struct python_runtime *runtime, uint64_t interpreter)
{
    const struct activity_layout *layout = &runtime->build->offsets.activity;

    return layout->runtime_gc ? python_runtime_state(runtime) + layout->runtime_gc
                              : interpreter + layout->interpreter_gc;
}

#define PYTHON_VERSION(major, minor) ((uint32_t)(major) << 24 | (uint32_t)(minor) << 16)

/* Enough of _PyRuntime to hold its _Py_DebugOffsets. */
#define PYTHON_DEBUG_TABLE_WORDS 256

/* Marks the build as unsupported. */
void python_build_refuse(struct python_build *build, enum python_obstacle obstacle);

/* Describes a build. `debug_table` is the start of its _PyRuntime, or NULL before 3.13. */
void python_build_describe(uint32_t version_hex, unsigned traits, const uint64_t *debug_table,
                           struct python_build *out);

// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The state of one walk, and the seam between the walkers and their surroundings.
 *
 * The walkers compile for BPF and for the host. On Linux 5.10 a loop reaches 1,024 frames only if
 * its body is a global function, which the verifier checks once and which takes only scalars. So
 * each step takes the index of a struct walk, and all that a loop carries lies in that struct.
 * Global calls may nest 8 deep and share 512 bytes of stack; `make lint` checks both.
 */
#pragma once

#include "counts.h"
#include "gil.h"
#include "labels/rules.h"
#include "target.h"

#define MAX_HASHED_BYTES 4096 /* of one name or line table */
#define KNOWN_FILENAMES 32
#define CHUNK_BYTES 16384 /* the usual size of a data-stack chunk */

/* A global function takes several steps of a loop, since hardened returns make a call costly. */
#define STEP_BATCH 16
#define STEP_AGAIN (-1)

#define WALK_TIME_SHIFT 23 /* from nanoseconds to about 128ths of a second */

#define CODE_CACHE_SLOTS 131072
#define THREAD_HINT_SLOTS 131072
#define SENT_PAIRS 32768

/* A cached answer for the code object at one address. CPUs share these without a lock. */
struct known_code {
    uint64_t seal; /* the key plus the other words: a torn slot fails this, as does another key's */
    uint64_t id;
    union {
        struct {
            uint32_t stamp;   /* code_stamp() */
            uint32_t checked; /* the walk's `generation` at the last check */
        };
        uint64_t check_word;
    };
    union {
        struct {
            uint32_t content; /* a hash of its names and lines */
            uint32_t born;    /* the walk's `clock` when it was first seen, or BORN_LONG_AGO */
        };
        /* In their place where threads copy bytecode: from the code's own to this copy. */
        uint64_t bytecode_shift;
    };
};
ASSERT_SIZE(struct known_code, 32);

struct code_cache {
    struct known_code slots[CODE_CACHE_SLOTS];
};

/* What a buffer holds of the target's memory. */
struct copied_range {
    uint64_t start;
    uint64_t reach; /* frames that start less than this far into it lie within it */
};

/* A frame whose code has yet to be identified. */
struct seen_frame {
    uint64_t place; /* a hash of the addresses of its code and globals, and of its copy's index */
    int64_t offset; /* of the instruction, from the code's own bytecode */
    uint64_t code;
    uint64_t address;
};

/* A bucket of the set of ids that user space has been sent. */
struct sent_pair {
    uint64_t ids[2];
};

/* A code object that is being copied into a record. */
struct walk_code {
    uint64_t first_global[2]; /* the first key and value of its globals */
    uint64_t name_hash;       /* CPython's own, of its name */
    uint64_t class;           /* whose dict is probed for the name, at `slot` */
    uint64_t slot;
    uint64_t perturb;
    uint64_t class_name; /* these two are the qualified names that a method has, or 0 */
    uint64_t function_name;
    uint32_t data_bytes; /* that its parts take in the record */
    bool incomplete;     /* user space must read a part itself */
};

/* The hash of a file name's string, valid during the walk with this serial number. */
struct known_filename {
    uint64_t address;
    uint64_t serial;
    uint64_t hash;
};

/* What every walk touches comes first, and takes few cache lines and pages. */
struct walk {
    /* Set by the caller. The walk updates the target's counters in this copy. */
    struct layout layout;
    struct activity_offsets offsets;
    struct target target;
    uint64_t thread_pointer;
    uint32_t tid;
    uint32_t epoch;
    uint32_t time; /* see WALK_TIME_SHIFT; it may lag by a drain */
    uint32_t max_depth;
    uint16_t layout_number; /* 1 more than the index that `layout` was copied from */
    bool watches_gil;
    bool notes_anchors;
    uint16_t ticks_passed; /* modulo the ticks per sample */

    /* Results. */
    struct sample_key key;
    uint64_t thread_id;
    uint64_t leaf_state; /* the thread state with the leaf frame, or 0 */
    uint64_t leaf_interpreter;
    struct leaf {
        uint64_t frame;
        uint64_t code;
        uint64_t tlbc_index;
    } leaf;
    uint64_t gil;
    uint64_t gc_frame;
    bool collecting;
    bool passed_gc_frame;
    bool new_thread;     /* its state had to be searched for */
    bool no_interpreter; /* not yet, no longer, or not at the address we have */

    /* The search for the thread's state. */
    bool thread_listed; /* the thread has a state in this interpreter, with frames or without */
    uint32_t interpreters_passed;
    uint64_t interpreter;
    uint64_t next_thread;
    uint64_t state;      /* the address of the state that `thread` is a copy of */
    uint64_t last_found; /* a hash of the thread and interpreter that it was found for, or 0 */

    /* The walk over its frames. */
    bool check_entry;     /* the first frame called from C must lead to `entry_caller` */
    uint32_t entry_depth; /* the frames up to that one */
    uint64_t entry_caller;
    uint64_t cframe; /* the _PyCFrame of the current frame, while anchors are noted */
    uint64_t outer_cframe;
    uint64_t frame;
    uint64_t frame_count;      /* in `frames` */
    struct copied_range chunk; /* of the data stack */
    struct copied_range shims; /* of the C stack */
    uint64_t anchor_count;

    /* The identification of their code. */
    uint64_t identified; /* frames */
    uint64_t hash;
    uint64_t ids_seen;     /* the OR of theirs */
    uint64_t process_seed; /* keeps processes and epochs apart in the shared tables */
    uint64_t code_seed;    /* and interpreters too */
    uint64_t serial;       /* counts the walks */
    uint32_t generation;   /* code that was checked in this generation is still the same */
    uint32_t clock;        /* measures the age of code */
    uint32_t turn;         /* the frame that the rotation has come to, if it is below TURNS */
    bool suspect;          /* the next frame's code must be read */
    bool may_trust;        /* no old code needs a check, as the stack may be a known one */
    bool took_on_trust;    /* so some frame's code may have been replaced unseen */
    bool met_fresh_code;   /* new, and not lasting: the program may be making and dropping code */
    bool wary;             /* no code counts as old, and no counter is believed */
    bool is_cached;        /* `known` is an answer for the current frame's place */
    struct known_code known;

    uint32_t frames_left; /* in a search for frames with roles */
    uint32_t roles;       /* a bit for each role that the search has found */
    uint32_t last_step;   /* the first step of the rule that gave the last endpoint */

    struct object_layout objects; /* these two are set by the caller, with `layout` */
    struct inspection_layout inspection;

    uint8_t header[FIELD_REACH];
    uint8_t thread[512 + 16];
    uint8_t frame_copy[FIELD_REACH];
    uint8_t shims_copy[PAGE_BYTES + FIELD_REACH];
    uint8_t chunk_copy[CHUNK_BYTES + FIELD_REACH];
    struct seen_frame frames[MAX_FRAMES];
    struct stack_record stack;
    uint64_t anchors[MAX_ANCHORS];

    /* Only for code that is checked in full. */
    struct walk_code code;
    struct record_part part; /* the str or bytes object in `text` */
    uint64_t text_start;     /* of its data in `text` */
    uint64_t text_bytes;
    uint64_t text_hash;
    struct known_filename filenames[KNOWN_FILENAMES];
    uint8_t text[MAX_HASHED_BYTES + 2 * FIELD_REACH];
    struct code_record code_record;
    uint8_t record_slack[CODE_MAX_TABLE_BYTES]; /* never written, but the verifier cannot tell */
} __attribute__((aligned(CACHE_LINE_BYTES)));

/* The seam. Whoever includes the walkers defines these. */
WALK_INLINE struct walk *walk_at(uint32_t walk_index);
WALK_INLINE struct code_cache *shared_code_cache(void);
WALK_INLINE uint64_t *thread_hint_at(uint32_t index);
WALK_INLINE struct sent_pair *sent_pair_at(uint32_t index);
WALK_INLINE const volatile struct label_rules *label_rules(void);
/* Copies the whole range from the target and returns true, or zeroes `out`. */
WALK_INLINE bool read_target(void *out, uint64_t bytes, uint64_t address);
/* An urgent record wakes user space at once. Returns false if the ring is full. */
WALK_INLINE bool send_record(void *record, uint64_t bytes, bool urgent);

/* BPF has no such instruction, but a load that nothing waits for does as well. */
WALK_INLINE void prefetch(const void *address)
{
    (void)*(const volatile uint8_t *)address;
}

/* The pointer at `address`, or 0 if it cannot be read. */
WALK_INLINE uint64_t read_pointer(uint64_t address)
{
    uint64_t pointer;

    read_target(&pointer, sizeof(pointer), address);
    return pointer;
}

/* The address of the locator's field in this process, or 0 if the build lacks it. */
WALK_INLINE uint64_t field_address(const struct walk *walk, const struct locator *locator,
                                   uint64_t interpreter)
{
    return locator_field(locator, walk->target.verdict.interpreters, interpreter);
}

WALK_INLINE bool was_sent(uint64_t id)
{
    const struct sent_pair *pair = sent_pair_at(id % SENT_PAIRS);

    return pair && (pair->ids[0] == id || pair->ids[1] == id);
}

WALK_INLINE void mark_sent(uint64_t id)
{
    struct sent_pair *pair = sent_pair_at(id % SENT_PAIRS);

    if (pair) {
        pair->ids[1] = pair->ids[0];
        pair->ids[0] = id;
    }
}

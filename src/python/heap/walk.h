/*
 * The state of one census, shared by the files of this folder.
 *
 * Each path has a queue of the objects that it leads to. Paths take their turns in order of
 * precedence, and an object is charged to the first that visits it. An object with one reference
 * has no rival paths, so it is visited at once, while its page is likely to be cached.
 */
#pragma once

#include "python/heap/address_set.h"
#include "python/heap/census.h"
#include "python/heap/types.h"
#include "python/object/collector.h"

#define ROOT_THREADS "[threads]"
#define ROOT_HELD_FROM_C "[held from C]"
#define ROOT_GARBAGE "[garbage cycles]"

#define WALK_RECENT 4096
#define WALK_BATCH_WORDS 96
/* The largest request that Python's allocator serves from its pools. */
#define MAX_POOLED_BYTES 512

struct heap_size {
    uint64_t bytes;
    uint64_t pooled_bytes; /* the part in blocks that are small enough for a pool */
    uint64_t absent_bytes; /* the part in large buffers that is not in RAM */
};

/* A copy of the start of an object. Offsets of 8 bits stay within it. */
struct heap_object {
    uint64_t address;
    struct heap_type *type;
    uint32_t path;
    uint32_t copied_bytes;
    struct heap_size size; /* so far */
    uint8_t copy[FIELD_REACH];
};

struct heap_queue {
    uint64_t *addresses;
    size_t count, capacity;
};

/* A queue that waits for its turn. The lowest `order` goes first. */
struct heap_turn {
    uint64_t order;
    uint32_t hash;
    uint32_t path;
};

/* An entry of a direct-mapped cache in front of a larger table. */
struct heap_recent {
    uint64_t key;
    union {
        uint64_t number;
        struct heap_type *type;
    };
};

struct walk {
    struct python_memory memory; /* reads through `pages` */
    struct resident pages;
    const struct python_runtime *runtime;
    const struct heap_layout *layout;
    const struct lock_layout *locks;
    struct heap_paths *paths;
    struct heap_census *census;
    struct heap_progress *progress;

    struct address_set visited;    /* also has the small blocks that objects own */
    struct address_set successors; /* what follows a visited object in the collector's lists */
    struct idmap types;            /* from an address to its struct heap_type */
    struct idmap names;            /* from a str's address to its name, if it is an identifier */
    struct idmap locals;           /* from a code object's address to its struct code_steps */
    struct idmap rows;             /* from a path and a type to an index in the census */
    struct heap_recent recent_types[WALK_RECENT], recent_steps[WALK_RECENT];
    struct heap_recent recent_rows[WALK_RECENT], recent_queued[WALK_RECENT];

    struct heap_queue *queues; /* by path */
    size_t queue_count, queue_capacity;
    struct heap_turn *turns; /* a binary heap */
    size_t turn_count, turn_capacity;
    unsigned nesting; /* of the visits under way */
    int64_t credit;   /* for loading pages out of turn */

    /* The containers to revisit, as they were when visited. */
    struct heap_container {
        uint64_t address, stamp;
        uint32_t path;
    } * containers;
    size_t container_count, container_capacity;

    /* If set, a visit charges nothing, and only counts the references to these objects. */
    struct idmap *suspects;

    uint32_t module_rank; /* of the next module to be met */
    struct heap_size charged;
    uint64_t max_bytes; /* no one object is believed to be larger */
    int64_t work_left;  /* in references */
    int64_t queue_room;
    int error;
};

/* How far a pointer is to be trusted. */
enum reference {
    REFERENCE_SURE,
    REFERENCE_GUESSED, /* a word of a C struct that may be anything */
};

/* walk.c */

/* Charges `work` against the census's bound, and returns whether to go on. */
static inline bool walk_spend(struct walk *walk, int64_t work)
{
    return (walk->work_left -= work) > 0;
}

/* Ends the walk with this error. */
void walk_fail(struct walk *walk, int error);

/* Reads the start of the object at `address`. Returns 0, or fails as resident_read() does. */
int walk_load(struct walk *walk, uint64_t address, struct heap_object *out);
/* Reads what an object points to. A failure counts as a reference that was not followed. */
bool walk_read(struct walk *walk, uint64_t address, void *out, size_t size);

/* Follows a reference, which may be 0, that lies one step from the path `from`. */
void walk_follow(struct walk *walk, uint32_t from, uint32_t step, uint64_t address,
                 enum reference trust);
/* Follows `count` pointers, `stride` words apart. Returns false if they are no such array. */
bool walk_follow_array(struct walk *walk, uint32_t from, uint32_t step, uint64_t array,
                       uint64_t count, unsigned stride, enum reference trust);
/* Charges a loaded, unvisited object to its path now, and follows its references. */
void walk_visit(struct walk *walk, struct heap_object *object);
/* Visits what the queues hold, and all that it leads to. */
void walk_drain(struct walk *walk);

/*
 * Takes an object that is a mere part of another, such as a __dict__, for the caller to go through
 * and then charge. Returns false if it is of another kind, or visited.
 */
bool walk_claim(struct walk *walk, uint32_t path, uint64_t address, enum heap_kind kind,
                struct heap_object *out);
/* Adds a block of memory that the object owns to its size. */
void walk_add_block(struct walk *walk, struct heap_object *object, uint64_t address,
                    uint64_t bytes);
void walk_charge(struct walk *walk, const struct heap_object *object);

/* The word at any offset of an object. */
static inline uint64_t walk_field(struct walk *walk, const struct heap_object *object,
                                  uint64_t offset)
{
    uint64_t word = 0;

    if (offset <= object->copied_bytes - 8)
        memcpy(&word, object->copy + offset, 8);
    else
        resident_read(&walk->pages, object->address + offset, &word, 8);
    return word;
}

/* The object that a link of the collector's lists leads to. A collection sets its lowest bits. */
static inline uint64_t gc_successor(const struct walk *walk, uint64_t link)
{
    return (link & ~GC_FLAG_BITS) + walk->layout->gc_header_bytes;
}

/* The type at an address, or NULL if there is none. */
static inline struct heap_type *walk_type(struct walk *walk, uint64_t address)
{
    struct heap_recent *recent = &walk->recent_types[address / ADDRESS_GRAIN % WALK_RECENT];

    if (recent->key != address)
        *recent = (struct heap_recent){address, .type = heap_type_find(walk, address)};
    return recent->type;
}

/* queues.c */
/* Returns false, and ends the walk, if memory ran out. */
bool walk_append(struct walk *walk, struct heap_queue *queue, uint64_t address);
/* Leaves an object for the turn of a path, which may be 0 for none. */
void walk_queue(struct walk *walk, uint32_t path, uint64_t address, enum reference trust);
/* Returns the path whose turn it is. The caller gets its queue, sorted by page, to free. */
uint32_t walk_take_queue(struct walk *walk, struct heap_queue *out);

/* visit.c: sizes an object, and follows its references. */
void heap_visit(struct walk *walk, struct heap_object *object);
/* Follows what containers have gained since their visits. */
void heap_revisit_containers(struct walk *walk);

/* containers.c. Each visit adds the blocks that the object owns, and follows its items. */
void heap_visit_list(struct walk *walk, struct heap_object *list);
void heap_visit_dict(struct walk *walk, struct heap_object *dict);
void heap_visit_ordered_dict(struct walk *walk, struct heap_object *dict);
void heap_visit_set(struct walk *walk, struct heap_object *set);
void heap_visit_deque(struct walk *walk, struct heap_object *deque);
void heap_visit_bytearray(struct walk *walk, struct heap_object *array);
void heap_visit_array(struct walk *walk, struct heap_object *array);
void heap_visit_ndarray(struct walk *walk, struct heap_object *array);

/* Where the entries of a dict, or the attributes of an instance without one, lie. */
struct heap_entries {
    uint64_t address, count;
    unsigned words;  /* an entry ends with its key and its value */
    uint64_t values; /* if the keys are shared, the array of values; else 0 */
};

/* If `owner` is not NULL, its size gains the keys and values. */
struct heap_entries heap_locate_entries(struct walk *walk, uint64_t keys, uint64_t values,
                                        struct heap_object *owner);

/* namespaces.c: the dicts whose keys are names. */
void heap_visit_attributes(struct walk *walk, struct heap_object *instance);
void heap_visit_module(struct walk *walk, struct heap_object *module);
void heap_visit_class(struct walk *walk, struct heap_object *class);
/* The text of a str as a name, or 0 unless it is an identifier. */
uint32_t heap_identifier(struct walk *walk, uint64_t string);

/* frames.c */
void heap_visit_function(struct walk *walk, struct heap_object *function);
void heap_visit_generator(struct walk *walk, struct heap_object *generator);
void heap_visit_frame_object(struct walk *walk, struct heap_object *object);
void heap_add_thread(struct walk *walk, uint64_t state);

/* tasks.c */
/* The root of a task, which is named after its coroutine. */
uint32_t heap_task_root(struct walk *walk, const struct heap_object *task);
/* Queues the object under such a root, if it is a task. Returns whether it is. */
bool heap_add_task(struct walk *walk, uint64_t address);
void heap_add_listed_tasks(struct walk *walk, uint64_t interpreter, const uint64_t *states,
                           size_t state_count);

/* The objects that no root has led to. All zeroes is an empty set. */
struct heap_unreached {
    struct heap_queue tracked;   /* by the collector, in the order of its lists */
    struct idmap references;     /* to each of those, from the others */
    struct heap_queue untracked; /* the small ones only */
};

/* unreached.c */
void heap_unreached_release(struct heap_unreached *unreached);
void heap_add_collector(struct walk *walk, uint64_t interpreter);
void heap_find_tracked(struct walk *walk, struct heap_unreached *unreached);
/* Visits those that are still unvisited, as held from C or as garbage. */
void heap_visit_unreached(struct walk *walk, struct heap_unreached *unreached);

/* pools.c: measures Python's allocator, and lists the untracked objects that are left in it. */
void heap_scan_pools(struct walk *walk, struct heap_queue *untracked, uint64_t *used_bytes,
                     uint64_t *free_bytes);

static inline uint32_t walk_root(struct walk *walk, const char *name, enum heap_tier tier,
                                 unsigned flags)
{
    return heap_path_root(walk->paths, heap_name(walk->paths, "%s", name), tier, flags, 0);
}

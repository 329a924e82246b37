/*
 * Copies of a target's containers, which tell what has come and gone since the last look without
 * reading the members that have stayed.
 */
#pragma once

#include "python/tasks/kinds.h"

/* For a list, both functions may be NULL. */
struct mirror_changes {
    /* `is_new` is false for a member that only changed its place. */
    void (*add)(void *context, uint64_t member, bool is_new);
    void (*remove)(void *context, uint64_t member); /* comes after any add() of the same look */
    void *context;
};

/* All zeroes mirrors an empty set. */
struct set_mirror {
    struct set_slot *slots;
    size_t count;
};

void set_mirror_release(struct set_mirror *mirror);

/* Returns -E2BIG for a table of more than `max_slots`, of which it then mirrors the start. */
int set_mirror_update(struct set_mirror *mirror, struct python_reader *reader, uint64_t set,
                      size_t max_slots, struct mirror_changes changes);

/* A circular list in which a node starts with `next` and `prev`, and new nodes go to the tail. */
struct list_shape {
    /* Tells a node from a later one at its address. Returns 0 if it is no node of such a list. */
    uint64_t (*tag)(void *context, uint64_t node);
    size_t settled_run; /* so many known nodes in a row show that all before them are known */
    size_t max_steps;   /* of one look */
    size_t max_kept;    /* nodes of the tail end */
};

struct list_node {
    uint64_t address;
    uint64_t tag;
};

/* All zeroes and a head mirror an empty list. */
struct list_mirror {
    uint64_t head;
    struct list_node *nodes; /* in the list's order; those that left its middle stay for a while */
    size_t count;
    size_t capacity;
    struct idmap positions; /* by address */
};

/* Also removes all its nodes, if `changes` is not NULL. */
void list_mirror_release(struct list_mirror *mirror, const struct mirror_changes *changes);

/* Reads from the tail. Returns -E2BIG beyond `max_steps`, and -EAGAIN if links keep changing. */
int list_mirror_update(struct list_mirror *mirror, struct python_reader *reader,
                       const struct list_shape *shape, struct mirror_changes changes);

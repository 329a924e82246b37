/* Stacks merged by function, whatever their lines: the shape of a flame graph. */
#pragma once

#include "analysis/weights.h"
#include "profile/intern.h"
#include "profile/profile.h"

/* Marks a subject as a string id, such as a label's value. Any other subject is a function. */
#define CALL_TREE_GROUP (UINT32_C(1) << 31)

/* Node 0 is the root, so as a child or a sibling 0 stands for none. */
struct call_node {
    uint32_t parent;
    uint32_t subject;
    uint32_t first_child, next_sibling; /* in the order of their names */
    uint32_t depth;
    uint32_t labels; /* of a group, a label set that has its value */
    int64_t own, total;
    int64_t start; /* the total of the nodes to its left */
};

/* All zeroes is a tree that was not built. A parent's id is below those of its children. */
struct call_tree {
    const struct profile *profile; /* which the subjects are ids of */
    struct intern nodes;
};

/* Replaces the tree. With a `group_key`, the root's children are the values of that label. */
int call_tree_build(const struct profile *profile, const struct weights *weights,
                    const char *group_key, struct call_tree *tree);
void call_tree_release(struct call_tree *tree);

static inline struct call_node *call_tree_node(const struct call_tree *tree, uint32_t id)
{
    return intern_get(&tree->nodes, id);
}

/* The child of `parent` with this subject, or 0. */
uint32_t call_tree_child(const struct call_tree *tree, uint32_t parent, uint32_t subject);

/* Builds a call tree, and lays out its nodes. */
#include "analysis/call_tree.h"

#include <errno.h>
#include <string.h>

#include "base/idmap.h"
#include "profile/reader.h"

#define KEY_BYTES offsetof(struct call_node, first_child)

struct builder {
    struct call_tree *tree;
    struct idmap node_of; /* from a root and a stack to its node */
    uint32_t *ids;        /* stacks that wait for their callers */
    size_t id_capacity;
};

static void builder_release(struct builder *builder)
{
    idmap_release(&builder->node_of);
    free(builder->ids);
}

void call_tree_release(struct call_tree *tree)
{
    intern_release(&tree->nodes);
}

uint32_t call_tree_child(const struct call_tree *tree, uint32_t parent, uint32_t subject)
{
    int id = intern_find(&tree->nodes, (uint32_t[]){parent, subject}, KEY_BYTES);

    return id < 0 ? 0 : (uint32_t)id;
}

static int add_node(struct call_tree *tree, uint32_t parent, uint32_t subject)
{
    return intern_add(&tree->nodes, (uint32_t[]){parent, subject}, KEY_BYTES);
}

static int start_tree(struct call_tree *tree, const struct profile *profile)
{
    call_tree_release(tree);
    tree->profile = profile;
    tree->nodes = (struct intern){.key_bytes = KEY_BYTES,
                                  .extra_bytes = sizeof(struct call_node) - KEY_BYTES};
    return add_node(tree, UINT32_MAX, 0);
}

static int add_stack(struct builder *builder, int root, uint32_t stack)
{
    uint64_t prefix = (uint64_t)root << 32;
    size_t waiting = 0;
    int node = root;

    while (stack != 0 && node == root) {
        const struct idmap_entry *known = idmap_find(&builder->node_of, prefix | stack);

        if (array_reserve(builder->ids, builder->id_capacity, waiting + 1) < 0)
            return -ENOMEM;
        if (known)
            node = (int)known->number;
        else
            builder->ids[waiting++] = stack;
        stack = profile_get_stack(builder->tree->profile, stack)->caller;
    }
    while (waiting-- > 0) {
        struct idmap_entry *entry = idmap_insert(&builder->node_of, prefix | builder->ids[waiting]);

        node = add_node(builder->tree, (uint32_t)node,
                        profile_stack_function(builder->tree->profile, builder->ids[waiting]));
        if (node < 0 || !entry)
            return -ENOMEM;
        entry->number = (uint64_t)node;
    }
    return node;
}

static int add_weight(struct builder *builder, const struct weight *weight, const char *group_key)
{
    int node = 0;

    if (group_key) {
        node = add_node(builder->tree, 0,
                        CALL_TREE_GROUP |
                            profile_label_id(builder->tree->profile, weight->labels, group_key));
        if (node < 0)
            return node;
        call_tree_node(builder->tree, (uint32_t)node)->labels = weight->labels;
    }
    node = add_stack(builder, node, weight->stack);
    if (node < 0)
        return node;

    struct call_node *leaf = call_tree_node(builder->tree, (uint32_t)node);

    leaf->own = profile_sum(leaf->own, weight->value);
    return 0;
}

static const char *name_of(const struct call_tree *tree, const struct call_node *node)
{
    if (node->subject & CALL_TREE_GROUP)
        return profile_get_string(tree->profile, node->subject & ~CALL_TREE_GROUP);
    return profile_get_string(tree->profile,
                              profile_get_function(tree->profile, node->subject)->name);
}

/* Parents first. Siblings go by name, so that they do not move as their values change. */
static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct call_tree *tree = context;
    const struct call_node *a = call_tree_node(tree, *(const uint32_t *)left);
    const struct call_node *b = call_tree_node(tree, *(const uint32_t *)right);
    int order;

    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    order = strcmp(name_of(tree, a), name_of(tree, b));
    return order ? order : (a->subject > b->subject) - (a->subject < b->subject);
}

static int arrange(struct call_tree *tree)
{
    uint32_t count = tree->nodes.count;
    auto_free uint32_t *order = calloc(count, sizeof(*order));
    struct call_node *previous = NULL;

    if (!order)
        return -ENOMEM;
    for (uint32_t id = count; id-- > 0;) {
        struct call_node *node = call_tree_node(tree, id);

        order[id] = id;
        node->total = profile_sum(node->total, node->own);
        if (id != 0) {
            struct call_node *parent = call_tree_node(tree, node->parent);

            parent->total = profile_sum(parent->total, node->total);
        }
    }
    qsort_r(order + 1, count - 1, sizeof(*order), compare_nodes, tree);
    for (uint32_t i = 1; i < count; i++) {
        struct call_node *node = call_tree_node(tree, order[i]);
        struct call_node *parent = call_tree_node(tree, node->parent);
        bool follows = previous && previous->parent == node->parent;

        *(follows ? &previous->next_sibling : &parent->first_child) = order[i];
        node->start = follows ? profile_sum(previous->start, previous->total) : parent->start;
        node->depth = parent->depth + 1;
        previous = node;
    }
    return 0;
}

int call_tree_build(const struct profile *profile, const struct weights *weights,
                    const char *group_key, struct call_tree *tree)
{
    auto_with(builder_release) struct builder builder = {.tree = tree};
    int result = start_tree(tree, profile);

    for (size_t i = 0; result == 0 && i < weights->count; i++)
        result = add_weight(&builder, &weights->items[i], group_key);
    if (result == 0)
        result = arrange(tree);
    if (result < 0)
        call_tree_release(tree);
    return result;
}

/*
 * The objects that the collector tracks and that no root leads to. Its lists are not walked from
 * end to end, which would take a second pass and fail at each collection: any run of unvisited
 * objects follows a visited one or a list's head, and the walk has noted what follows those.
 *
 * They are then split as the collector would: one with more references than the others account for
 * is held from C, with all that it leads to. The rest is garbage.
 */
#include <errno.h>

#include "python/heap/walk.h"

static uint64_t successor(struct walk *walk, uint64_t node)
{
    return gc_successor(walk, python_word(&walk->memory, node, 0));
}

void heap_add_collector(struct walk *walk, uint64_t interpreter)
{
    uint64_t gc = python_collector(walk->runtime, interpreter), heads[GC_LISTS];

    if (!python_gc_heads(&walk->memory, gc, heads))
        return;
    for (size_t i = 0; i < GC_LISTS; i++)
        address_set_add(&walk->successors, successor(walk, heads[i]));
    walk->census->collects |= python_int(&walk->memory, gc, walk->layout->gc_enabled) != 0;
}

void heap_unreached_release(struct heap_unreached *unreached)
{
    free(unreached->tracked.addresses);
    idmap_release(&unreached->references);
    free(unreached->untracked.addresses);
}

static void add_run(struct walk *walk, uint64_t address, struct heap_unreached *unreached)
{
    struct heap_object object;

    while (walk_spend(walk, 1) && !address_set_has(&walk->visited, address) &&
           !idmap_find(&unreached->references, address) && walk_load(walk, address, &object) == 0 &&
           object.type->is_collected) {
        if (!idmap_insert(&unreached->references, address))
            return walk_fail(walk, -ENOMEM);
        walk_append(walk, &unreached->tracked, address);
        address = successor(walk, address - walk->layout->gc_header_bytes);
    }
}

void heap_find_tracked(struct walk *walk, struct heap_unreached *unreached)
{
    idmap_for_each(span, &walk->successors.spans) {
        const uint64_t *bits = span->pointer;

        for (uint64_t i = 0; bits && i < ADDRESS_SPAN_WORDS; i++) {
            uint64_t start = (span->id - 1) * ADDRESS_SPAN_BYTES + i * 64 * ADDRESS_GRAIN;
            const uint64_t *visited = address_set_word(&walk->visited, start, false);

            for (uint64_t left = bits[i] & ~(visited ? *visited : 0); left; left &= left - 1)
                add_run(walk, start + (uint64_t)__builtin_ctzll(left) * ADDRESS_GRAIN, unreached);
        }
    }
}

static void count_references(struct walk *walk, struct heap_unreached *unreached, uint32_t path)
{
    walk->suspects = &unreached->references;
    for (size_t i = 0; i < unreached->tracked.count && walk_spend(walk, 1); i++) {
        struct heap_object object;

        if (address_set_has(&walk->visited, unreached->tracked.addresses[i]) ||
            walk_load(walk, unreached->tracked.addresses[i], &object) < 0)
            continue;
        object.path = path;
        heap_visit(walk, &object);
        walk_follow(walk, path, 0, field64(object.copy, walk->memory.walk->object_type),
                    REFERENCE_SURE);
    }
    walk->suspects = NULL;
}

void heap_visit_unreached(struct walk *walk, struct heap_unreached *unreached)
{
    uint32_t from_c = walk_root(walk, ROOT_HELD_FROM_C, TIER_C, 0);
    uint32_t loose = walk_root(walk, ROOT_HELD_FROM_C, TIER_C, PATH_IS_FLAT);
    uint32_t garbage = walk_root(walk, ROOT_GARBAGE, TIER_GARBAGE, PATH_IS_FLAT);

    if (!from_c || !loose || !garbage)
        return walk_fail(walk, -ENOMEM);
    count_references(walk, unreached, from_c);
    for (size_t i = 0; i < unreached->tracked.count && walk_spend(walk, 1); i++) {
        uint64_t address = unreached->tracked.addresses[i];
        uint32_t count =
            (uint32_t)python_int(&walk->memory, address, walk->layout->object_references);
        bool is_held = count > idmap_find(&unreached->references, address)->number;

        walk_queue(walk, is_held ? from_c : garbage, address, REFERENCE_GUESSED);
    }
    walk_drain(walk);
    for (size_t i = 0; i < unreached->untracked.count; i++) {
        if (!address_set_has(&walk->visited, unreached->untracked.addresses[i]))
            walk_queue(walk, loose, unreached->untracked.addresses[i], REFERENCE_GUESSED);
    }
    walk_drain(walk);
}

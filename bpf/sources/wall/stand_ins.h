// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Keeps the walks of short waits near the sampling rate. As a thread leaves the CPU, it is not
 * known whether its wait will span an instant. So where waits come too fast a random share is
 * walked, and each of those stands in for the others of its kind and length.
 */
#pragma once

#include "sources/wall/clock_map.h"

#define PERIODS_PER_ROUND 64
#define THREAD_WALKS_PER_ROUND (2 * PERIODS_PER_ROUND)
#define CPU_WALKS_PER_ROUND (32 * PERIODS_PER_ROUND)
/* Waits of 50 ms must have their own stack, and a sleep's timer starts before the switch. */
#define LONG_WAIT_NS 40000000
#define LENGTH_CLASSES 8 /* the last is that of long waits */
#define SHORTEST_CLASS_NS (LONG_WAIT_NS >> 2 * (LENGTH_CLASSES - 2))
_Static_assert(ACTIVITY_COUNT <= 256 / LENGTH_CLASSES, "a tag has 8 bits");

/* Counts a wait, and returns whether to walk it. The odds do not depend on what it waits for. */
static __always_inline bool throttle_admits(struct throttle *throttle, uint64_t now_ns,
                                            uint32_t allowed)
{
    uint64_t round_ns = PERIODS_PER_ROUND * settings.period_ns;

    if (now_ns >= throttle->round_end_ns) {
        throttle->last_round_waits =
            now_ns < throttle->round_end_ns + round_ns ? throttle->waits : 0;
        throttle->waits = 0;
        throttle->round_end_ns = now_ns + round_ns;
    }

    uint32_t waits = ++throttle->waits;

    if (waits < throttle->last_round_waits)
        waits = throttle->last_round_waits;
    /* The clock's low bits are as good as a random number, and cost no call. */
    return waits <= allowed || (hash_of(now_ns) & 0xffffffff) * waits >> 32 < allowed;
}

/* A tag is a wait's kind and class of length, each four times the last. `*limit_ns` is its top. */
static __always_inline uint8_t stand_in_tag(uint8_t wait_kind, uint64_t length_ns,
                                            uint64_t *limit_ns)
{
    uint8_t class = 0;

    for (*limit_ns = SHORTEST_CLASS_NS; class < LENGTH_CLASSES - 1 && length_ns > *limit_ns;
         class ++)
        *limit_ns *= 4;
    return wait_kind * LENGTH_CLASSES + class;
}

static __always_inline bool tag_is_long(uint8_t tag)
{
    return tag % LENGTH_CLASSES == LENGTH_CLASSES - 1;
}

/* The slot with this tag, else for a short wait a short one of its kind, else STAND_INS. */
static __always_inline uint64_t stand_in_find(const struct thread_clock *clock, uint8_t tag)
{
    uint64_t found = STAND_INS;

    for (uint64_t i = 0; i < STAND_INS; i++) {
        if (clock->stand_in_tags[i] == tag)
            return i;
        if (clock->stand_in_tags[i] / LENGTH_CLASSES == tag / LENGTH_CLASSES && !tag_is_long(tag) &&
            !tag_is_long(clock->stand_in_tags[i]))
            found = i;
    }
    return found;
}

/* Offers the walked wait as a stand-in. Its odds grow with its length, as a sample's do. */
static __always_inline void stand_in_keep(struct thread_clock *clock, uint64_t length_ns)
{
    uint64_t limit_ns;
    uint8_t tag = stand_in_tag(clock->wait_kind, length_ns, &limit_ns);
    uint64_t slot = stand_in_find(clock, tag);

    if (slot == STAND_INS || clock->stand_in_tags[slot % STAND_INS] != tag)
        slot = clock->next_stand_in++;
    else if (bpf_get_prandom_u32() % limit_ns > length_ns)
        return;
    opaque(slot);
    slot %= STAND_INS;
    clock->stand_ins[slot] = clock->wait;
    clock->stand_in_tags[slot] = tag;
}

/* Gives the wait, which was not walked, the key of one like it. */
static __always_inline void stand_in_take(struct thread_clock *clock, uint64_t length_ns)
{
    uint64_t limit_ns;
    uint64_t slot = stand_in_find(clock, stand_in_tag(clock->wait_kind, length_ns, &limit_ns));

    opaque(slot);
    if (slot < STAND_INS)
        clock->wait = clock->stand_ins[slot];
    else
        clock->wait = (struct sample_key){LOSS_WAIT_NOT_WALKED, .activity = clock->wait_kind};
    clock->wait.flags |= SAMPLE_NOT_WALKED;
    /* The stand-in may be of another request, whose span and variables would be wrong here. */
    if (source_is_on(SOURCE_VARIABLES))
        clock->wait.context = 0;
}

/* Called as a wait ends. Global, so that the verifier goes through the searches only once. */
WALK_GLOBAL int trade_stand_in(uint32_t tid, uint64_t length_ns)
{
    struct thread_clock *clock = clock_of(tid);

    if (clock && clock->wait.flags & SAMPLE_NOT_WALKED)
        stand_in_take(clock, length_ns);
    else if (clock)
        stand_in_keep(clock, length_ns);
    return 0;
}

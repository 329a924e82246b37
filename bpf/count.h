// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Adding samples to the tables of counts (counts.h). A lane's table has one user at a time. */
#pragma once

#include "maps.h"

/* How full a table or the ring may be, and still take: */
#define NATIVE_EIGHTHS 6  /* native frames, and late counts that spill */
#define PROCESS_EIGHTHS 7 /* the stacks of a process whose amounts crowd others out */

static __always_inline struct count_table *current_table(uint32_t walk_index)
{
    return entry_of(&count_tables, 2 * walk_index + *(volatile uint32_t *)&control.generation % 2);
}

static __always_inline bool table_is_past(const struct count_table *table, uint64_t eighths)
{
    return !table || table->totals.used >= COUNT_TABLE_ENTRIES / 8 * eighths;
}

static __always_inline bool ring_is_past(uint64_t eighths)
{
    return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 8 * eighths;
}

static __always_inline void add_weights(struct count_weights *sum,
                                        const struct count_weights *weights)
{
    sum->amount += weights->amount;
    sum->wall += weights->wall;
    sum->blame += weights->blame;
}

static __always_inline void vote(struct count_totals *totals, uint64_t process)
{
    if (totals->lead == 0)
        totals->leader = process;
    totals->lead += totals->leader == process ? 1 : -1;
}

/* Sends a count through the ring. A late one may take more of it, as it cannot do without a TID. */
static __always_inline bool spill(const struct count *sample)
{
    if (ring_is_past(sample->key.flags & SAMPLE_LATE ? NATIVE_EIGHTHS : NATIVE_EIGHTHS / 2))
        return false;

    /* Written in place, since a copy would take too much of the stack. */
    struct count_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);

    if (!record)
        return false;
    record->header = (struct record_header){.type = RECORD_COUNT};
    record->count = *sample;
    record->count.source = SOURCE_TICKS;
    bpf_ringbuf_submit(record, ring_is_past(2) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return true;
}

/* If it `merges`, adds to the entry of the same key and thread. Else makes one below `limit`. */
static __always_inline bool add_entry(struct count_table *table, const struct count *sample,
                                      bool merges, bool is_time, uint64_t limit)
{
    const struct sample_key *key = &sample->key;
    uint64_t hash = hash_add(hash_of(key->details) + key->stack + sample->process, sample->tid);
    uint64_t slot = hash % COUNT_INDEX_SLOTS;
    uint64_t position = table->index[slot] % COUNT_TABLE_ENTRIES, used = table->totals.used;
    struct count *entry = &table->entries[position];

    if (merges && position < used && entry->key.stack == key->stack &&
        entry->key.details == key->details && entry->process == sample->process &&
        entry->tid == sample->tid) {
        add_weights(&entry->weights, &sample->weights);
        return true;
    }
    if (rarely(used >= limit))
        return false;
    opaque(used);
    table->entries[used % COUNT_TABLE_ENTRIES] = *sample;
    table->index[slot] = used;
    table->totals.used = used + 1;
    if (!is_time)
        vote(&table->totals, sample->process);
    /* Ticks come at a known rate, but waits and amounts can come in bursts. */
    if (rarely(used == COUNT_TABLE_ENTRIES / 4) && (!is_time || source_is_on(SOURCE_WAITS)))
        send_notice(&(struct notice){.header.type = RECORD_FILLING}, true);
    return true;
}

/*
 * Thousands of waits can end at once, and their threads may keep user space from draining. What the
 * table has no room for then goes through the ring. If that fills too, the table's last eighth
 * takes the samples without their thread and time, which lets them merge.
 */
static __always_inline void count_sample(struct count_table *table, struct count *sample,
                                         bool is_time)
{
    bool is_late = sample->key.flags & SAMPLE_LATE, bursts = is_time && source_is_on(SOURCE_WAITS);

    if (add_entry(table, sample, !(is_time && settings.timeline) && !is_late, is_time,
                  bursts ? COUNT_TABLE_ENTRIES / 8 * 7 : COUNT_TABLE_ENTRIES) ||
        (bursts && spill(sample)))
        return;
    sample->tid = sample->thread_id = sample->time_ns = 0;
    if (!bursts || is_late || !add_entry(table, sample, true, true, COUNT_TABLE_ENTRIES))
        add_weights(&table->totals.overflow, &sample->weights);
}

/* A sample, without weights, of what the walk found. */
static __always_inline struct count count_of_walk(const struct walk *walk)
{
    return (struct count){.key = walk->key,
                          .process = walk->target.id,
                          .thread_id = walk->thread_id,
                          .tid = walk->tid};
}

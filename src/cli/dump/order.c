/* The order of a dump's text: stuck threads, then rare stacks, common ones, and idle threads. */
#include <errno.h>

#include "base/array.h"
#include "cli/dump/dump.h"

enum dump_rank dump_entry_rank(const struct dump_entry *entry)
{
    const struct python_thread *thread = entry->thread;

    if (entry->task)
        return RANK_AT_WORK;
    if (thread->deadlock)
        return thread->is_deadlocked ? RANK_DEADLOCKED : RANK_VICTIM;
    if (thread->holds_awaited_lock)
        return RANK_LOCK_HOLDER;
    if (thread->holds_gil || thread->collects_garbage || (thread->os && thread->os->state == 'D'))
        return RANK_MAY_BLOCK_OTHERS;
    return entry->is_idle ? RANK_IDLE : RANK_AT_WORK;
}

/* Entries that are printed together: a group, or a thread with its tasks. */
struct unit {
    size_t first, count;
    enum dump_rank process_rank; /* this and the next are 0 for a group */
    pid_t pid;
    enum dump_rank rank;
    size_t peers; /* how many have its stack */
};

static int by_oddness(const void *a, const void *b)
{
    const struct unit *left = a, *right = b;
    int order = dump_compare(left->process_rank, right->process_rank);

    if (order == 0)
        order = left->pid - right->pid;
    if (order == 0)
        order = dump_compare(left->rank, right->rank);
    if (order == 0)
        order = dump_compare(left->peers, right->peers);
    return order ?: dump_compare(left->first, right->first);
}

static struct unit unit_at(const struct dump_entries *entries, size_t first, bool grouped)
{
    const struct dump_entry *entry = &entries->items[first];
    struct unit unit = {.first = first,
                        .count = grouped ? entry->group_size : 1 + entry->thread->task_count,
                        .pid = grouped ? 0 : entry->process->pid,
                        .rank = RANK_IDLE,
                        .peers = entry->group_size};

    for (size_t i = 0; i < unit.count; i++) {
        enum dump_rank rank = dump_entry_rank(&entry[i]);

        unit.rank = rank < unit.rank ? rank : unit.rank;
    }
    return unit;
}

/* A process ranks as its first thread will. Its units lie together. */
static void rank_processes(struct unit *units, size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        enum dump_rank best = RANK_IDLE;

        for (end = first; end < count && units[end].pid == units[first].pid; end++)
            best = units[end].rank < best ? units[end].rank : best;
        for (size_t i = first; i < end; i++)
            units[i].process_rank = best;
    }
}

int dump_entries_put_odd_first(struct dump_entries *entries, bool grouped)
{
    auto_free struct unit *units = calloc(entries->count + 1, sizeof(*units));
    struct dump_entry *ordered = units ? calloc(entries->count + 1, sizeof(*ordered)) : NULL;
    struct dump_entry *end = ordered;
    size_t count = 0;

    if (!ordered)
        return -ENOMEM;
    for (size_t i = 0; i < entries->count; i += units[count++].count)
        units[count] = unit_at(entries, i, grouped);
    if (!grouped)
        rank_processes(units, count);
    qsort(units, count, sizeof(*units), by_oddness);
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, entries->items + units[i].first, units[i].count * sizeof(*end));
    free(entries->items);
    entries->items = ordered;
    entries->capacity = entries->count + 1;
    return 0;
}

static int by_deadlock(const void *a, const void *b)
{
    const struct dump_entry *left = a, *right = b;
    int order = left->process->pid - right->process->pid;

    if (order == 0)
        order = dump_compare(left->thread->deadlock, right->thread->deadlock);
    if (order == 0)
        order = dump_compare(dump_entry_rank(left), dump_entry_rank(right));
    return order ?: dump_compare((uintptr_t)left->thread, (uintptr_t)right->thread);
}

int dump_entries_list_deadlocked(const struct dump_entries *entries, struct dump_entries *out)
{
    for (size_t i = 0; i < entries->count; i++) {
        if (dump_entry_rank(&entries->items[i]) > RANK_VICTIM)
            continue;
        if (array_reserve(out->items, out->capacity, out->count + 1) < 0)
            return -ENOMEM;
        out->items[out->count] = entries->items[i];
        out->items[out->count++].folded = NULL;
    }
    if (out->items)
        qsort(out->items, out->count, sizeof(*out->items), by_deadlock);
    return 0;
}

size_t dump_deadlock_size(const struct dump_entries *deadlocked, size_t first)
{
    const struct dump_entry *items = deadlocked->items;
    size_t end = first;

    while (end < deadlocked->count && items[end].process == items[first].process &&
           items[end].thread->deadlock == items[first].thread->deadlock)
        end++;
    return end - first;
}

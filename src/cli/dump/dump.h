/* The parts of the `dump` command. */
#pragma once

#include "analysis/app/own_code.h"
#include "cli/args/options.h"
#include "inspect/process_scan.h"

/* A thread, or one of its tasks. */
struct dump_entry {
    const struct scanned_process *process;
    const struct python_thread *thread;
    const struct python_task *task; /* NULL for the thread itself */
    size_t group;                   /* the index of the first entry with an equal stack */
    size_t group_size;
    /* dump_view_apply() sets the rest. */
    uint32_t profile_stack;
    bool is_idle;
    const struct python_frame *own_frame; /* a thread's innermost of the application, or NULL */
    struct python_stack *folded;          /* owned; NULL without --my-code */
};

struct dump_entries {
    struct dump_entry *items;
    size_t count;
    size_t capacity;
};

void dump_entries_release(struct dump_entries *entries);

/* Lists each thread, then its tasks by name. */
int dump_entries_list(const struct process_scan *scan, struct dump_entries *out);

/* What the entries' stacks were judged by. Folded stacks point into it. All zeroes is empty. */
struct dump_view {
    struct profile *profile;
    struct own_code own;
};

/* Judges the entries, and applies --hide-idle and --my-code. */
int dump_view_apply(const struct profile_view *asked, struct dump_view *view,
                    struct dump_entries *entries);
void dump_view_release(struct dump_view *view);

/* Finds the entries with equal stacks. If `gathers`, sorts them by group, the largest first. */
int dump_entries_group(struct dump_entries *entries, bool gathers);

/* How much an entry deserves a look, the most first. */
enum dump_rank {
    RANK_DEADLOCKED,
    RANK_VICTIM,
    RANK_LOCK_HOLDER,
    RANK_MAY_BLOCK_OTHERS, /* holds the GIL, collects garbage, or cannot be interrupted */
    RANK_AT_WORK,
    RANK_IDLE,
};

enum dump_rank dump_entry_rank(const struct dump_entry *entry);

/* Reorders groups; or else processes, and the threads in each. Follows dump_entries_group(). */
int dump_entries_put_odd_first(struct dump_entries *entries, bool grouped);

/* Lists, for each deadlock in turn, the threads on its cycle and then its victims. */
int dump_entries_list_deadlocked(const struct dump_entries *entries, struct dump_entries *out);

/* In such a list, how many entries from this one on belong to its deadlock. */
size_t dump_deadlock_size(const struct dump_entries *deadlocked, size_t first);

static inline int dump_compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* The stack to show. */
static inline const struct python_stack *dump_entry_stack(const struct dump_entry *entry)
{
    if (entry->folded)
        return entry->folded;
    return entry->task ? &entry->task->stack : &entry->thread->stack;
}

/* The holder of the lock that an entry waits for, or NULL. */
static inline const struct python_thread *dump_entry_holder(const struct dump_entry *entry)
{
    const struct python_lock_wait *lock = &entry->thread->lock;

    return !entry->task && lock->has_holder ? &entry->process->snapshot.threads[lock->holder]
                                            : NULL;
}

/* "Lock", "RLock", "module lock" or "import lock". */
const char *dump_lock_kind(const struct python_lock_wait *lock);
/* "thread", "task" or "greenlet". */
const char *dump_entry_kind(const struct dump_entry *entry);
const char *dump_task_state(const struct python_task *task);

bool dump_print_text(const struct options *options, const struct process_scan *scan,
                     const struct dump_entries *entries);
bool dump_print_json(const struct options *options, const struct process_scan *scan,
                     const struct dump_entries *entries);

// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The entry programs: a tick of the timer, and the tracepoints of a process's life. */
#include "lifecycle.h"
#include "maps.h"
#include "task.h"
#include "walk/walk.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

/* A program's first ticks fall before it has made its interpreter. */
#define START_UP_TICKS 4

static __always_inline void count_sample(struct count_table *table, const struct count *sample)
{
    uint64_t slot = hash_add(sample->stack + sample->process, sample->tid) % COUNT_INDEX_SLOTS;
    uint64_t position = table->index[slot] % COUNT_TABLE_ENTRIES, used = table->totals.used;
    struct count *entry = &table->entries[position];

    opaque(used);
    if (!settings.timeline && position < used && entry->stack == sample->stack &&
        entry->process == sample->process && entry->tid == sample->tid) {
        entry->samples++;
    } else if (used < COUNT_TABLE_ENTRIES) {
        table->entries[used] = *sample;
        table->index[slot] = used;
        table->totals.used = used + 1;
    } else {
        table->totals.overflow++;
    }
}

/* Walks the running thread's stack, and fills in `sample`. */
static __always_inline void sample_python(uint32_t cpu, struct target *target, struct count *sample)
{
    struct walk *walk = walk_at(cpu);
    uint32_t layout_index = target->layout;

    if (!walk)
        return;
    if (walk->layout_number != layout_index + 1) {
        const struct layout *layout = bpf_map_lookup_elem(&layouts, &layout_index);

        if (!layout)
            return;
        walk->layout = *layout;
        walk->layout_number = layout_index + 1;
    }
    walk->target = *target;
    walk->thread_pointer = task_thread_pointer(task_current());
    walk->tid = sample->tid;
    walk->epoch = control.epoch;
    walk->max_depth = settings.max_depth;

    uint32_t wary_until = walk->target.wary_until;

    walk_stack(cpu, walk);
    sample->stack = walk->stack_id;
    sample->thread_id = walk->thread_id;
    target->depth = walk->target.depth;
    target->scan_debt = walk->target.scan_debt;
    if (walk->target.wary_until != wary_until)
        target->wary_until = walk->target.wary_until;

    /* A program that has only begun has not yet touched the page with its list of interpreters. */
    if (sample->stack == LOSS_UNREADABLE &&
        ((walk->no_interpreter && target->depth == 0) || task_is_leaving(task_current())))
        sample->stack = LOSS_NONE;
    /* Another copy of libpython may be the one that runs. */
    if (walk->no_interpreter && target->ticks > START_UP_TICKS)
        request_look(target);
    if (walk->new_thread) {
        struct event event = {
            .type = EVENT_THREAD, .tid = sample->tid, .id = target->id, .detail = walk->thread_id};

        send_event(&event, true);
    }
}

SEC("perf_event")
int on_tick(void *context __attribute__((unused)))
{
    uint32_t pid = current_pid();
    struct target *target = bpf_map_lookup_elem(&targets, &pid);

    if (!target)
        return 0;
    target->ticks++;
    if (target->state == TARGET_OTHER || !(target->flags & TARGET_ANNOUNCED))
        request_look(target);
    if (target->state == TARGET_OTHER)
        return 0;

    uint64_t start_ns = bpf_ktime_get_ns();
    uint32_t cpu = bpf_get_smp_processor_id(), table_index = 2 * cpu + control.generation % 2;
    struct count_table *table = bpf_map_lookup_elem(&count_tables, &table_index);
    struct count sample = {
        .process = target->id, .time_ns = start_ns, .tid = current_tid(), .samples = 1};

    if (!table)
        return 0;
    sample.stack = target->state == TARGET_UNSUPPORTED ? LOSS_UNSUPPORTED : LOSS_NOT_ATTACHED;
    if (target->state == TARGET_PYTHON)
        sample_python(cpu, target, &sample);
    count_sample(table, &sample);
    if (sample.stack >= FIRST_STACK_ID && table->totals.first_stack_ns == 0)
        table->totals.first_stack_ns = start_ns;
    table->totals.bpf_ns += bpf_ktime_get_ns() - start_ns;
    return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    handle_fork((const struct task_struct *)context->args[1]);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *context __attribute__((unused)))
{
    handle_exec();
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_process_exit(void *context __attribute__((unused)))
{
    handle_exit();
    return 0;
}

/* Run once by user space, whose PID namespace it notes. */
SEC("raw_tp")
int find_namespace(void *context __attribute__((unused)))
{
    const struct task_struct *task = task_current();
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);

    control.pid_level = BPF_CORE_READ(pid, level);

    const struct upid *innermost = pid_at_level(pid, control.pid_level);

    control.pid_namespace = (uint64_t)BPF_CORE_READ(innermost, ns);
    return 0;
}

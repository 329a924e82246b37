// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps the table of targets in step with fork, exec and exit, and asks for examinations. */
#pragma once

#include "maps.h"
#include "task.h"

#define MAX_LOOK_INTERVAL_TICKS 256

static __always_inline bool announce(const struct target *target, enum event_type type,
                                     uint64_t detail, bool urgent)
{
    struct event event = {.type = type, .state = target->state, .id = target->id, .detail = detail};

    return send_event(&event, urgent);
}

static __always_inline bool store_target(uint32_t pid, const struct target *target)
{
    if (bpf_map_update_elem(&targets, &pid, target, BPF_ANY) == 0)
        return true;
    __sync_fetch_and_add(&control.targets_dropped, 1);
    return false;
}

/* A function of its own keeps its event off the stack of a walk, which has 512 bytes in all. */
WALK_GLOBAL int send_look(uint32_t pid, uint32_t code_pages)
{
    struct target *target = bpf_map_lookup_elem(&targets, &pid);

    if (!target)
        return 0;
    target->look_after = target->ticks + at_most(target->ticks, MAX_LOOK_INTERVAL_TICKS);
    if (announce(target, EVENT_LOOK, task_program_key(task_current()), true)) {
        target->code_pages = code_pages;
        target->flags |= TARGET_ANNOUNCED;
    }
    return 0;
}

/* Asks user space to examine the running process, ever more rarely. */
static __always_inline void request_look(const struct target *target)
{
    const struct task_struct *task = task_current();

    if ((int32_t)(target->ticks - target->look_after) < 0 || task_is_leaving(task))
        return;

    uint32_t code_pages = task_code_pages(task);

    if (target->state != TARGET_OTHER || code_pages != target->code_pages)
        send_look(target_id_pid(target->id), code_pages);
}

static __always_inline void handle_fork(const struct task_struct *task)
{
    if (BPF_CORE_READ(task, pid) != BPF_CORE_READ(task, tgid)) /* a thread */
        return;

    uint32_t pid = task_tid(task), parent_pid = current_pid();
    const struct target *parent = bpf_map_lookup_elem(&targets, &parent_pid);

    if (!pid || !(settings.all || (parent && parent->flags & TARGET_FOLLOW)))
        return;

    struct target child = {.id = target_make_id(bpf_get_prandom_u32(), pid),
                           .flags = TARGET_FOLLOW};
    uint64_t parent_id = 0;

    child.family = child.id;
    if (parent) {
        parent_id = parent->id;
        child.family = parent->family;
        child.interpreters = parent->interpreters;
        child.code_type = parent->code_type;
        child.state = parent->state;
        child.layout = parent->layout;
        child.code_pages = parent->code_pages;
    }
    if (child.state == TARGET_PYTHON || child.state == TARGET_UNSUPPORTED)
        child.flags |= TARGET_ANNOUNCED;
    if (store_target(pid, &child) && child.flags & TARGET_ANNOUNCED)
        announce(&child, EVENT_FORK, parent_id, false);
}

/* Applies what is known of the program, and returns whether user space should examine it now. */
static __always_inline bool recall_program(struct target *target, const struct event *exec)
{
    const volatile struct program *program = &control.programs[exec->detail % PROGRAM_SLOTS];

    if (program->key != exec->detail)
        return true;
    target->interpreters = exec->data_start + program->interpreters;
    target->code_type = exec->data_start + program->code_type;
    target->layout = program->layout;
    if (!program->is_python)
        return false;
    if (program->key == exec->detail) /* and so was not rewritten meanwhile */
        target->state = TARGET_PYTHON;
    return true;
}

static __always_inline void handle_exec(void)
{
    uint32_t pid = current_pid();
    const struct target *old = bpf_map_lookup_elem(&targets, &pid);

    if (!pid || !(old || settings.all))
        return;

    struct target next = {.id = target_make_id(bpf_get_prandom_u32(), pid), .flags = TARGET_FOLLOW};
    const struct task_struct *task = task_current();
    struct event exec = {
        .type = EVENT_EXEC,
        .id = next.id,
        .detail = task_program_key(task),
        .data_start = BPF_CORE_READ(task, mm, start_data),
        .data_end = BPF_CORE_READ(task, mm, end_data),
    };

    next.family = next.id;
    if (old) {
        next.flags = old->flags & ~TARGET_ANNOUNCED;
        if (old->flags & TARGET_ANNOUNCED)
            announce(old, EVENT_REPLACED, next.id, false);
    }
    if (recall_program(&next, &exec))
        next.flags |= TARGET_ANNOUNCED;
    exec.state = next.state;
    if (store_target(pid, &next) && next.flags & TARGET_ANNOUNCED)
        send_event(&exec, true);
}

static __always_inline void handle_exit(void)
{
    const struct task_struct *task = task_current();

    if (BPF_CORE_READ(task, signal, live.counter) != 0) /* other threads go on */
        return;

    uint32_t pid = current_pid();
    const struct target *target = bpf_map_lookup_elem(&targets, &pid);

    if (!target)
        return;
    if (target->flags & (TARGET_ANNOUNCED | TARGET_ROOT))
        announce(target, EVENT_EXIT, 0, target->flags & TARGET_ROOT);
    bpf_map_delete_elem(&targets, &pid);
}

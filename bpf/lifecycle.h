// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps the table of targets in step with fork, exec and exit, and asks for examinations. */
#pragma once

#include "task.h"

#define MAX_LOOK_INTERVAL_TICKS 256

static __always_inline bool announce(const struct target *target, enum record_type type,
                                     uint64_t id, bool urgent)
{
    return send_notice(&(struct notice){.header = {.type = type, .id = id, .process = target->id}},
                       urgent);
}

static __always_inline bool store_target(uint32_t pid, const struct target *target)
{
    if (store_entry(&targets, &pid, target))
        return true;
    COUNT_ONE(targets_dropped);
    return false;
}

/* Asks user space to examine the running process, ever more rarely. */
WALK_GLOBAL int request_look(uint32_t pid)
{
    const struct task_struct *task = task_current();
    struct target *target = entry_of(&targets, pid);

    if (!target || task_is_leaving(task))
        return 0;

    uint32_t code_pages = task_code_pages(task);

    if (target->verdict.state == TARGET_OTHER && !target->verdict.may_change &&
        code_pages == target->code_pages)
        return 0;
    target->look_after = target->ticks + at_most(target->ticks, MAX_LOOK_INTERVAL_TICKS);
    if (announce(target, RECORD_LOOK, task_program_key(task), true)) {
        target->code_pages = code_pages;
        target->announced = true;
    }
    return 0;
}

static __always_inline void request_look_if_due(const struct target *target)
{
    if ((int32_t)(target->ticks - target->look_after) >= 0)
        request_look(target_id_pid(target->id));
}

static __always_inline void handle_fork(const struct task_struct *task)
{
    if (BPF_CORE_READ(task, pid) != BPF_CORE_READ(task, tgid)) /* a thread */
        return;

    uint32_t pid = task_tid(task);
    const struct target *parent = entry_of(&targets, current_pid());

    if (!pid || !(settings.all || (parent && parent->verdict.flags & TARGET_FOLLOW)))
        return;

    struct target child = {.id = target_make_id(bpf_get_prandom_u32(), pid)};
    uint64_t parent_id = 0;

    child.verdict.family = child.id;
    if (parent) {
        parent_id = parent->id;
        child.verdict = parent->verdict;
        child.code_pages = parent->code_pages;
    }
    child.verdict.flags = TARGET_FOLLOW;
    child.announced =
        child.verdict.state == TARGET_PYTHON || child.verdict.state == TARGET_UNSUPPORTED;
    /* User space reads awaits itself, so it would miss those before the next drain. */
    if (store_target(pid, &child) && child.announced)
        announce(&child, RECORD_FORK, parent_id, source_is_on(SOURCE_AWAITS));
}

/* Applies what is known of the executable, and returns whether user space should examine it now. */
static __always_inline bool recall_program(struct verdict *verdict, const struct notice *exec)
{
    const volatile struct program *program = &control.programs[exec->header.id % PROGRAM_SLOTS];

    if (program->key != exec->header.id)
        return true;
    verdict->interpreters = exec->data_start + program->interpreters;
    verdict->code_type = exec->data_start + program->code_type;
    verdict->layout = program->layout;
    if (!program->is_python)
        return false;
    if (program->key == exec->header.id) /* the slot was not rewritten meanwhile */
        verdict->state = TARGET_PYTHON;
    return true;
}

static __always_inline void handle_exec(void)
{
    uint32_t pid = current_pid();
    const struct target *old = entry_of(&targets, pid);

    if (!pid || !(old || settings.all))
        return;

    uint64_t id = target_make_id(bpf_get_prandom_u32(), pid);
    struct target next = {.id = id, .verdict = {.family = id, .flags = TARGET_FOLLOW}};
    const struct task_struct *task = task_current();
    struct notice exec = {
        .header = {.type = RECORD_EXEC, .id = task_program_key(task), .process = id},
        .data_start = BPF_CORE_READ(task, mm, start_data),
    };

    exec.data_bytes = BPF_CORE_READ(task, mm, end_data) - exec.data_start;
    if (old) {
        next.verdict.flags = old->verdict.flags;
        if (old->announced)
            announce(old, RECORD_REPLACED, 0, false);
    }
    next.announced = recall_program(&next.verdict, &exec);
    exec.state = next.verdict.state;
    if (store_target(pid, &next) && next.announced)
        send_notice(&exec, true);
}

static __always_inline void handle_exit(void)
{
    const struct task_struct *task = task_current();

    if (BPF_CORE_READ(task, signal, live.counter) != 0) /* other threads go on */
        return;

    uint32_t pid = current_pid();
    const struct target *target = entry_of(&targets, pid);

    if (!target)
        return;
    if (target->announced || target->verdict.flags & TARGET_ROOT)
        announce(target, RECORD_EXIT, 0, target->verdict.flags & TARGET_ROOT);
    bpf_map_delete_elem(&targets, &pid);
}

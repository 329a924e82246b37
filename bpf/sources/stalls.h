// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Follows the steps of event loops (stall.h). A thread is observed at each tick and whenever it
 * leaves the CPU, which mostly takes one read. Only a step that blocks or lasts is walked.
 *
 * A walk needs all of the stack, so it is the entry program that calls sample_thread(), between
 * observe_thread() and take_step_walk().
 */
#pragma once

#include "sources/stalls/loops.h"
#include "sources/wall/wait_kind.h"

#define FREE_SEARCHES 8
#define FIRST_SEARCH_PAUSE_NS 1000000ULL
#define MAX_SEARCH_DOUBLINGS 10
/* A thread may have left its state for another one, as a C library's does between calls. */
#define STATE_TRUSTED_NS 16000000000
#define SWITCHES_PER_OBSERVATION 64 /* of a thread whose version stands still */
#define WAIT_WALK_SPACING_NS 2000000ULL
#define WAIT_WALK_BURST 50
/* Fractions of the least stall: from when a step's parts are sent, and it needs attention. */
#define NOTABLE_DIVISOR 10
#define ATTENTION_DIVISOR 4

enum occasion {
    AT_TICK,
    AT_PREEMPTION,
    AT_BLOCKING,
};

/* Searches slow down to one a second, since most threads never run an event loop. */
static __always_inline bool may_search(struct step_watch *watch, uint64_t now_ns)
{
    uint32_t searches = watch->searches;

    if (searches >= FREE_SEARCHES &&
        now_ns < watch->searched_ns + (FIRST_SEARCH_PAUSE_NS << (searches - FREE_SEARCHES) % 16))
        return false;
    watch->searches += searches < FREE_SEARCHES + MAX_SEARCH_DOUBLINGS;
    watch->searched_ns = now_ns;
    return true;
}

static __always_inline bool may_walk_wait(struct step_watch *watch, uint64_t now_ns)
{
    if (watch->walks_due_ns > now_ns + WAIT_WALK_BURST * WAIT_WALK_SPACING_NS)
        return false;
    watch->walks_due_ns =
        (watch->walks_due_ns > now_ns ? watch->walks_due_ns : now_ns) + WAIT_WALK_SPACING_NS;
    return true;
}

static __always_inline bool is_older(const struct step_watch *watch, uint64_t now_ns,
                                     uint64_t divisor)
{
    return now_ns - watch->step.began_ns >= settings.stall_ns / divisor;
}

WALK_GLOBAL int classify_step_wait(uint32_t tid)
{
    struct step_watch *watch = watch_of(tid);

    if (!watch)
        return 0;

    struct wait_facts facts = FACTS_OF_GIL(watch);

    gather_facts(task_current(), &facts);
    gather_own_facts(&facts);
    watch->wait.activity = activity_of_wait(&facts);
    return 0;
}

/* For a thread in a step. Returns whether to walk it. */
WALK_GLOBAL int attend_to_step(uint32_t tid, uint32_t occasion, uint64_t now_ns)
{
    struct step_watch *watch = watch_of(tid);

    if (!watch)
        return false;
    if (occasion == AT_BLOCKING)
        classify_step_wait(tid);

    /* A wait for the GIL is common and brief: a long one is broken off every few milliseconds. */
    bool may_hang = occasion == AT_BLOCKING && watch->wait.activity != ACTIVITY_GIL_WAIT;

    if ((may_hang || is_older(watch, now_ns, ATTENTION_DIVISOR)) &&
        now_ns >= watch->attention_ns + STEP_ATTENTION_NS) {
        watch->attention_ns = now_ns;
        send_step_news(tid, STEP_NEEDS_ATTENTION, now_ns, 0);
    }
    if (occasion != AT_BLOCKING)
        return occasion == AT_TICK;
    return (may_hang || is_older(watch, now_ns, NOTABLE_DIVISOR)) && may_walk_wait(watch, now_ns);
}

static __always_inline void begin_version(struct step_watch *watch, uint64_t now_ns)
{
    watch->step.began_unseen &= watch->phase == PHASE_UNKNOWN;
    watch->may_predate_fork &= watch->phase == PHASE_UNKNOWN;
    watch->phase = PHASE_UNJUDGED;
    note_change(watch, now_ns);
    watch->step.began_ns = watch->changed_ns;
    watch->step.runnable_ns = watch->unwalked_ns = watch->preempted_ns = 0;
}

/*
 * Reads the version, ends a step that is over, and judges the thread if that matters yet. Returns
 * whether it has judged that the thread is in no step.
 */
WALK_GLOBAL int follow_version(uint32_t tid, uint32_t occasion, uint64_t now_ns)
{
    struct step_watch *watch = watch_of(tid);
    struct {
        uint64_t context, version;
    } seen;

    if (!watch || !read_target(&seen, sizeof(seen), watch->version_address - 8))
        return false;

    uint64_t rise = watch->phase == PHASE_UNKNOWN ? 2 : seen.version - watch->version;

    if (rise)
        note_change(watch, now_ns);
    /* From one step to the next it rises by two at least. One is a nested context, or the end. */
    if (rise > (watch->phase == PHASE_STEP)) {
        if (watch->phase == PHASE_STEP)
            end_step(watch, tid);
        begin_version(watch, now_ns);
    }
    watch->version = seen.version;
    watch->seen_ns = now_ns;
    if (watch->phase == PHASE_OUTSIDE ||
        (occasion != AT_BLOCKING && watch->phase == PHASE_UNJUDGED && rise))
        return false;

    bool is_idle = occasion == AT_BLOCKING &&
                   syscall_class_in(task_registers(task_current())) == SYSCALL_EPOLL &&
                   waits_for_work(tid, seen.context);
    /* From 3.12 a fork has its parent's loop until a hook has run, so its verdict may not last. */
    bool is_same_step = watch->phase == PHASE_STEP && !rise && !watch->may_predate_fork;

    if (!is_idle && (is_same_step || is_in_step(watch, seen.context))) {
        watch->phase = PHASE_STEP;
        return false;
    }
    end_step(watch, tid);
    return true;
}

/* Accounts for a thread's time off the CPU, which has ended at most `max_ago_ns` ago. */
WALK_GLOBAL int resume_step(uint32_t tid, uint32_t switches, uint64_t max_ago_ns)
{
    struct step_watch *watch = watch_of(tid);

    if (!watch || !watch->left_ns)
        return 0;

    uint64_t left_ns = watch->left_ns, length_ns = bpf_ktime_get_ns() - left_ns;

    length_ns -= at_most(length_ns, max_ago_ns) / 2;
    watch->left_ns = 0;
    /* It has run unobserved, so it may have left its step at any time. */
    if (rarely(watch->switches && watch->switches != switches))
        return 0;
    watch->seen_ns = left_ns + length_ns;
    if (watch->is_preempted) {
        watch->step.runnable_ns += length_ns;
        watch->preempted_ns += length_ns;
        return 0;
    }
    if (watch->phase != PHASE_STEP || !is_older(watch, watch->seen_ns, NOTABLE_DIVISOR))
        return 0;
    if (!(watch->wait.flags & SAMPLE_NOT_WALKED)) {
        length_ns += watch->unwalked_ns;
        watch->unwalked_ns = 0;
    } else if (length_ns < settings.stall_ns / NOTABLE_DIVISOR) {
        watch->unwalked_ns += length_ns;
        return 0;
    }
    return send_step_news(tid, STEP_PART, left_ns, length_ns);
}

/*
 * For a running thread whose watch shows it off the CPU: some kernels leave a few switches
 * unreported. It has been back for less than a tick, or that tick would have observed it.
 */
WALK_GLOBAL int resume_step_late(uint32_t tid, uint32_t occasion)
{
    const struct task_struct *task = task_current();
    uint32_t switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);

    /* The task has already counted a switch that is under way. */
    return resume_step(tid, switches - (occasion != AT_TICK), settings.tick_ns);
}

/* Returns whether the caller should walk the running thread, and then call take_step_walk(). */
WALK_GLOBAL int observe_thread(uint32_t tid, uint32_t occasion, uint64_t now_ns)
{
    struct step_watch *watch = watch_of(tid);

    if (!watch)
        return false;
    if (rarely(watch->left_ns))
        resume_step_late(tid, occasion);
    watch->left_ns = occasion == AT_TICK ? 0 : now_ns;
    watch->is_preempted = occasion == AT_PREEMPTION;
    if (rarely(!watch->version_address))
        return may_search(watch, now_ns);

    bool is_outside = follow_version(tid, occasion, now_ns);

    if (watch->phase != PHASE_STEP)
        return (is_outside || now_ns > watch->searched_ns + STATE_TRUSTED_NS) &&
               may_search(watch, now_ns);
    watch->wait = (struct sample_key){LOSS_WAIT_NOT_WALKED, .flags = SAMPLE_NOT_WALKED};
    return attend_to_step(tid, occasion, now_ns);
}

/* Takes from the walk where the thread's state and GIL are, and which loop its frames show. */
WALK_GLOBAL int learn_from_walk(uint32_t tid, uint32_t walk_index)
{
    struct step_watch *watch = watch_of(tid);
    const struct walk *walk = walk_at(walk_index);

    if (!watch)
        return 0;
    if (!walk || !walk->leaf_state || !walk->inspection.thread_context)
        return 0;

    uint64_t address = walk->leaf_state + walk->inspection.thread_context + 8;
    uint32_t roles = collect_roles(walk_index), loop = watch->step.framed_loop;
    const volatile uint32_t *roles_of = label_rules()->roles_of;

    if (watch->version_address && watch->version_address != address)
        watch->phase = PHASE_UNKNOWN;
    watch->version_address = address;
    watch->layout = walk->target.verdict.layout;
    watch->step.thread_id = walk->thread_id;
    judge_activity(walk_index);
    watch->gil = walk->gil;
    watch->gil_bytes = walk->offsets.gil_bytes;
    watch->gil_condition = walk->offsets.gil_condition;

    /* A hub stays with its thread for good, and most greenlets show no frame of gevent's. */
    if (roles & (roles_of[SITE_HUB] | roles_of[SITE_GREENLET]))
        watch->step.framed_loop = FRAMED_GEVENT;
    else if (loop != FRAMED_GEVENT && walk->stack.loss == LOSS_NONE)
        watch->step.framed_loop = roles & roles_of[SITE_TRIO] ? FRAMED_TRIO : FRAMED_NONE;
    if (watch->phase != PHASE_UNKNOWN && watch->step.framed_loop != loop)
        watch->phase = PHASE_UNJUDGED;
    return (roles & roles_of[SITE_HUB]) != 0;
}

WALK_GLOBAL int take_step_walk(uint32_t tid, uint32_t occasion, uint64_t now_ns)
{
    uint32_t walk_index = walk_index_of(SOURCE_STALLS);
    struct step_watch *watch = watch_of(tid);
    const struct walk *walk = walk_at(walk_index);

    if (!watch)
        return 0;

    bool was_attended = watch->version_address && watch->phase == PHASE_STEP;
    bool is_in_hub = learn_from_walk(tid, walk_index);

    if (!walk || !watch->version_address)
        return 0;
    follow_version(tid, occasion, now_ns);
    if (is_in_hub)
        end_step(watch, tid);
    if (watch->phase != PHASE_STEP)
        return 0;
    if (!was_attended)
        attend_to_step(tid, occasion, now_ns);

    uint8_t activity = occasion == AT_BLOCKING ? watch->wait.activity : ACTIVITY_NONE;

    watch->wait = walk->key;
    watch->wait.activity = activity;
    if (occasion == AT_TICK) {
        send_step_news(tid, STEP_PART, now_ns, settings.tick_ns + watch->preempted_ns);
        watch->preempted_ns = 0;
    }
    return 0;
}

/* Most threads run no loop, and this spares them the clock and further look-ups. */
static __always_inline bool is_still_outside(const struct step_watch *watch, uint32_t switches)
{
    return watch->phase == PHASE_OUTSIDE && switches % SWITCHES_PER_OBSERVATION != 0 &&
           read_pointer(watch->version_address) == watch->version;
}

SEC("tp_btf/sched_switch")
int on_step_switch(uint64_t *arguments)
{
    const struct task_struct *previous = (const struct task_struct *)arguments[1];
    const struct task_struct *next = (const struct task_struct *)arguments[2];
    uint32_t tid = trusted_task_tid(next);

    if (may_be_watched(tid))
        resume_step(tid, next->nvcsw + next->nivcsw, 0);
    tid = trusted_task_tid(previous);

    struct step_watch *watch = may_be_watched(tid) ? watch_of(tid) : NULL;

    if (!watch)
        return 0;

    uint32_t occasion =
        (uint8_t)arguments[0] || trusted_task_is_runnable(previous) ? AT_PREEMPTION : AT_BLOCKING;
    uint32_t switches = previous->nvcsw + previous->nivcsw;
    bool needs_walk =
        !is_still_outside(watch, switches) && observe_thread(tid, occasion, bpf_ktime_get_ns());

    watch->switches = switches;
    if (!needs_walk)
        return 0;

    struct target *target = entry_of(&targets, target_id_pid(watch->process));
    uint32_t walk_index = walk_index_of(SOURCE_STALLS);

    if (!target || target->id != watch->process)
        return 0;

    struct walk *walk = walk_at(walk_index);

    if (!walk)
        return 0;
    target->ticks++;
    sample_thread(walk_index, walk, target, tid);
    return take_step_walk(tid, watch->is_preempted ? AT_PREEMPTION : AT_BLOCKING, watch->left_ns);
}

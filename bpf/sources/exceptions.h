// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Counts exceptions at a hardware breakpoint on PyTraceBack_Here(), which CPython calls for each
 * frame that an exception reaches. One that has no traceback yet is new.
 */
#pragma once

#include "lanes.h"
#include "sources/calls.h"
#include "sources/exceptions/scaling.h"

#define MAX_HERE_FRAME_BYTES 128 /* what PyTraceBack_Here() takes of the C stack */

/* Indexes into a perf event's registers. */
#ifdef TARGET_x86_64
#define FIRST_ARGUMENT_WORD 14
#define FIRST_SAVED_WORD 0 /* r15 to r12, rbp and rbx */
#define SAVED_WORDS 6
#else
#define FIRST_ARGUMENT_WORD 0
#define FIRST_SAVED_WORD 19
#define SAVED_WORDS 10
#endif

/* What a thread's earlier hits say about its next. */
struct raiser {
    uint32_t tid;
    uint32_t allocated;     /* a traceback entry, since its last breakpoint */
    uint64_t stack_pointer; /* at its last entry into PyTraceBack_Here() */
    uint64_t process;       /* these three are what its last walk found */
    uint64_t state;
    uint64_t thread_id;
};

ARRAY_MAP(raisers, struct raiser, RAISER_SLOTS);

static __always_inline struct raiser *current_raiser(void)
{
    uint32_t tid = current_tid();
    struct raiser *raiser = entry_of(&raisers, tid % RAISER_SLOTS);

    if (raiser && raiser->tid != tid)
        *raiser = (struct raiser){.tid = tid};
    return raiser;
}

static __always_inline uint64_t type_of_object(const struct walk *walk, uint64_t object)
{
    return read_pointer(object + walk->layout.object_type);
}

static __always_inline bool is_of_family(const struct walk *walk, uint64_t object,
                                         enum python_family family)
{
    return read_pointer(type_of_object(walk, object) + walk->objects.type_flags) >> family & 1;
}

/* Takes any word. Returns whether it is the address of an exception without a traceback. */
WALK_GLOBAL int is_fresh_exception(uint32_t walk_index, uint64_t word, uint64_t traceback_offset)
{
    const struct walk *walk = walk_at(walk_index);

    return walk && is_of_family(walk, word, FAMILY_EXCEPTION) &&
           is_of_family(walk, type_of_object(walk, word), FAMILY_TYPE) &&
           !read_pointer(word + traceback_offset);
}

static __always_inline void name_heap_type(struct walk *walk, struct context_label *label,
                                           uint64_t type)
{
    uint64_t data = read_text_header(walk, read_pointer(type + walk->objects.type_qualname), false,
                                     SHORT_TEXT_BYTES);
    uint64_t bytes = at_most(walk->part.size_bytes, LABEL_VALUE_BYTES);

    if (data && read_target(label->value, bytes, data)) {
        label->width = walk->part.width;
        label->bytes = bytes;
    }
}

/* A fork has not mapped the page with the name until it touches it, and BPF cannot fault it in. */
static __always_inline void name_static_type(const struct walk *walk, struct context_label *label,
                                             uint64_t type)
{
    uint64_t name = read_pointer(type + walk->objects.type_name);
    long bytes = bpf_probe_read_user_str(label->value, LABEL_VALUE_BYTES, (const void *)name);
    uint32_t digits[] = {name % (1 << 30), name >> 30};

    if (bytes > 0) {
        label->bytes = bytes - 1;
        return;
    }
    label->key = LABEL_KEY(RAISED_ADDRESS_KEY);
    label->form = LABEL_INTEGER;
    label->bytes = sizeof(digits);
    __builtin_memcpy(label->value, digits, sizeof(digits));
}

/* Adds the type's name to the sample's context. Classic classes of 2.7 get none. */
WALK_GLOBAL int name_exception(uint32_t walk_index, uint64_t type)
{
    struct walk *walk = walk_at(walk_index);

    if (!walk || !is_of_family(walk, type, FAMILY_TYPE))
        return 0;

    struct label_reader *reader = reader_at(walk_index);

    if (!reader)
        return 0;
    if (!walk->key.context)
        reader->context.label_count = 0;
    if (raise_control.scale > RAISE_SCALE_ONE)
        context_add(&reader->context, ESTIMATED_KEY, ESTIMATED_VALUE);

    struct context_label *label =
        context_next(&reader->context, LABEL_KEY(RAISED_TYPE_KEY), LABEL_TEXT);

    if (!label)
        return 0;
    if (read_pointer(type + walk->objects.type_flags) & TYPE_ON_HEAP)
        name_heap_type(walk, label, type);
    else
        name_static_type(walk, label, type);
    context_keep(&reader->context);
    seal_context(walk_index, walk, reader);
    return 0;
}

/*
 * Where a build of 3.12 has inlined PyTraceBack_Here(), the hit is at _PyTraceBack_FromFrame(). Its
 * first argument is the traceback so far, and its caller keeps the exception in a saved register.
 */
static __always_inline bool name_inlined(struct bpf_perf_event_data *context, uint32_t walk_index,
                                         const struct walk *walk, const struct raise_layout *layout,
                                         const struct raiser *raiser)
{
    uint64_t below = raiser->stack_pointer - context->registers[STACK_POINTER_WORD];
    uint64_t exception = 0;

    if (context->registers[FIRST_ARGUMENT_WORD] || (below > 0 && below <= MAX_HERE_FRAME_BYTES))
        return false;
#pragma unroll
    for (int i = FIRST_SAVED_WORD; i < FIRST_SAVED_WORD + SAVED_WORDS; i++) {
        if (!exception &&
            is_fresh_exception(walk_index, context->registers[i], layout->exception_traceback))
            exception = context->registers[i];
    }
    name_exception(walk_index, type_of_object(walk, exception));
    return true;
}

static __always_inline bool has_traceback(const struct raise_layout *layout, uint64_t state,
                                          uint64_t raised)
{
    return read_pointer(layout->exception_traceback ? raised + layout->exception_traceback
                                                    : state + layout->thread_traceback);
}

/* Whether the hit is of an exception already counted. The thread's last state spares a walk. */
WALK_GLOBAL int is_passing_through(uint64_t process, uint32_t layout_index, uint64_t stack_pointer)
{
    const struct build_layout *build = entry_of(&layouts, layout_index);

    if (!build)
        return false;

    struct raiser *raiser = current_raiser();

    if (!raiser || raiser->process != process ||
        read_pointer(raiser->state + build->layout.thread_id) != raiser->thread_id)
        return false;

    uint64_t raised = read_pointer(raiser->state + build->raises.thread_raised);

    if (!raised || !has_traceback(&build->raises, raiser->state, raised))
        return false;
    raiser->allocated = false;
    raiser->stack_pointer = stack_pointer;
    return true;
}

/* Returns whether the hit is a new exception's first, and then adds its type to the walk's key. */
static __always_inline bool name_if_new(struct bpf_perf_event_data *context, uint32_t walk_index,
                                        const struct walk *walk)
{
    const struct build_layout *build = entry_of(&layouts, walk->target.verdict.layout);
    struct raiser *raiser = current_raiser();

    if (!build || !raiser)
        return false;
    raiser->allocated = false;
    if (!walk->leaf_state) { /* without the thread's state, it cannot be told */
        if (walk->key.stack != LOSS_NONE)
            COUNT_ONE(runs_skipped);
        return false;
    }

    const struct raise_layout *layout = &build->raises;
    uint64_t raised = read_pointer(walk->leaf_state + layout->thread_raised);

    raiser->process = walk->target.id;
    raiser->state = walk->leaf_state;
    raiser->thread_id = walk->thread_id;
    if (!raised)
        return layout->exception_traceback &&
               name_inlined(context, walk_index, walk, layout, raiser);
    raiser->stack_pointer = context->registers[STACK_POINTER_WORD];
    if (has_traceback(layout, walk->leaf_state, raised))
        return false;
    name_exception(walk_index, layout->exception_traceback ? type_of_object(walk, raised) : raised);
    return true;
}

SEC("perf_event")
int on_traceback(struct bpf_perf_event_data *context)
{
    uint64_t start_ns = bpf_ktime_get_ns();
    struct target *target = current_target();
    uint32_t walk_index = walk_index_of(SOURCE_EXCEPTIONS);
    bool may_be_new = target && !is_second_watchpoint(address_of(context), context->addr) &&
                      !is_passing_through(target->id, target->verdict.layout,
                                          context->registers[STACK_POINTER_WORD]);
    struct walk *walk = may_be_new ? enter_lane(SOURCE_EXCEPTIONS) : NULL;

    if (walk) {
        note_running(target);
        sample_thread(walk_index, walk, target, current_tid());
        if (name_if_new(context, walk_index, walk)) {
            add_native_frames(context, walk_index, walk, true);
            count_amount(walk_index, ACTIVITY_NONE, (uint32_t)weigh_exception());
        }
        leave_lane(SOURCE_EXCEPTIONS);
    }
    charge_hit(start_ns);
    return 0;
}

/*
 * Runs when the size of a traceback entry is read to allocate one, which no inlining can hide. Two
 * of those without a breakpoint between them show that the breakpoints miss something.
 */
SEC("perf_event")
int on_allocation(struct bpf_perf_event_data *context)
{
    uint64_t start_ns = bpf_ktime_get_ns();
    struct raiser *raiser = current_raiser();

    if (raiser && current_target() && !is_second_watchpoint(address_of(context), context->addr)) {
        __sync_fetch_and_add(&raise_control.audited, 1);
        if (raiser->allocated)
            __sync_fetch_and_add(&raise_control.unseen, 1);
        raiser->allocated = true;
    }
    charge_hit(start_ns);
    return 0;
}

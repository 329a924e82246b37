/* Unwinds from the registers in /proc, and takes the kernel's frames from there too. */
#include "inspect/native_snapshot.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "native/kernel.h"
#include "native/weave.h"
#include "proc/process.h"
#include "python/detect/bpf_offsets.h"

#define COPY_BYTES (256 << 10)
#define CHUNK_BYTES 4096
#define MAX_KERNEL_TEXT_BYTES (64 << 10)

struct merge {
    const struct native_options *options;
    struct libraries *libraries;
    const struct python_snapshot_request *request;
    struct python_snapshot *snapshot;
    struct native_space space;
    uint8_t *copy;
    struct python_stack next; /* the merged stack of the current thread, so far */
};

static void merge_release(struct merge *merge)
{
    native_space_release(&merge->space);
    free(merge->copy);
    python_stack_release(&merge->next);
}

static int append(struct python_stack *stack, struct python_frame frame)
{
    if (array_reserve(stack->frames, stack->capacity, stack->count + 1) < 0)
        return -ENOMEM;
    stack->frames[stack->count++] = frame;
    return 0;
}

static int append_native(struct merge *merge, const char *name, const char *path,
                         const char *build_id, uint32_t address)
{
    const struct python_function *function =
        python_functions_add_native(&merge->snapshot->functions, name, path, build_id, address);

    return function ? append(&merge->next, (struct python_frame){.function = function}) : -ENOMEM;
}

/* A line reads "[<0>] do_sys_poll+0x3d8/0x590". */
static int add_kernel(struct merge *merge, const struct os_thread *os)
{
    auto_buffer struct buffer text = {0};
    int result = process_read_file(os->tid, "stack", MAX_KERNEL_TEXT_BYTES, &text);

    if (result < 0 && result != -ESRCH)
        merge->snapshot->gaps |= GAP_KERNEL;
    if (result < 0 || !os_thread_has_stayed(os))
        return 0;
    for (char *rest = text.data, *line; result == 0 && (line = strsep(&rest, "\n"));) {
        char *name = strchr(line, ' ');

        if (!name || name[1] == '0')
            continue;
        name[strcspn(name, ".+")] = '\0';
        result = append_native(merge, name + 1, KERNEL_PATH, "", 0);
    }
    return result;
}

static bool unwind(struct merge *merge, const struct os_thread *os, struct native_stack *out)
{
    struct remote remote = remote_of(merge->request->pid, (size_t)2 * COPY_BYTES);
    struct stack_copy copy = {os->stack_pointer, merge->copy, 0};

    while (copy.size + CHUNK_BYTES <= COPY_BYTES) {
        size_t step = CHUNK_BYTES - (copy.start + copy.size) % CHUNK_BYTES;

        if (remote_read(&remote, copy.start + copy.size, merge->copy + copy.size, step) < 0)
            break;
        copy.size += step;
    }
    if (!os_thread_has_stayed(os))
        return false;
    native_stack_unwind(merge->libraries, &merge->space, merge->request->runtime->code,
                        native_registers_at(os->pc, os->stack_pointer), &copy, out);
    return true;
}

static int move_python_frame(struct merge *merge, struct python_frame *frame)
{
    int result = append(&merge->next, *frame);

    if (result == 0)
        frame->locals = (struct python_locals){0};
    return result;
}

static int weave(struct merge *merge, struct python_stack *python,
                 const struct native_stack *native)
{
    const struct python_build *build = merge->request->runtime->build;
    auto_free struct anchor *anchors = calloc(python->count + 1, sizeof(*anchors));
    auto_free struct strand *strands = calloc(python->count + native->count + 1, sizeof(*strands));
    struct weave_input input = {
        .native = native,
        .depth = python->count,
        .truncated = python->truncated,
        .evaluator = python_evaluator(build),
        .has_anchors = python_has_anchors(build),
        .anchors = anchors,
        .shows_all = merge->options->all,
    };
    int result = 0;

    if (!anchors || !strands)
        return -ENOMEM;
    for (size_t i = 0; i < python->count; i++) {
        if (python->frames[i].anchor)
            anchors[input.anchor_count++] =
                (struct anchor){python->frames[i].anchor, (uint32_t)i + 1};
    }
    for (size_t i = 0, count = native_weave(&input, strands); result == 0 && i < count; i++) {
        if (strands[i].kind == STRAND_INTERPRETED) {
            result = move_python_frame(merge, &python->frames[strands[i].index]);
        } else if (strands[i].kind == STRAND_NATIVE) {
            const struct native_frame *frame = &native->frames[strands[i].index];

            result = append_native(merge, native_text(native, frame->name),
                                   native_text(native, frame->path),
                                   native_text(native, frame->build_id), frame->function);
        } else {
            result = append(&merge->next, (struct python_frame){.is_gap = true});
        }
    }
    return result;
}

static int add_to_thread(struct merge *merge, struct python_thread *thread)
{
    auto_with(native_stack_release) struct native_stack native = {0};
    struct python_stack *python = &thread->stack, old;
    bool blocked = thread->os && thread->os->pc && !python->moving;
    int result = merge->options->kernel && blocked ? add_kernel(merge, thread->os) : 0;

    thread->lacks_native =
        !blocked || (merge->options->native && !unwind(merge, thread->os, &native));
    if (thread->lacks_native)
        merge->snapshot->gaps |= GAP_NATIVE;
    if (result < 0 || python->moving)
        return result;
    if (merge->options->native)
        result = weave(merge, python, &native);
    for (size_t i = 0; !merge->options->native && result == 0 && i < python->count; i++)
        result = move_python_frame(merge, &python->frames[i]);
    if (result < 0)
        return result;
    old = *python;
    *python = merge->next;
    python->truncated = old.truncated;
    python->labels = take_ptr(old.labels);
    merge->next = (struct python_stack){0};
    python_stack_release(&old);
    return 0;
}

static int add_other_threads(struct python_snapshot *snapshot)
{
    const struct os_threads *all = &snapshot->os_threads;
    auto_free bool *known = calloc(all->count + 1, sizeof(*known));
    struct python_thread *threads =
        known ? reallocarray(snapshot->threads, snapshot->thread_count + all->count + 1,
                             sizeof(*threads))
              : NULL;

    if (!threads)
        return -ENOMEM;
    snapshot->threads = threads;
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        if (threads[i].os)
            known[threads[i].os - all->items] = true;
    }
    for (size_t i = 0; i < all->count; i++) {
        if (!known[i])
            threads[snapshot->thread_count++] = (struct python_thread){.os = &all->items[i]};
    }
    return 0;
}

int native_snapshot_add(const struct native_options *options, struct libraries *libraries,
                        const struct python_snapshot_request *request,
                        struct python_snapshot *snapshot)
{
    if (!options->native && !options->kernel)
        return 0;

    auto_with(merge_release) struct merge merge = {options,
                                                   libraries,
                                                   request,
                                                   snapshot,
                                                   .space.pid = request->pid,
                                                   .copy = malloc(COPY_BYTES)};
    int result = merge.copy ? add_other_threads(snapshot) : -ENOMEM;

    if (result == 0 && options->native)
        result = native_space_read(&merge.space);
    for (size_t i = 0; result == 0 && i < snapshot->thread_count; i++) {
        if (clock_now_ns() >= request->deadline_ns) {
            snapshot->gaps |= GAP_TIME;
            break;
        }
        result = add_to_thread(&merge, &snapshot->threads[i]);
    }
    return result;
}

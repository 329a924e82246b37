// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The baseline: walks a CPython 3.14 stack with two reads a frame, one of the frame and one of its
 * code. It is told the thread state and neither counts nor sends stacks, so a real profiler that
 * walks this way costs more.
 */
#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "plain_walk.h"

#define THREAD_CURRENT_FRAME 72
#define CODE_FIRST_LINE 68
#define FIRST_SHIM_OWNER 3

struct frame {
    uint64_t code;
    uint64_t previous;
    uint64_t unused[5];
    uint64_t instruction;
    uint8_t unused_too[10];
    uint8_t owner;
};

struct bpf_pidns_info {
    uint32_t pid;
    uint32_t tgid;
};

char program_license[] SEC("license") = "Dual MIT/GPL";
struct plain_state state;

static __always_inline bool read_user(void *out, uint32_t bytes, uint64_t address)
{
    return bpf_probe_read_user(out, bytes, (const void *)address) == 0;
}

SEC("perf_event")
int plain_walk(void *context __attribute__((unused)))
{
    uint64_t address, depth = 0, first_lines = 0, id = 0;
    struct bpf_pidns_info task;

    if (bpf_get_ns_current_pid_tgid(state.namespace_device, state.namespace_inode, &task,
                                    sizeof(task)) != 0 ||
        task.tgid != state.pid ||
        !read_user(&address, sizeof(address), state.thread_state + THREAD_CURRENT_FRAME))
        return 0;
    for (int i = 0; i < PLAIN_MAX_FRAMES && address; i++) {
        struct frame frame;
        uint32_t first_line;

        if (!read_user(&frame, sizeof(frame), address) || frame.owner >= FIRST_SHIM_OWNER ||
            !read_user(&first_line, sizeof(first_line), (frame.code & ~3ULL) + CODE_FIRST_LINE))
            break;
        id = (id ^ frame.instruction ^ first_line) * 0x100000001b3;
        first_lines += first_line;
        depth++;
        address = frame.previous;
    }
    state.depth = depth;
    state.first_lines = first_lines;
    state.stack_id = id;
    return 0;
}

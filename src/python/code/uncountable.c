/* Looks for the JIT, and for the lasting marks that sys.monitoring leaves. */
#include "python/code/uncountable.h"

#include <string.h>

#include "base/text.h"
#include "proc/environment.h"
#include "proc/process.h"
#include "trace.h"

#define ALLOWANCE_BYTES (64 << 20)
#define MAX_MAPS_BYTES (16 << 20)
#define ARENA_BYTES (64 << 10) /* new_code_arena() in perf_trampoline.c */
#define ARENA_SAMPLE_BYTES 2048
#define MAX_TRAMPOLINE_BYTES 512 /* with the padding of `-X perf_jit` */
#define ANONYMOUS_CODE " r-xp 00000000 00:00 0 "

const char python_monitored_reason[] =
    "a debugger, coverage tool or profiler has instrumented it, and from Python 3.13 calls can "
    "then go unseen. Restart it without that tool, or use `pyspybpf record` to sample.";

/* An arena of `-X perf` is filled with copies of one trampoline, which calls the interpreter. */
static bool is_trampoline_arena(struct remote *remote, uint64_t address)
{
    uint8_t code[ARENA_SAMPLE_BYTES];

    if (remote_read(remote, address, code, sizeof(code)) < 0 || code[0] == 0)
        return false;
    for (size_t period = 1; period <= MAX_TRAMPOLINE_BYTES; period++) {
        if (memcmp(code, code + period, sizeof(code) - period) == 0)
            return true;
    }
    return false;
}

/* The kernel lists adjacent mappings as one. */
static bool has_only_trampolines(struct remote *remote, uint64_t start, uint64_t end)
{
    while (start + ARENA_BYTES <= end && is_trampoline_arena(remote, start))
        start += ARENA_BYTES;
    return start == end;
}

bool python_has_generated_code(struct remote *remote, char *maps)
{
    for (char *line; (line = strsep(&maps, "\n"));) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
        const char *name = text_after(rest, ANONYMOUS_CODE);

        if (!name)
            continue;
        /* Any other name is the kernel's own code: [vdso], [vsyscall], [uprobes]. */
        name += strspn(name, " ");
        if ((!name[0] || text_after(name, "[anon:")) && !has_only_trampolines(remote, start, end))
            return remote->pid != 0; /* the arenas of a process that has ended are unreadable */
    }
    return false;
}

/* The JIT's on/off flag has no known offset, so look for PYTHON_JIT or for generated code. */
static bool may_run_jit(struct remote *remote, pid_t pid)
{
    auto_buffer struct buffer text = {0};
    const char *value;

    environment_read(pid, &text);
    value = environment_find(&text, "PYTHON_JIT");
    if (value && value[0])
        return value[0] != '0';
    process_read_file(pid, "maps", MAX_MAPS_BYTES, &text);
    return python_has_generated_code(remote, text.data);
}

/*
 * An interpreter's first member, ceval.instrumentation_version, rises with each change to its
 * global events, whichever thread they are for.
 */
static bool had_global_events(const struct python_runtime *runtime, struct python_memory *memory)
{
    uint64_t interpreters[PYTHON_MAX_INTERPRETERS];
    size_t count = python_list_interpreters(memory, runtime, interpreters);

    for (size_t i = 0; i < count; i++) {
        if (python_word(memory, interpreters[i], 0) != 0)
            return true;
    }
    return false;
}

/* Local events change no version, but a code object keeps its _co_monitoring for good. */
static bool was_instrumented(struct python_memory *memory, const struct python_finds *finds)
{
    uint64_t monitoring = memory->inspection->code_monitor_version + MONITORING_AFTER_VERSION;

    for (size_t i = 0; i < finds->count; i++) {
        if (python_word(memory, finds->items[i].code, monitoring) != 0)
            return true;
    }
    return false;
}

const char *python_why_uncountable(const struct python_runtime *runtime, pid_t pid,
                                   const struct python_finds *finds)
{
    struct python_memory memory = python_memory_of(runtime, pid, ALLOWANCE_BYTES);

    if (finds->count == 0 || !python_may_be_uncountable(runtime->build))
        return NULL;
    if (had_global_events(runtime, &memory) || was_instrumented(&memory, finds))
        return python_monitored_reason;
    if (may_run_jit(&memory.remote, pid))
        return "it may be JIT-compiled, and compiled code does not read what we watch. Start it "
               "with PYTHON_JIT=0.";
    return NULL;
}

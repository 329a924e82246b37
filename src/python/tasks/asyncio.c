/* Reads _asyncio's C structs, which no header declares, and the attributes of its Python twins. */
#include "python/tasks/asyncio.h"

#include <errno.h>
#include <inttypes.h>

#include "python/frameworks/table.h"
#include "python/object/dict.h"
#include "python/snapshot/stack_labels.h"

enum {
    FUTURE_LOOP = 0,
    FUTURE_FIRST_CALLBACK = 1,
    FUTURE_MORE_CALLBACKS = 3, /* a list of pairs: a function and its context */
};

/* The words of a task that follow its future, whose size has changed within minor versions. */
enum {
    TASK_WAITER,
    TASK_COROUTINE,
    TASK_NAME,
    TASK_CONTEXT,
    TASK_WORD_COUNT,
};

bool asyncio_task_read(struct python_reader *reader, uint64_t address, struct asyncio_task *out)
{
    enum object_kind kind = python_kind_of(reader, address);
    uint64_t words[TASK_WORD_COUNT];

    *out = (struct asyncio_task){0};
    if (kind == KIND_PYTHON_TASK) {
        *out = (struct asyncio_task){
            python_member(reader, address, "_loop"), python_member(reader, address, "_fut_waiter"),
            python_member(reader, address, "_coro"), python_member(reader, address, "_name"),
            python_member(reader, address, "_context")};
        if (python_kind_of(reader, out->waiter) == KIND_NONE)
            out->waiter = 0;
    } else if (kind == KIND_TASK && remote_read(&reader->memory.remote,
                                                address + python_base_bytes(reader, address) +
                                                    reader->memory.inspection->task_waiter,
                                                words, sizeof(words)) == 0) {
        *out = (struct asyncio_task){python_field(reader, address, FUTURE_LOOP), words[TASK_WAITER],
                                     words[TASK_COROUTINE], words[TASK_NAME], words[TASK_CONTEXT]};
    }
    return out->coroutine != 0;
}

/* From 3.12 a task keeps only its number until its name is asked for. */
char *asyncio_task_name(struct python_reader *reader, uint64_t address)
{
    struct asyncio_task task;
    uint64_t number;
    char *text;

    asyncio_task_read(reader, address, &task);
    if (python_read_integer(&reader->memory, task.name, &number) < 0)
        return python_copy_text(&reader->memory, task.name);
    return asprintf(&text, "Task-%" PRIu64, number) < 0 ? NULL : text;
}

size_t asyncio_callbacks(struct python_reader *reader, uint64_t future, uint64_t *out,
                         size_t max_count)
{
    struct python_memory *memory = &reader->memory;
    enum object_kind kind = python_kind_of(reader, future);
    uint64_t pairs = 0;
    size_t first = 0;

    if (kind == KIND_FUTURE || kind == KIND_TASK) {
        out[0] = python_field(reader, future, FUTURE_FIRST_CALLBACK);
        first = out[0] != 0;
        pairs = python_field(reader, future, FUTURE_MORE_CALLBACKS);
    } else if (kind == KIND_PYTHON_FUTURE || kind == KIND_PYTHON_TASK) {
        pairs = python_member(reader, future, "_callbacks");
    }

    size_t count = first + python_read_list(memory, pairs, out + first, max_count - first);

    for (size_t i = first; i < count; i++)
        out[i] = python_word(memory, out[i], memory->objects->tuple_items);
    return count;
}

uint64_t asyncio_running_loop(struct python_reader *reader, uint64_t state, pid_t own_pid)
{
    struct python_memory *memory = &reader->memory;
    const struct inspection_layout *layout = memory->inspection;
    uint64_t loop =
        layout->thread_public_bytes
            ? python_word(memory, state + layout->thread_public_bytes, layout->thread_loop)
            : python_dict_get(memory, python_word(memory, state, layout->thread_dict),
                              RUNNING_LOOP_KEY);

    /* Before 3.12 a forked child inherits the loop, and tells so by the PID that follows it. */
    if (!layout->thread_public_bytes && python_is_exactly(memory, loop, "_RunningLoopHolder"))
        loop = (pid_t)python_field(reader, loop, 1) == own_pid ? python_field(reader, loop, 0) : 0;
    return python_kind_of(reader, loop) == KIND_NONE ? 0 : loop;
}

uint64_t asyncio_running_task(struct python_reader *reader, uint64_t interpreter, uint64_t state,
                              uint64_t loop)
{
    struct python_memory *memory = &reader->memory;
    const struct inspection_layout *layout = memory->inspection;
    uint64_t task =
        reader->runtime->build->version_hex < PYTHON_VERSION(3, 14)
            ? 0
            : python_word(memory, state + layout->thread_public_bytes, layout->thread_loop + 8);
    struct dict_scan scan;

    if (task)
        return task;
    dict_scan_start(&scan, memory,
                    python_attribute(memory, python_module(memory, interpreter, "asyncio.tasks"),
                                     "_current_tasks"));
    while (dict_scan_next(&scan)) {
        if (scan.key == loop)
            return dict_scan_value(&scan);
    }
    return 0;
}

int asyncio_registry_find(struct python_reader *reader, uint64_t interpreter,
                          struct asyncio_registry *out)
{
    struct python_memory *memory = &reader->memory;
    uint64_t module = python_module(memory, interpreter, "asyncio.tasks");
    uint64_t weak_set = python_attribute(memory, module, "_scheduled_tasks")
                            ?: python_attribute(memory, module, "_all_tasks");

    *out = (struct asyncio_registry){.weak_set = python_attribute(memory, weak_set, "data"),
                                     .eager_set = python_attribute(memory, module, "_eager_tasks")};
    if (!out->weak_set)
        return -ENOENT;

    /* From 3.14 _asyncio keeps lists. Any of its functions leads to the file with their offsets. */
    uint16_t deallocate = memory->objects->type_deallocate;
    uint64_t task_type = deallocate ? python_attribute(memory, module, "_CTask") : 0;

    if (task_type &&
        asyncio_offsets_read(memory->remote.pid, python_word(memory, task_type, deallocate),
                             &out->lists) < 0)
        return -ENOEXEC;
    return 0;
}

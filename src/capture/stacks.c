/* Turns code ids and instruction offsets into frames with lines. */
#include "capture/stacks.h"

#include <errno.h>
#include <string.h>

#include "counts.h"
#include "profile/copy.h"

#define MAX_WAITING_BYTES (8 << 20)

static uint64_t pack(struct resolved_stack resolved, uint32_t epoch)
{
    return (uint64_t)(uint16_t)epoch << 48 | (uint64_t)resolved.loss << 32 | resolved.stack;
}

static struct resolved_stack unpack(uint64_t number)
{
    return (struct resolved_stack){(uint32_t)number, (uint16_t)(number >> 32)};
}

static size_t record_bytes(const struct stack_record *record)
{
    return offsetof(struct stack_record, frames) + record->depth * sizeof(record->frames[0]);
}

static int intern_function(struct profile *profile, const struct python_code *python)
{
    const char *texts[] = {python->name, python->module, python->path, python->short_path};
    uint32_t ids[ARRAY_SIZE(texts)];

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        int id = profile_intern_string(profile, texts[i], strlen(texts[i]));

        if (id < 0)
            return id;
        ids[i] = (uint32_t)id;
    }
    return profile_intern_function(profile,
                                   &(struct profile_function){PROFILE_PYTHON, ids[0], ids[1],
                                                              ids[2], ids[3], python->first_line});
}

static int intern_frame(struct profile *profile, struct code *code, int32_t offset)
{
    const struct python_code *python = &code->python;
    int function = code->function >= 0 ? code->function : intern_function(profile, python);

    code->function = function;
    if (function < 0)
        return function;
    return profile_intern_frame(profile, (uint32_t)function, python_code_line(python, offset));
}

static struct resolved_stack build(struct stacks *stacks, const struct stack_record *record)
{
    enum loss loss = record->loss < LOSS_COUNT ? record->loss : LOSS_UNREADABLE;
    int stack = loss == LOSS_NONE ? 0 : (int)stacks->truncated;

    for (uint32_t i = record->depth; i-- > 0 && stack >= 0;) {
        const struct record_frame *sampled = &record->frames[i];
        struct code *code = codes_find(stacks->codes, sampled->code);
        int frame = (int)stacks->unknown_frame;

        if (!code || code->state != CODE_READY) {
            loss = loss == LOSS_NONE ? LOSS_NAME_UNREADABLE : loss;
        } else if (sampled->offset < code->python.first_offset ||
                   (i == 0 && sampled->offset >= code->python.end_offset)) {
            continue; /* still being set up, so Python would not show it either */
        } else if (sampled->offset >= code->python.end_offset) {
            loss = loss == LOSS_NONE ? LOSS_IN_TRANSITION : loss;
        } else {
            frame = intern_frame(stacks->profile, code, sampled->offset);
        }
        stack = frame < 0 ? frame
                          : profile_intern_stack(stacks->profile, (uint32_t)stack, (uint32_t)frame);
    }
    if (stack < 0)
        return (struct resolved_stack){stacks->unknown, LOSS_PROFILE_FULL};
    return (struct resolved_stack){stack ? (uint32_t)stack : stacks->no_python_frame, loss};
}

static bool is_waiting(const struct stacks *stacks, const struct stack_record *record)
{
    for (uint32_t i = 0; i < record->depth && stacks->codes->reading > 0; i++) {
        const struct code *code = codes_find(stacks->codes, record->frames[i].code);

        if (code && code->state == CODE_READING)
            return true;
    }
    return false;
}

static struct resolved_stack build_and_keep(struct stacks *stacks,
                                            const struct stack_record *record)
{
    struct resolved_stack resolved = build(stacks, record);
    struct idmap_entry *entry = idmap_insert(&stacks->resolved, record->header.id);

    if (entry)
        entry->number = pack(resolved, record->header.epoch);
    return resolved;
}

static bool keep_waiting(struct stacks *stacks, const struct stack_record *record)
{
    size_t bytes = record_bytes(record);
    auto_free void *copy = stacks->waiting_bytes < MAX_WAITING_BYTES ? malloc(bytes) : NULL;
    struct idmap_entry *entry = copy ? idmap_insert(&stacks->waiting, record->header.id) : NULL;

    if (!entry)
        return false;
    entry->pointer = memcpy(take_ptr(copy), record, bytes);
    stacks->waiting_bytes += bytes;
    return true;
}

static void drop_waiting(struct stacks *stacks, struct stack_record *record)
{
    stacks->waiting_bytes -= record_bytes(record);
    free(record);
}

void stacks_add(struct stacks *stacks, const struct stack_record *record)
{
    uint64_t id = record->header.id;

    if (idmap_find(&stacks->resolved, id) || idmap_find(&stacks->waiting, id))
        return;
    if (!is_waiting(stacks, record) || !keep_waiting(stacks, record))
        build_and_keep(stacks, record);
}

static struct resolved_stack build_read(struct stacks *stacks, const struct python_stack *read)
{
    size_t depth = read->count < stacks->max_depth ? read->count : stacks->max_depth;
    enum loss loss = depth < read->count ? LOSS_TOO_DEEP
                     : read->truncated   ? LOSS_UNREADABLE
                                         : LOSS_NONE;
    int stack = loss == LOSS_NONE ? 0 : (int)stacks->truncated;

    for (size_t i = depth; i-- > 0 && stack >= 0;) {
        const struct python_function *function = read->frames[i].function;
        int id = function ? intern_function(stacks->profile, &function->code)
                          : (int)stacks->unknown_frame;

        if (!function && loss == LOSS_NONE)
            loss = LOSS_NAME_UNREADABLE;
        if (function && id >= 0)
            id = profile_intern_frame(stacks->profile, (uint32_t)id, read->frames[i].line);
        stack = id < 0 ? id : profile_intern_stack(stacks->profile, (uint32_t)stack, (uint32_t)id);
    }
    if (stack < 0)
        return (struct resolved_stack){stacks->unknown, LOSS_PROFILE_FULL};
    return (struct resolved_stack){(uint32_t)stack, loss};
}

uint64_t stacks_add_read(struct stacks *stacks, const struct python_stack *stack)
{
    if (stack->moving || stack->count == 0)
        return stack->moving ? LOSS_IN_TRANSITION : LOSS_NONE;

    /* The BPF program's ids have the top bit set. */
    uint64_t id = FIRST_STACK_ID + stacks->read_count++;
    uint64_t packed = pack(build_read(stacks, stack), stacks->epoch);
    struct idmap_entry *entry = idmap_insert(&stacks->resolved, id);

    if (!entry)
        return LOSS_PROFILE_FULL;
    entry->number = packed;
    return id;
}

bool stacks_know(const struct stacks *stacks, uint64_t id)
{
    return id < FIRST_STACK_ID || idmap_find(&stacks->resolved, id) ||
           idmap_find(&stacks->waiting, id);
}

bool stacks_resolve(struct stacks *stacks, uint64_t id, bool impatient, struct resolved_stack *out)
{
    if (id < FIRST_STACK_ID) {
        *out = (struct resolved_stack){id == LOSS_NONE ? stacks->no_python_frame : stacks->unknown,
                                       (enum loss)id};
        return true;
    }

    const struct idmap_entry *entry = idmap_find(&stacks->resolved, id);

    if (entry) {
        *out = unpack(entry->number);
        return true;
    }

    struct stack_record *record = idmap_pointer(&stacks->waiting, id);

    if (record && !is_waiting(stacks, record)) {
        *out = build_and_keep(stacks, record);
        idmap_remove(&stacks->waiting, id);
        drop_waiting(stacks, record);
        return true;
    }
    if (impatient)
        *out = record ? build(stacks, record)
                      : (struct resolved_stack){stacks->unknown, LOSS_NAME_UNREADABLE};
    return impatient;
}

size_t stacks_bytes(const struct stacks *stacks)
{
    return stacks->resolved.count * 2 * sizeof(struct idmap_entry) + stacks->waiting_bytes;
}

struct keeping {
    struct stacks *stacks;
    uint32_t epoch;
};

static bool is_other_resolved(struct idmap_entry *entry, void *context)
{
    return entry->number >> 48 != (uint16_t)((const struct keeping *)context)->epoch;
}

static bool drop_other_waiting(struct idmap_entry *entry, void *context)
{
    const struct keeping *keeping = context;
    struct stack_record *record = entry->pointer;

    if (record->header.epoch == keeping->epoch)
        return false;
    drop_waiting(keeping->stacks, record);
    return true;
}

void stacks_keep_epoch(struct stacks *stacks, uint32_t epoch)
{
    struct keeping keeping = {stacks, epoch};

    idmap_remove_if(&stacks->resolved, is_other_resolved, &keeping);
    idmap_remove_if(&stacks->waiting, drop_other_waiting, &keeping);
}

static int intern_marker_stack(struct profile *profile, const char *name, uint32_t *out)
{
    int frame = profile_intern_marker(profile, name);
    int stack = frame < 0 ? frame : profile_intern_stack(profile, 0, (uint32_t)frame);

    *out = (uint32_t)stack;
    return stack;
}

int stacks_init(struct stacks *stacks, struct profile *profile, struct codes *codes)
{
    stacks->profile = profile;
    stacks->codes = codes;
    if (intern_marker_stack(profile, "[unknown]", &stacks->unknown) < 0 ||
        intern_marker_stack(profile, "[truncated]", &stacks->truncated) < 0 ||
        intern_marker_stack(profile, "[no python frame]", &stacks->no_python_frame) < 0)
        return -ENOMEM;
    stacks->unknown_frame = (uint32_t)profile_intern_marker(profile, "[unknown]");
    return 0;
}

int stacks_move(struct stacks *stacks, struct profile *profile)
{
    auto_with(profile_copy_release) struct profile_copy copy = {.from = stacks->profile,
                                                                .to = profile};
    struct stacks moved = *stacks;

    if (stacks_init(&moved, profile, stacks->codes) < 0)
        return -ENOMEM;
    idmap_for_each(entry, &moved.resolved) {
        struct resolved_stack resolved = unpack(entry->number);
        int stack = profile_copy_stack(&copy, 0, resolved.stack);

        resolved.stack = stack < 0 ? moved.unknown : (uint32_t)stack;
        resolved.loss = stack < 0 ? LOSS_PROFILE_FULL : resolved.loss;
        entry->number = pack(resolved, (uint32_t)(entry->number >> 48));
    }
    idmap_for_each(entry, &stacks->codes->by_id)
        ((struct code *)entry->pointer)->function = -1;
    *stacks = moved;
    return 0;
}

void stacks_release(struct stacks *stacks)
{
    idmap_for_each(entry, &stacks->waiting)
        free(entry->pointer);
    idmap_release(&stacks->waiting);
    idmap_release(&stacks->resolved);
}

/*
 * Unlike the BPF program, which interrupts the thread that it walks, this races with it. So a walk
 * takes only addresses, which is quick, and names are looked up for a walk that the next confirms.
 */
#include "python/snapshot/frames.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/text.h"
#include "cpython.h"

#define MAX_WALKS 64

/* Known in 3.11 to 3.13, where an ended frame looks whole until another takes its place. */
enum phase {
    PHASE_UNKNOWN,
    PHASE_EXECUTING,        /* also while it calls C */
    PHASE_CALLING_OR_ENDED, /* it has saved the depth of its value stack */
};

/* What one walk saw of one frame. */
struct step {
    uint64_t frame;
    uint64_t code;
    int32_t offset;
    enum phase phase;
    bool is_entry;
    bool is_on_data_stack;
    bool is_compiled;
    bool above_shim;
    uint64_t anchor;
};

struct steps {
    struct step *items; /* leaf first */
    size_t count;
    size_t capacity;
    bool broken; /* it did not end at a root */
    bool too_deep;
};

static void steps_release(struct steps *steps)
{
    free(steps->items);
}

void python_stack_release(struct python_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        python_locals_release(&stack->frames[i].locals);
    free(stack->frames);
    free(stack->labels);
    *stack = (struct python_stack){0};
}

uint64_t python_stack_hash(const struct python_stack *stack)
{
    uint64_t hash = hash_of(stack->truncated);

    for (size_t i = 0; i < stack->count; i++) {
        const struct python_function *function = stack->frames[i].function;

        hash = hash_add(hash_add(hash, function ? function->hash : 0),
                        (uint64_t)stack->frames[i].line);
    }
    return hash;
}

bool python_frame_runs(const struct python_frame *frame, const char *module, const char *bare_name)
{
    return frame->function && (!bare_name || strcmp(frame->function->bare_name, bare_name) == 0) &&
           strcmp(frame->function->code.module, module) == 0;
}

void python_reader_release(struct python_reader *reader)
{
    idmap_release(&reader->kinds);
    idmap_release(&reader->slots);
    idmap_release(&reader->codes);
}

static void function_free(void *pointer)
{
    struct python_function *function = pointer;

    if (function) {
        python_code_release(&function->code);
        free(function->bare_name);
        free(function->build_id);
    }
    free(function);
}

void python_functions_release(struct python_functions *functions)
{
    idmap_release_with(&functions->by_identity, function_free);
}

const struct python_function *python_functions_add_native(struct python_functions *functions,
                                                          const char *name, const char *path,
                                                          const char *build_id, uint32_t address)
{
    uint64_t key =
        XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits_withSeed(path, strlen(path), address));
    struct idmap_entry *entry = idmap_insert(&functions->by_identity, key | 1);

    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;

    struct python_function *function = malloc(sizeof(*function));

    if (!function)
        return NULL;
    *function = (struct python_function){
        .code = {.name = text_copy_valid(name),
                 .module = strdup(""),
                 .path = text_copy_valid(path),
                 .short_path = text_copy_valid(text_basename(path))},
        .bare_name = text_copy_valid(name),
        .build_id = strdup(build_id),
        .address = address,
    };
    if (function->code.name && function->code.module && function->code.path &&
        function->code.short_path && function->bare_name && function->build_id)
        return entry->pointer = function;
    function_free(function);
    return NULL;
}

/* What may be `self` or `cls`: the first argument, or else the first cells. */
static void find_owners(struct python_memory *memory, const struct step *step,
                        struct record_owner *owners)
{
    const struct layout *layout = memory->walk;
    uint64_t locals = step->frame + layout->frame_locals;
    uint64_t first = python_slot(memory, locals);
    uint64_t local_count = (uint32_t)python_int(memory, step->code, layout->code_local_count);

    if (python_int(memory, step->code, layout->code_argument_count) == 0)
        return;
    for (size_t i = 0; i < (first ? 1 : CODE_MAX_OWNERS); i++) {
        uint64_t cell = python_word(memory, locals, 8 * (local_count + i));

        owners[i].object = first ? first : python_word(memory, cell, layout->cell_value);
        owners[i].type = python_type_of(memory, owners[i].object);
    }
}

static uint64_t hash_code(const struct python_code *code)
{
    const char *texts[] = {code->name, code->module, code->path, code->short_path};
    uint64_t hash = (uint32_t)code->first_line;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        hash = XXH3_64bits_withSeed(texts[i], strlen(texts[i]), hash);
    return hash;
}

/* Makes a record like the BPF program's but without texts, which python_code_read() fetches. */
static struct python_function *read_function(struct python_reader *reader, const struct step *step)
{
    struct python_memory *memory = &reader->memory;
    const struct layout *layout = memory->walk;
    struct python_function *function = calloc(1, sizeof(*function));
    struct code_record record;
    const struct python_code_source source = {reader->runtime, reader->directory, &record,
                                              offsetof(struct code_record, data)};

    if (!function)
        return NULL;
    memset(&record, 0, source.record_bytes);
    record.address = step->code;
    record.globals = python_word(memory, step->frame, layout->frame_globals);
    find_owners(memory, step, record.owners);
    function->bare_name = python_copy_text(
        memory, python_word(memory, step->code, memory->inspection->code_bare_name));
    if (function->bare_name &&
        remote_read(&memory->remote, step->code, record.object, layout->code_bytes) == 0 &&
        python_code_read(&source, memory->remote.pid, &function->code) == 0) {
        function->hash = hash_code(&function->code);
        return function;
    }
    function_free(function);
    return NULL;
}

/* An address alone is no identity: other code may take it even during one dump. */
static const struct python_function *find_function(struct python_reader *reader,
                                                   const struct step *step)
{
    struct python_memory *memory = &reader->memory;
    struct python_function *function = idmap_pointer(&reader->codes, step->code);

    if (function)
        return function;

    uint8_t code[FIELD_REACH] = {0};

    remote_read(&memory->remote, step->code, code, memory->walk->code_bytes);

    uint64_t identity = hash_add(code_stamp(memory->walk, code), step->code);
    struct idmap_entry *entry = idmap_insert(&reader->functions->by_identity, identity | 1);

    if (entry && !entry->pointer)
        entry->pointer = read_function(reader, step);
    function = entry ? entry->pointer : NULL;
    if (function && reader->trusts_codes && (entry = idmap_insert(&reader->codes, step->code)))
        entry->pointer = function;
    return function;
}

static enum phase read_phase(const struct python_memory *memory, const uint8_t *copy)
{
    uint16_t depth = memory->inspection->frame_stack_depth;

    if (!(memory->walk->flags & LAYOUT_DATA_STACK) || !depth ||
        frame_is_compiled(memory->walk, copy))
        return PHASE_UNKNOWN;
    return (int32_t)field32(copy, depth) < 0 ? PHASE_EXECUTING : PHASE_CALLING_OR_ENDED;
}

/* `copy` holds the start of the frame at address `frame`. */
static struct step read_step(struct python_memory *memory, uint64_t frame, const uint8_t *copy)
{
    const struct layout *layout = memory->walk;
    uint64_t code = frame_code(layout, copy), bytecode = code + layout->code_bytecode;
    uint32_t tlbc_index = frame_tlbc_index(layout, copy);

    if (tlbc_index)
        bytecode = remote_word(
            &memory->remote,
            tlbc_slot(layout, python_word(memory, code, layout->code_tlbc), tlbc_index));
    return (struct step){
        .frame = frame,
        .code = code,
        .offset = offset_at(frame_distance(layout, copy, bytecode)),
        .phase = read_phase(memory, copy),
        .is_entry = frame_is_entry(layout, copy) || !(layout->flags & LAYOUT_DATA_STACK),
        .is_on_data_stack = frame_is_on_data_stack(layout, copy),
        .is_compiled = frame_is_compiled(layout, copy),
    };
}

static int walk(struct python_reader *reader, uint64_t frame, uint64_t last, struct steps *out)
{
    struct python_memory *memory = &reader->memory;

    out->count = 0;
    out->broken = out->too_deep = false;
    for (size_t taken = 0; frame; taken++) {
        uint8_t copy[FIELD_REACH] = {0};

        out->too_deep = out->count == PYTHON_MAX_FRAMES;
        out->broken = taken > (size_t)3 * PYTHON_MAX_FRAMES;
        if (out->too_deep || out->broken)
            break;
        remote_read(&memory->remote, frame, copy, memory->walk->frame_bytes);
        if (!frame_is_shim(memory->walk, copy)) {
            struct step step = read_step(memory, frame, copy);

            out->broken = !idmap_find(&reader->codes, step.code) &&
                          python_type_of(memory, step.code) != reader->runtime->code_type;
            if (out->broken)
                break;
            if (array_reserve(out->items, out->capacity, out->count + 1) < 0)
                return -ENOMEM;
            out->items[out->count++] = step;
        } else if (out->count > 0) {
            out->items[out->count - 1].above_shim = true;
            if (!out->items[out->count - 1].anchor)
                out->items[out->count - 1].anchor = frame;
        }
        frame = frame == last ? 0 : field64(copy, memory->walk->frame_previous);
    }
    return 0;
}

/* Drops frames that turn out to be left over from a call that has returned. */
static void drop_frames(struct python_stack *stack, size_t kept)
{
    stack->moving |= stack->count > kept;
    while (stack->count > kept)
        python_locals_release(&stack->frames[--stack->count].locals);
}

static int add_frames(struct python_reader *reader, const struct steps *steps, size_t first,
                      struct python_stack *out)
{
    size_t start = out->count;

    /* At once, since spare room in the stacks of thousands of threads adds up. */
    if (array_reserve(out->frames, out->capacity, start + steps->count - first) < 0)
        return -ENOMEM;
    out->truncated |= steps->broken || steps->too_deep;
    for (size_t i = first; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        const struct python_function *function = find_function(reader, step);
        struct python_frame *frame;

        /* Python hides a frame that is being set up, but not a coroutine that has yet to start. */
        if (function && step->offset < function->code.first_offset && step->is_on_data_stack) {
            /* Such a frame has no callees, except the trampoline under an __init__ (3.13+). */
            if (strcmp(function->bare_name, "__init__") != 0)
                drop_frames(out, start);
            if (out->count > start && step->anchor)
                out->frames[out->count - 1].anchor = step->anchor;
            continue;
        }
        /* The frame was read while another call took its place, so its callees are in doubt too. */
        if (function && step->offset >= function->code.end_offset) {
            drop_frames(out, start);
            out->moving = true;
            continue;
        }
        frame = &out->frames[out->count++];
        *frame = (struct python_frame){
            .address = step->frame,
            .code = step->code,
            .function = function,
            .offset = step->offset,
            .line = function ? python_code_line(&function->code, step->offset) : 0,
            .is_entry = step->is_entry,
            .above_shim = step->above_shim,
            .anchor = step->anchor,
        };
        if (function && reader->locals_detail > 0 && !step->is_compiled &&
            python_locals_read(&reader->memory, step->frame, step->code, reader->locals_detail,
                               &frame->locals) < 0)
            return -ENOMEM;
    }
    return 0;
}

int python_stack_add_chain(struct python_reader *reader, uint64_t frame, uint64_t last,
                           struct python_stack *out)
{
    auto_with(steps_release) struct steps steps = {0};
    int result = walk(reader, frame, last, &steps);

    return result < 0 ? result : add_frames(reader, &steps, 0, out);
}

/* From 3.11 a stack starts with a call from C or in compiled code. Else a link is unwritten. */
static bool is_root(const struct step *step)
{
    return step->is_entry || step->above_shim || step->is_compiled;
}

static int walk_thread(struct python_reader *reader, uint64_t state, struct steps *out)
{
    const struct layout *layout = reader->memory.walk;
    int result = walk(reader, python_current_frame(&reader->memory, state), 0, out);

    if (layout->frame_is_entry) {
        uint64_t cframe = python_word(&reader->memory, state, layout->thread_frame);

        for (size_t i = 0; i < out->count; i++) {
            if (out->items[i].is_entry) {
                out->items[i].anchor = cframe;
                cframe = python_word(&reader->memory, cframe, layout->cframe_previous);
            }
        }
    }
    if (out->count > 0 && !out->too_deep)
        out->broken |= !is_root(&out->items[out->count - 1]);
    return result;
}

/* How many frames at the root end two walks agree on. Only a leaf may have moved on in its code. */
static size_t count_agreeing(const struct steps *a, const struct steps *b)
{
    size_t count = 0;

    for (; count < a->count && count < b->count; count++) {
        const struct step *left = &a->items[a->count - 1 - count];
        const struct step *right = &b->items[b->count - 1 - count];

        if (left->frame != right->frame || left->code != right->code)
            break;
        if (left->offset != right->offset)
            return count + 1;
    }
    return count;
}

/*
 * The thread runs on between the reading of its leaf's address and that of its frames. So ended
 * frames can seem to be callees of newer ones, and in a tight loop two walks can agree on that.
 * In a sound walk the leaf executes, and no frame that the interpreter has left for a callee does.
 */
static bool is_sound(const struct steps *steps)
{
    for (size_t i = 1; i < steps->count; i++) {
        const struct step *callee = &steps->items[i - 1];

        if (steps->items[i].phase == PHASE_EXECUTING && callee->is_on_data_stack &&
            !is_root(callee))
            return false;
    }
    return !steps->broken && (steps->count == 0 || steps->items[0].phase != PHASE_CALLING_OR_ENDED);
}

static bool has_root(const struct steps *steps)
{
    return steps->count > 0 && !steps->broken;
}

int python_stack_add_thread(struct python_reader *reader, uint64_t state, struct python_stack *out)
{
    /* `best` is the latest sound walk, or else the latest that has a root, or else the latest. */
    auto_with(steps_release) struct steps best = {0}, other = {0};
    int result = walk_thread(reader, state, &best);
    size_t agreeing = 0;
    bool differ = false;

    for (int walks = 1; result == 0 && walks < MAX_WALKS; walks++) {
        /* The first walk may use pages left from another thread's, since this one checks it. */
        remote_refresh(&reader->memory.remote);
        result = walk_thread(reader, state, &other);
        /* A walk that found no root says nothing of which frames stayed. */
        differ = has_root(&best) && !has_root(&other);
        if (differ)
            continue;
        if (is_sound(&other) || !is_sound(&best) || !has_root(&best)) {
            struct steps earlier = best;

            best = other;
            other = earlier;
        }
        agreeing = count_agreeing(&best, &other);
        differ = agreeing < best.count || agreeing < other.count || best.broken != other.broken;
        if (!differ && is_sound(&best))
            break;
    }
    out->moving |= differ;
    return result < 0 ? result : add_frames(reader, &best, best.count - agreeing, out);
}

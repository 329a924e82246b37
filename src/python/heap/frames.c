/* The variables of functions: in closures, generators and frame objects, and on threads' stacks. */
#include <errno.h>

#include "python/heap/walk.h"

#define CO_COROUTINE 0x80
#define MAX_SLOTS 4096
#define MAX_FRAMES 4096

/* The names of one code object's variables. */
struct code_steps {
    uint32_t function;   /* its qualified name */
    uint32_t stack_step; /* to the operands of the frame's value stack */
    uint32_t stack_size;
    uint32_t count;
    uint32_t steps[]; /* by slot: `handle.<locals>.rows` */
};

static uint32_t name_of_text(struct walk *walk, uint64_t string)
{
    auto_buffer struct buffer text = {0};

    python_read_text(&walk->memory, string, &text);
    return heap_name(walk->paths, "%s", text.size > 0 ? text.data : "?");
}

/* Before 3.11 the slots of cells, then those of free variables, follow the locals. */
static size_t read_slot_names(struct walk *walk, uint64_t code, uint64_t names[MAX_SLOTS])
{
    struct python_memory *memory = &walk->memory;
    const uint16_t fields[] = {memory->inspection->code_local_names,
                               memory->inspection->code_cell_names,
                               memory->inspection->code_free_names};
    size_t count = 0;

    for (size_t i = 0; i < ARRAY_SIZE(fields) && fields[i]; i++)
        count += python_read_tuple(memory, python_word(memory, code, fields[i]), names + count,
                                   MAX_SLOTS - count);
    return count;
}

/* Not inlined, so that the names are not on the stack during nested visits. */
__attribute__((noinline)) static const struct code_steps *describe_code(struct walk *walk,
                                                                        uint64_t code)
{
    struct python_memory *memory = &walk->memory;
    struct heap_paths *paths = walk->paths;
    uint64_t names[MAX_SLOTS];
    size_t count = read_slot_names(walk, code, names);
    struct code_steps *steps =
        idmap_get_or_new(&walk->locals, code, sizeof(*steps) + count * sizeof(steps->steps[0]));

    if (!steps) {
        walk_fail(walk, -ENOMEM);
        return NULL;
    }
    walk_spend(walk, (int64_t)count);
    steps->function = name_of_text(walk, python_word(memory, code, memory->walk->code_name));
    steps->stack_step = heap_name(paths, "%s.<stack>", heap_name_text(paths, steps->function));
    steps->stack_size = (uint32_t)python_int(memory, code, walk->locks->code_stack_size);
    steps->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        uint32_t name = heap_identifier(walk, names[i]);

        steps->steps[i] =
            name ? heap_name(paths, "%s.<locals>.%s", heap_name_text(paths, steps->function),
                             heap_name_text(paths, name))
                 : steps->stack_step;
    }
    return steps;
}

/* Returns NULL if there is no code object. */
static const struct code_steps *steps_of(struct walk *walk, uint64_t code)
{
    const struct code_steps *steps = idmap_pointer(&walk->locals, code);

    if (steps || python_type_of(&walk->memory, code) != walk->runtime->code_type)
        return steps;
    return describe_code(walk, code);
}

/* The cells of a function's closure are named after the last slots of its code. */
void heap_visit_function(struct walk *walk, struct heap_object *function)
{
    const struct object_layout *objects = walk->memory.objects;
    uint64_t address = walk_field(walk, function, objects->function_closure), count;
    const struct code_steps *steps;
    struct heap_object closure;

    if (!address || walk->suspects ||
        !(steps = steps_of(walk, walk_field(walk, function, objects->function_code))) ||
        !walk_claim(walk, function->path, address, KIND_TUPLE, &closure))
        return;
    count = walk_field(walk, &closure, objects->object_size);
    if (count > steps->count)
        count = 0;
    walk_add_block(walk, &closure, address,
                   closure.type->header_bytes + closure.type->basic_bytes + 8 * count);
    for (uint64_t i = 0; i < count; i++)
        walk_follow(walk, function->path, steps->steps[steps->count - count + i],
                    walk_field(walk, &closure, objects->tuple_items + 8 * i), REFERENCE_SURE);
    walk_charge(walk, &closure);
}

/* A copy of the start of an interpreter's frame, which before 3.11 is a frame object. */
struct frame {
    uint64_t address;
    const struct code_steps *steps;
    uint8_t copy[FIELD_REACH];
};

static bool read_frame(struct walk *walk, uint64_t address, struct frame *out)
{
    const struct layout *layout = walk->memory.walk;

    out->address = address;
    out->steps = NULL;
    if (resident_read(&walk->pages, address, out->copy, layout->frame_bytes) < 0)
        return false;
    if (!frame_is_shim(layout, out->copy) && !frame_is_compiled(layout, out->copy))
        out->steps = steps_of(walk, frame_code(layout, out->copy));
    return true;
}

/* A running frame does not save the top of its value stack, so its operands are not followed. */
static void follow_frame(struct walk *walk, uint32_t path, const struct frame *frame,
                         bool is_running)
{
    struct python_memory *memory = &walk->memory;
    const struct code_steps *steps = frame->steps;
    uint64_t first = frame->address + memory->walk->frame_locals, count = steps->count;
    uint64_t end = value_stack_end(memory->walk, memory->inspection, frame->address, frame->copy);
    enum reference trust = is_running ? REFERENCE_GUESSED : REFERENCE_SURE;

    if (!is_running && end >= first && (end - first) / 8 <= count + steps->stack_size)
        count = (end - first) / 8;
    for (uint64_t i = 0; i < count && walk_spend(walk, 1); i++) {
        uint64_t slot = 0;

        resident_read(&walk->pages, first + 8 * i, &slot, 8);
        walk_follow(walk, path, i < steps->count ? steps->steps[i] : steps->stack_step,
                    slot_object(slot), trust);
    }
    walk_follow(walk, path, steps->stack_step,
                python_word(memory, frame->address, walk->layout->frame_namespace),
                REFERENCE_GUESSED);
    if (memory->walk->frame_function)
        walk_follow(walk, path, 0, slot_object(field64(frame->copy, memory->walk->frame_function)),
                    REFERENCE_GUESSED);
}

static void add_with_slots(struct walk *walk, struct heap_object *object, uint64_t slots)
{
    walk_add_block(walk, object, object->address,
                   object->type->header_bytes + object->type->basic_bytes + 8 * slots);
}

void heap_visit_generator(struct walk *walk, struct heap_object *generator)
{
    const struct inspection_layout *layout = walk->memory.inspection;
    struct frame frame;
    bool has_frame;

    /* The generator's code, names and exception. From 3.11 its frame lies after those. */
    for (uint64_t offset = walk->memory.objects->object_bytes;
         offset <
         (layout->generator_state ? layout->generator_state & ~7U : generator->type->basic_bytes);
         offset += 8) {
        if (offset != generator->type->weak_list_offset)
            walk_follow(walk, generator->path, 0, walk_field(walk, generator, offset),
                        REFERENCE_GUESSED);
    }
    has_frame = layout->generator_state &&
                read_frame(walk, generator->address + layout->generator_frame, &frame) &&
                frame.steps;
    add_with_slots(walk, generator, has_frame ? frame.steps->count + frame.steps->stack_size : 0);
    if (has_frame &&
        (int8_t)walk_field(walk, generator, layout->generator_state) < layout->state_finished)
        follow_frame(walk, generator->path, &frame, false);
}

void heap_visit_frame_object(struct walk *walk, struct heap_object *object)
{
    uint16_t pointer = walk->memory.inspection->frame_object_frame;
    uint64_t address = pointer ? walk_field(walk, object, pointer) : object->address;
    struct frame frame;

    if (!read_frame(walk, address, &frame) || !frame.steps)
        return add_with_slots(walk, object, 0);
    add_with_slots(walk, object, (uint64_t)frame.steps->count + frame.steps->stack_size);
    /* From 3.11 the variables are a thread's or a generator's until the function returns. */
    if (!pointer || address == object->address + walk->layout->frame_object_data)
        follow_frame(walk, object->path, &frame, false);
    walk_follow(
        walk, object->path, 0,
        walk_field(walk, object,
                   pointer ? walk->layout->frame_object_back : walk->memory.walk->frame_previous),
        REFERENCE_GUESSED);
}

static size_t list_frames(struct walk *walk, uint64_t state, uint64_t frames[MAX_FRAMES])
{
    struct python_memory *memory = &walk->memory;
    uint64_t frame = python_current_frame(memory, state);
    size_t count = 0;

    for (; frame && count < MAX_FRAMES && walk_spend(walk, 1); count++) {
        frames[count] = frame;
        frame = python_word(memory, frame, memory->walk->frame_previous);
    }
    return count;
}

/* A caller outlasts its callees, so it goes first. A coroutine's variables are left to its task. */
void heap_add_thread(struct walk *walk, uint64_t state)
{
    struct python_memory *memory = &walk->memory;
    uint32_t root = walk_root(walk, ROOT_THREADS, TIER_THREAD, 0), rank = 0;
    uint64_t frames[MAX_FRAMES];

    walk_follow(walk, root, heap_name(walk->paths, "<thread state>"),
                python_word(memory, state, walk->layout->thread_dict), REFERENCE_GUESSED);
    walk_follow(walk, walk_root(walk, ROOT_THREADS, TIER_CALLEE, 0),
                heap_name(walk->paths, "<context>"),
                python_word(memory, state, memory->inspection->thread_context), REFERENCE_GUESSED);
    for (size_t count = list_frames(walk, state, frames); count > 0; count--) {
        struct frame frame;

        if (!read_frame(walk, frames[count - 1], &frame) || !frame.steps)
            continue;
        if (python_int(memory, frame_code(memory->walk, frame.copy), memory->objects->code_flags) &
            CO_COROUTINE) {
            root = walk_root(walk, ROOT_THREADS, TIER_CALLEE, 0);
            continue;
        }
        if (!root)
            return;
        /* The paths that are new here inherit this rank. */
        walk->paths->items[root].rank = ++rank;
        follow_frame(walk, root, &frame, true);
        walk->paths->items[root].rank = 0;
        if (!(memory->walk->flags & LAYOUT_DATA_STACK))
            walk_queue(walk, walk_root(walk, ROOT_THREADS, TIER_INTERPRETER, PATH_IS_FLAT),
                       frame.address, REFERENCE_GUESSED);
    }
}

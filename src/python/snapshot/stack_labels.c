/* Runs the reader of include/labels/ in user space, with a labeller's address as its handle. */
#include "python/snapshot/stack_labels.h"

#include "labels/endpoint.h"
#include "labels/variables.h"
#include "python/detect/bpf_offsets.h"
#include "python/frameworks/labels.h"
#include "python/object/dict.h"

#define MEMO_PAIRS 256
#define MAX_BASES 32

struct stack_labeller {
    struct label_reader reader;
    struct python_memory *memory;
    const struct label_choice *choice;
    struct label_rules rules;
    struct memo_pair memos[MEMO_PAIRS];
};

WALK_INLINE struct label_reader *reader_at(uint64_t handle)
{
    return (struct label_reader *)(uintptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
}

WALK_INLINE const volatile struct label_rules *reader_rules(const struct label_reader *reader)
{
    return &((const struct stack_labeller *)reader)->rules;
}

WALK_INLINE struct memo_pair *reader_memos(struct label_reader *reader, uint32_t slot)
{
    return &((struct stack_labeller *)reader)->memos[slot % MEMO_PAIRS];
}

WALK_INLINE bool reader_read(struct label_reader *reader, void *out, uint64_t bytes,
                             uint64_t address)
{
    if (remote_read(&((struct stack_labeller *)reader)->memory->remote, address, out, bytes) == 0)
        return true;
    memset(out, 0, bytes);
    return false;
}

struct stack_labeller *stack_labeller_new(struct python_reader *reader,
                                          const struct label_choice *choice)
{
    struct stack_labeller *labeller = aligned_alloc(CACHE_LINE_BYTES, sizeof(*labeller));
    struct build_layout build;

    if (!labeller)
        return NULL;
    memset(labeller, 0, sizeof(*labeller));
    labeller->memory = &reader->memory;
    labeller->choice = choice;
    labeller->reader.code_type = reader->runtime->code_type;
    rules_compile(choice, NULL, &labeller->rules);
    python_describe_for_bpf(reader->runtime, &build);
    reader_use_build(&labeller->reader, &build);
    return labeller;
}

static uint32_t role_of(const struct stack_labeller *labeller, const struct python_frame *frame)
{
    const struct python_function *function = frame->function;

    if (!function || python_frame_is_native(frame))
        return 0;
    return role_named(&labeller->rules,
                      rules_hash(function->code.module, strlen(function->code.module)),
                      rules_hash(function->bare_name, strlen(function->bare_name)));
}

static void read_endpoint(struct stack_labeller *labeller, const struct python_stack *stack)
{
    struct label_reader *reader = &labeller->reader;

    begin_endpoint(reader);
    for (size_t i = stack->count; i-- > 0;) {
        const struct python_frame *frame = &stack->frames[i];
        uint32_t role = role_of(labeller, frame);

        if (role && offer_frame((uintptr_t)reader, reader, role, frame->address, frame->code))
            break;
    }
    end_endpoint((uintptr_t)reader, reader);
}

void stack_labeller_apply(struct stack_labeller *labeller, uint64_t context,
                          struct python_stack *stack)
{
    struct label_reader *reader = &labeller->reader;
    auto_buffer struct buffer list = {0};

    if (reader->layout.flags & LAYOUT_BYTE_STRINGS)
        return;
    reader->context.label_count = 0;
    if (context && labeller->rules.variables[0].first_step)
        read_context((uintptr_t)reader, reader, context);
    read_endpoint(labeller, stack);
    python_labels_decode(labeller->choice, &reader->context, sizeof(reader->context), &list);
    if (!list.failed)
        stack->labels = take_ptr(list.data);
}

/* Starts a step that belongs to no rule. Its memos go by its name, kind and subject. */
static struct label_reader *begin_step(struct python_reader *from, enum step_kind kind,
                                       uint64_t name, uint64_t subject)
{
    struct label_reader *reader = &from->labeller->reader;

    reader->step = (struct rule_step){.name = name, .kind = kind, .max_bytes = MAX_STEP_NAME_BYTES};
    reader->step_index = (uint32_t)hash_add(hash_add(name, kind), subject) | 1U << 31;
    return reader;
}

static uint64_t read_variable(struct python_reader *from, const struct python_frame *frame,
                              uint64_t name)
{
    struct label_reader *reader = begin_step(from, STEP_LOCAL, name, frame->code);

    reader->frame = frame->address;
    reader->code = frame->code;
    return read_local((uintptr_t)reader, reader);
}

uint64_t python_variable(struct python_reader *reader, const struct python_frame *frame,
                         const char *name)
{
    return frame ? read_variable(reader, frame, rules_hash(name, strlen(name))) : 0;
}

/* By its name, since an argument that a closure captures has moved into a cell. */
uint64_t python_argument(struct python_reader *reader, const struct python_frame *frame,
                         size_t index)
{
    struct python_memory *memory = &reader->memory;
    struct label_reader *names = &reader->labeller->reader;
    uint64_t tuple = python_word(memory, frame->code, memory->inspection->code_local_names);
    uint64_t name = python_word(memory, tuple, memory->objects->tuple_items + 8 * index);

    return read_variable(reader, frame, name_hash((uintptr_t)names, names, name));
}

/* The offset of a slot that the type or one of its bases declares, or 0. */
static uint64_t find_slot(struct python_memory *memory, uint64_t type, const char *name)
{
    uint64_t bases[MAX_BASES];
    size_t count = python_read_mro(memory, type, bases, MAX_BASES);

    for (size_t i = 0; i < count; i++) {
        uint64_t found =
            python_word(memory, bases[i], memory->objects->type_flags) & TYPE_ON_HEAP
                ? python_dict_get(memory, python_word(memory, bases[i], memory->objects->type_dict),
                                  name)
                : 0;

        if (python_is_exactly(memory, found, "member_descriptor"))
            return python_word(
                memory,
                python_word(memory, found, memory->objects->object_bytes + DESCRIPTOR_MEMBER),
                MEMBER_OFFSET);
    }
    return 0;
}

uint64_t python_member(struct python_reader *from, uint64_t object, const char *name)
{
    uint64_t type = python_type_of(&from->memory, object), hash = rules_hash(name, strlen(name));
    struct label_reader *reader = begin_step(from, STEP_ATTRIBUTE, hash, type);

    reader->object = object;
    if (!type || step_by_name((uintptr_t)reader, reader))
        return type ? reader->object : 0;

    struct idmap_entry *slot = idmap_insert(&from->slots, hash_add(hash, type) | 1);

    if (slot && !slot->number)
        slot->number = 1 + find_slot(&from->memory, type, name);
    return slot && slot->number > 1 ? python_word(&from->memory, object, slot->number - 1) : 0;
}

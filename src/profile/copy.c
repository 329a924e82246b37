/* Copies entries from one profile into another. */
#include "profile/copy.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "profile/reader.h"

void profile_copy_release(struct profile_copy *copy)
{
    idmap_release(&copy->frames);
    idmap_release(&copy->label_sets);
    idmap_release(&copy->stacks);
    free(copy->pending);
}

/* Notes that `key` was copied as `id`, and returns `id`. A failure passes through. */
static int remember(struct idmap *map, uint64_t key, int id)
{
    struct idmap_entry *entry;

    if (id < 0)
        return id;
    entry = idmap_insert(map, key);
    if (!entry)
        return -ENOMEM;
    entry->number = (uint64_t)id;
    return id;
}

static int copy_string(struct profile_copy *copy, uint32_t string)
{
    const char *text = profile_get_string(copy->from, string);

    return profile_intern_string(copy->to, text, strlen(text));
}

static int translate_pair(struct profile_copy *copy, uint32_t *first, uint32_t *second)
{
    int first_id = copy_string(copy, *first);
    int second_id = first_id < 0 ? first_id : copy_string(copy, *second);

    if (second_id < 0)
        return second_id;
    *first = (uint32_t)first_id;
    *second = (uint32_t)second_id;
    return 0;
}

int profile_copy_header(struct profile_copy *copy)
{
    struct profile_header header = *profile_get_header(copy->from);
    int result = translate_pair(copy, &header.period_type.type, &header.period_type.unit);

    if (result == 0)
        result = translate_pair(copy, &header.shown_type, &header.note);
    if (result == 0)
        result = translate_pair(copy, &header.title, &(uint32_t){0});
    for (size_t i = 0; result == 0 && i < header.value_count; i++)
        result = translate_pair(copy, &header.value_types[i].type, &header.value_types[i].unit);
    return result < 0 ? result : profile_set_header(copy->to, &header);
}

int profile_copy_labels(struct profile_copy *copy, uint32_t labels)
{
    const struct idmap_entry *known = idmap_find(&copy->label_sets, labels + UINT64_C(1));
    struct profile_label copied[PROFILE_MAX_LABELS];
    const struct profile_label *set;
    size_t count;

    if (known)
        return (int)known->number;
    set = profile_get_labels(copy->from, labels, &count);
    for (size_t i = 0; i < count; i++) {
        int result;

        copied[i] = set[i];
        result = translate_pair(copy, &copied[i].key, &copied[i].value);
        if (result < 0)
            return result;
    }
    return remember(&copy->label_sets, labels + UINT64_C(1),
                    profile_intern_labels(copy->to, copied, count));
}

int profile_copy_frame(struct profile_copy *copy, uint32_t id)
{
    const struct idmap_entry *known = idmap_find(&copy->frames, id + UINT64_C(1));
    struct profile_function function;
    struct profile_frame frame;
    int result;

    if (known)
        return (int)known->number;
    frame = *profile_get_frame(copy->from, id);
    function = *profile_get_function(copy->from, frame.function);
    if (copy->lines != PROFILE_LINES_CURRENT)
        frame.line = copy->lines == PROFILE_LINES_FIRST ? function.first_line : 0;
    if (copy->full_paths && function.path)
        function.short_path = function.path;

    result = translate_pair(copy, &function.name, &function.module);
    if (result >= 0)
        result = translate_pair(copy, &function.path, &function.short_path);
    if (result >= 0 && (result = copy_string(copy, function.build_id)) >= 0)
        function.build_id = (uint32_t)result;
    if (result >= 0)
        result = profile_intern_function(copy->to, &function);
    if (result >= 0)
        result = profile_intern_frame(copy->to, (uint32_t)result, frame.line);
    return remember(&copy->frames, id + UINT64_C(1), result);
}

static uint64_t stack_key(uint32_t root, uint32_t stack)
{
    return (uint64_t)root << 32 | stack;
}

static int push_frame(struct profile_copy *copy, int caller, uint32_t frame)
{
    int copied;

    if (profile_frame_function(copy->from, frame)->kind == PROFILE_GROUP)
        return caller;
    copied = copy->choose_frame ? copy->choose_frame(copy, frame, copy->context)
                                : profile_copy_frame(copy, frame);
    return copied < 0 ? copied : profile_intern_stack(copy->to, (uint32_t)caller, (uint32_t)copied);
}

int profile_copy_stack(struct profile_copy *copy, uint32_t root, uint32_t stack)
{
    int copied = (int)root;
    size_t count = 0;

    for (; stack != 0; stack = profile_get_stack(copy->from, stack)->caller) {
        const struct idmap_entry *known = idmap_find(&copy->stacks, stack_key(root, stack));

        if (known) {
            copied = (int)known->number;
            break;
        }
        if (array_reserve(copy->pending, copy->pending_capacity, count + 1) < 0)
            return -ENOMEM;
        copy->pending[count++] = stack;
    }
    while (count > 0 && copied >= 0) {
        stack = copy->pending[--count];
        copied = push_frame(copy, copied, profile_get_stack(copy->from, stack)->frame);
        copied = remember(&copy->stacks, stack_key(root, stack), copied);
    }
    return copied;
}

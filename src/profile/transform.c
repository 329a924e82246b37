/* Copies samples, and what they refer to, from one profile into another. */
#include "profile/transform.h"

#include <errno.h>

#include "base/array.h"

/* From this many stacks on, a hash map of them would outweigh both profiles. */
#define MANY_STACKS (1 << 17)

void transform_release(struct transform *transform)
{
    idmap_release(&transform->memo.frames);
    idmap_release(&transform->memo.label_sets);
    idmap_release(&transform->memo.hooked_label_sets);
    idmap_release(&transform->memo.stacks);
    free(transform->memo.by_stack);
    free(transform->memo.pending);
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

/* Returns `result` if that is a failure, so that a row of calls needs one check. */
static int copy_string(struct transform *transform, uint32_t *string, int result)
{
    if (result >= 0)
        result = profile_intern_text(transform->to, profile_get_string(transform->from, *string));
    *string = (uint32_t)result;
    return result;
}

int transform_header(struct transform *transform)
{
    struct profile_header header = *profile_get_header(transform->from);
    int result = copy_string(transform, &header.period_type.type, 0);

    result = copy_string(transform, &header.period_type.unit, result);
    result = copy_string(transform, &header.shown_type, result);
    result = copy_string(transform, &header.note, result);
    result = copy_string(transform, &header.title, result);
    for (size_t i = 0; i < header.value_count; i++) {
        result = copy_string(transform, &header.value_types[i].type, result);
        result = copy_string(transform, &header.value_types[i].unit, result);
    }
    return result < 0 ? result : profile_set_header(transform->to, &header);
}

int transform_labels(struct transform *transform, uint32_t labels)
{
    const struct idmap_entry *known = idmap_find(&transform->memo.label_sets, labels + UINT64_C(1));
    struct profile_label copied[PROFILE_MAX_LABELS];
    const struct profile_label *set;
    size_t count;
    int result = 0;

    if (known)
        return (int)known->number;
    set = profile_get_labels(transform->from, labels, &count);
    for (size_t i = 0; i < count; i++) {
        copied[i] = set[i];
        result = copy_string(transform, &copied[i].key, result);
        result = copy_string(transform, &copied[i].value, result);
    }
    if (result >= 0)
        result = profile_intern_labels(transform->to, copied, count);
    return remember(&transform->memo.label_sets, labels + UINT64_C(1), result);
}

int transform_frame(struct transform *transform, uint32_t id)
{
    const struct idmap_entry *known = idmap_find(&transform->memo.frames, id + UINT64_C(1));
    struct profile_function function;
    struct profile_frame frame;
    int result;

    if (known)
        return (int)known->number;
    frame = *profile_get_frame(transform->from, id);
    function = *profile_get_function(transform->from, frame.function);
    if (transform->rules.lines != PROFILE_LINES_CURRENT)
        frame.line = transform->rules.lines == PROFILE_LINES_FIRST ? function.first_line : 0;
    if (transform->rules.full_paths && function.path)
        function.short_path = function.path;

    result = copy_string(transform, &function.name, 0);
    result = copy_string(transform, &function.module, result);
    result = copy_string(transform, &function.path, result);
    result = copy_string(transform, &function.short_path, result);
    result = copy_string(transform, &function.build_id, result);
    if (result >= 0)
        result = profile_intern_line(transform->to, &function, frame.line);
    return remember(&transform->memo.frames, id + UINT64_C(1), result);
}

static uint64_t stack_key(uint32_t root, uint32_t stack)
{
    return (uint64_t)root << 32 | stack;
}

/* Returns the copy of `stack` on top of `root`, or -ENOENT. */
static int find_stack(const struct transform *transform, uint32_t root, uint32_t stack)
{
    const struct idmap_entry *known;

    if (stack < transform->memo.by_stack_count) {
        struct copied_stack slot = transform->memo.by_stack[stack];

        if (slot.copy != 0 && slot.root == root)
            return (int)slot.copy;
    }
    known = idmap_find(&transform->memo.stacks, stack_key(root, stack));
    return known ? (int)known->number : -ENOENT;
}

/* Once the map is full, a copy replaces that under another root, which can be made again. */
static int remember_stack(struct transform *transform, uint32_t root, uint32_t stack, int copy)
{
    if (copy <= 0 || stack >= transform->memo.by_stack_count ||
        (transform->memo.by_stack[stack].copy != 0 && transform->memo.stacks.count < MANY_STACKS))
        return remember(&transform->memo.stacks, stack_key(root, stack), copy);
    transform->memo.by_stack[stack] = (struct copied_stack){root, (uint32_t)copy};
    return copy;
}

static int push_frame(struct transform *transform, int caller, uint32_t frame)
{
    if (profile_frame_function(transform->from, frame)->kind == PROFILE_GROUP)
        return caller;
    if (transform->rules.push)
        return transform->rules.push(transform, (uint32_t)caller, frame);
    return profile_push_frame(transform->to, caller, transform_frame(transform, frame));
}

int transform_stack(struct transform *transform, uint32_t root, uint32_t stack)
{
    int copied = (int)root;
    size_t count = 0;

    for (; stack != 0; stack = profile_get_stack(transform->from, stack)->caller) {
        int known = find_stack(transform, root, stack);

        if (known >= 0) {
            copied = known;
            break;
        }
        if (array_reserve(transform->memo.pending, transform->memo.pending_capacity, count + 1) < 0)
            return -ENOMEM;
        transform->memo.pending[count++] = stack;
    }
    while (count > 0 && copied >= 0) {
        stack = transform->memo.pending[--count];
        copied = push_frame(transform, copied, profile_get_stack(transform->from, stack)->frame);
        copied = remember_stack(transform, root, stack, copied);
    }
    return copied;
}

static int copy_labels(struct transform *transform, uint32_t labels)
{
    struct idmap *memo = &transform->memo.hooked_label_sets;
    const struct idmap_entry *known;

    if (!transform->rules.labels)
        return transform_labels(transform, labels);
    known = idmap_find(memo, labels + UINT64_C(1));
    return known ? (int)known->number
                 : remember(memo, labels + UINT64_C(1), transform->rules.labels(transform, labels));
}

int transform_add(struct transform *transform, uint32_t stack, uint32_t labels,
                  const int64_t *values)
{
    const struct transform_rules *rules = &transform->rules;
    int new_labels = copy_labels(transform, labels);
    int new_stack;

    if (new_labels < 0)
        return new_labels;
    new_stack = rules->stack ? rules->stack(transform, stack, (uint32_t)new_labels)
                             : transform_stack(transform, 0, stack);
    if (new_stack < 0)
        return new_stack;
    return profile_add_sample(transform->to, (uint32_t)new_stack, (uint32_t)new_labels, values);
}

/* Returns the id of the copy plus one, or 0 if the sample is dropped. */
static int copy_sample(struct transform *transform, uint32_t id, size_t value_count)
{
    const struct profile_sample *sample = profile_get_sample(transform->from, id);
    int64_t changed[PROFILE_MAX_VALUES] = {0}, any = 0;
    const int64_t *values = transform->rules.values ? changed : sample->values;
    int copy;

    if (transform->rules.keeps && !transform->rules.keeps(transform, sample))
        return 0;
    if (transform->rules.values)
        transform->rules.values(transform, id, changed);
    for (size_t i = 0; i < value_count; i++)
        any |= values[i];
    if (any == 0)
        return 0;
    copy = transform_add(transform, sample->stack, sample->labels, values);
    return copy < 0 ? copy : copy + 1;
}

/* `copies` holds the result of copy_sample() for each sample of the source. */
static void copy_ticks(struct transform *transform, const uint32_t *copies)
{
    const struct profile_timeline *source = profile_get_timeline(transform->from);
    struct profile_timeline *timeline = profile_timeline(transform->to);
    uint64_t period_ns = profile_period_ns(transform->from);
    /* A timeline has one period for all of its ticks. */
    bool fits = period_ns == profile_period_ns(transform->to);

    timeline->limit = timeline->limit ?: source->limit;
    for (size_t i = 0; i < source->count; i++) {
        struct profile_tick tick = source->ticks[(source->oldest + i) % source->count];

        profile_tick_cut(&tick, period_ns, transform->rules.range);
        if (tick.count == 0 || copies[tick.sample] == 0)
            continue;
        tick.sample = copies[tick.sample] - 1;
        if (fits)
            profile_timeline_add(timeline, &tick);
        else
            timeline->dropped += tick.count;
    }
}

static int prepare_for_many_stacks(struct transform *transform)
{
    size_t count = profile_count(transform->from).stacks;

    if (count < MANY_STACKS || transform->rules.only || transform->rules.push ||
        transform->memo.by_stack)
        return 0;
    transform->memo.by_stack = calloc(count, sizeof(*transform->memo.by_stack));
    if (!transform->memo.by_stack)
        return -ENOMEM;
    transform->memo.by_stack_count = count;
    return 0;
}

int transform_samples(struct transform *transform)
{
    const struct transform_rules *rules = &transform->rules;
    size_t all = profile_count(transform->from).samples;
    size_t value_count = profile_get_header(transform->to)->value_count;
    bool timed = !rules->drops_timeline && profile_get_timeline(transform->from)->limit;
    auto_free uint32_t *copies = timed ? calloc(all + 1, sizeof(*copies)) : NULL;

    if ((timed && !copies) || prepare_for_many_stacks(transform) < 0)
        return -ENOMEM;
    for (uint32_t i = 0; i < (rules->only ? rules->only_count : all); i++) {
        uint32_t id = rules->only ? rules->only[i] : i;
        int copy = copy_sample(transform, id, value_count);

        if (copy < 0)
            return copy;
        if (timed)
            copies[id] = (uint32_t)copy;
    }
    if (timed)
        copy_ticks(transform, copies);
    return 0;
}

int profile_transform(const struct profile *from, const struct transform_rules *rules,
                      struct profile **out)
{
    auto_with(profile_freep) struct profile *to = NULL;
    int result = profile_new(rules->limit_bytes ?: PROFILE_UNLIMITED, &to);
    auto_with(transform_release) struct transform transform = {from, to, .rules = *rules};

    if (result == 0)
        result = transform_header(&transform);
    if (result == 0)
        result = transform_samples(&transform);
    if (result < 0)
        return result;
    if (!rules->drops_timeline)
        profile_timeline(to)->dropped = profile_get_timeline(from)->dropped;
    *out = take_ptr(to);
    return 0;
}

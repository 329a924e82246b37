/* Turns paths into stacks, and writes the account of the resident size. */
#include "cli/output/heap_profile.h"

#include <errno.h>
#include <limits.h>

#include "analysis/census/holders.h"
#include "base/amounts.h"
#include "base/array.h"
#include "base/clock.h"
#include "profile/labels.h"

/* Below this, native memory gets no remark: allocators move by as much on their own. */
#define MIN_NATIVE_BYTES (4 << 20)

int heap_profile_start(struct heap_profile *heap, bool is_change)
{
    const char *texts[] = {CENSUS_OBJECTS, "count", CENSUS_SPACE, "bytes"};
    uint32_t ids[ARRAY_SIZE(texts)];

    *heap = (struct heap_profile){.is_change = is_change,
                                  .start_unix_ns = clock_read_ns(CLOCK_REALTIME)};
    if (profile_new(PROFILE_UNLIMITED, &heap->profile) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        int id = profile_intern_text(heap->profile, texts[i]);

        if (id < 0)
            return id;
        ids[i] = (uint32_t)id;
    }
    return profile_set_header(
        heap->profile, &(struct profile_header){.value_types = {{ids[0], ids[1]}, {ids[2], ids[3]}},
                                                .value_count = 2});
}

void heap_profile_release(struct heap_profile *heap)
{
    profile_free(take_ptr(heap->profile));
}

/* What the conversion knows of one path. */
struct node {
    uint64_t weight; /* the bytes that it and those below it hold, or changed by */
    int stack;       /* 0 until it is needed */
};

struct conversion {
    struct profile *profile;
    const struct heap_paths *paths;
    struct node *nodes;
    uint64_t least_weight; /* of a path that is shown */
};

static size_t count_at_least(const struct conversion *conversion, uint64_t weight)
{
    size_t count = 0;

    for (size_t id = 1; id < conversion->paths->count; id++)
        count += conversion->nodes[id].weight >= weight;
    return count;
}

/* The threshold is a power of two, so that workers and later censuses mostly share it. */
static void weigh(struct conversion *conversion, const struct heap_census *census)
{
    const struct heap_paths *paths = conversion->paths;

    for (size_t i = 0; i < census->count; i++)
        conversion->nodes[census->rows[i].path].weight += (uint64_t)llabs(census->rows[i].bytes);
    for (size_t id = paths->count; id-- > 1;)
        conversion->nodes[paths->items[id].parent].weight += conversion->nodes[id].weight;
    conversion->least_weight = 1;
    while (count_at_least(conversion, conversion->least_weight) > HEAP_MAX_SHOWN_PATHS)
        conversion->least_weight *= 2;
}

/* A frame whose name has these three parts. A marker has no `path`. */
static int intern_named(const struct conversion *conversion, const char *first, const char *second,
                        const char *third, const struct heap_path *path)
{
    struct profile *profile = conversion->profile;
    auto_buffer struct buffer text = {0};

    buffer_printf(&text, "%s%s%s", first, second, third);

    int name = profile_intern_text(profile, buffer_string(&text));
    int file =
        profile_intern_text(profile, heap_name_text(conversion->paths, path ? path->file : 0));
    int short_file = profile_intern_text(
        profile, heap_name_text(conversion->paths, path ? path->short_file : 0));

    if (text.failed || name < 0 || file < 0 || short_file < 0)
        return -ENOMEM;
    return profile_intern_line(profile,
                               &(struct profile_function){path ? PROFILE_PYTHON : PROFILE_MARKER,
                                                          name, .path = file,
                                                          .short_path = short_file},
                               0);
}

/* A module has no frame, but is part of its variables' names. `shop.cart.*` has the small ones. */
static int stack_of(struct conversion *conversion, uint32_t id)
{
    const struct heap_paths *paths = conversion->paths;
    const struct heap_path *path = &paths->items[id], *parent = &paths->items[path->parent];
    const char *name = heap_name_text(paths, path->step);
    struct profile *profile = conversion->profile;
    struct node *node = &conversion->nodes[id];
    int caller = 0, frame;

    if (node->stack)
        return node->stack;
    if (path->parent && node->weight < conversion->least_weight)
        return node->stack = stack_of(conversion, path->parent);
    if (path->flags & PATH_IS_MODULE) {
        frame = intern_named(conversion, name, ".", "*", path);
    } else if (parent->flags & PATH_IS_MODULE) {
        frame = intern_named(conversion, heap_name_text(paths, parent->step), ".", name, path);
    } else {
        caller = path->parent ? stack_of(conversion, path->parent) : 0;
        frame = intern_named(conversion, name, "", "", path->parent ? path : NULL);
    }
    return node->stack = profile_push_frame(profile, caller, frame);
}

static int add_rows(struct heap_profile *heap, struct conversion *conversion,
                    const struct heap_census *census, uint32_t labels)
{
    auto_with(idmap_release) struct idmap type_frames = {0};

    array_for_each(row, census->rows, census->count) {
        struct idmap_entry *frame = idmap_insert(&type_frames, (uint64_t)row->type + 1);
        int result;

        if (!frame)
            return -ENOMEM;
        if (row->objects == 0 && row->bytes == 0)
            continue;
        if (!frame->number) {
            result = intern_named(conversion, CENSUS_TYPE_PREFIX,
                                  heap_name_text(conversion->paths, row->type), "]", NULL);
            if (result < 0)
                return result;
            frame->number = (uint64_t)result + 1;
        }
        result = profile_push_frame(heap->profile, stack_of(conversion, row->path),
                                    (int)frame->number - 1);
        if (result >= 0)
            result = profile_add(heap->profile, (uint32_t)result, labels,
                                 (const int64_t[]){row->objects, row->bytes});
        if (result < 0)
            return result;
        heap->objects += row->objects;
        heap->bytes += row->bytes;
    }
    return 0;
}

static int intern_labels(struct profile *profile, const struct scanned_process *process)
{
    const struct process_info *info = &process->info;
    char pid[16], node[HOST_NAME_MAX + 1] = "";

    snprintf(pid, sizeof(pid), "%d", process->pid);
    gethostname(node, sizeof(node) - 1);

    const char *texts[][2] = {
        {"service", info->service},
        {"service_env", info->service_env},
        {"pid", pid},
        {"python", python_build_version(process->runtime.build)},
        {"container_id", info->container_id},
        {"container", info->container},
        {"pod", info->pod},
        {"namespace", info->namespace},
        {"node", node},
    };
    struct profile_label labels[ARRAY_SIZE(texts)];

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        if (label_intern(profile, texts[i][0], texts[i][1] ?: "", &labels[i]) < 0)
            return -ENOMEM;
    }
    return profile_intern_labels(profile, labels, ARRAY_SIZE(labels));
}

int heap_profile_add(struct heap_profile *heap, const struct heap_result *result)
{
    const struct heap_census *census = result->census;
    auto_free struct node *nodes = calloc(result->paths->count + 1, sizeof(*nodes));
    struct conversion conversion = {heap->profile, result->paths, nodes, 0};
    int labels = intern_labels(heap->profile, result->process);

    if (!nodes || labels < 0)
        return -ENOMEM;
    weigh(&conversion, census);
    heap->processes++;
    heap->span_ns = result->span_ns > heap->span_ns ? result->span_ns : heap->span_ns;
    for (size_t i = 0; i < PART_COUNT; i++)
        heap->parts[i] += census->parts[i];
    heap->latest_resident_bytes += result->latest->parts[PART_RESIDENT];
    heap->counted += census->objects;
    heap->torn += census->torn;
    heap->swapped += census->swapped;
    return add_rows(heap, &conversion, census, (uint32_t)labels);
}

static void describe_totals(const struct heap_profile *heap, struct buffer *out)
{
    int64_t passing = heap->parts[PART_OBJECTS] + heap->parts[PART_ABSENT] - heap->bytes;

    if (heap->is_change)
        buffer_printf(out, CENSUS_CHANGE_TITLE " over %.1f s",
                      (double)heap->span_ns / (double)NS_PER_SECOND);
    else
        buffer_puts(out, "Census");
    buffer_printf(out, " of %zu process%s: %s in %s objects.", heap->processes,
                  heap->processes == 1 ? "" : "es",
                  amount_of_bytes(heap->bytes, heap->is_change).text,
                  amount_of_count(heap->objects, heap->is_change).text);
    if (heap->is_change && llabs(passing) >= HEAP_MIN_CHANGE_BYTES)
        buffer_printf(out, " Left out as short-lived or too small: %s.",
                      amount_of_bytes(passing, true).text);
}

static void describe_parts(const struct heap_profile *heap, struct buffer *out)
{
    static const char *const names[] = {
        [PART_OBJECTS] = "objects",
        [PART_OVERHEAD] = "their overhead",
        [PART_FREE] = "free in Python's allocator",
        [PART_NATIVE] = "native or unknown",
        [PART_MAPPED] = "files and shared memory",
    };
    _Static_assert(ARRAY_SIZE(names) == PART_RESIDENT, "a name for each part");
    const int64_t *parts = heap->parts;

    buffer_printf(out, " Resident %s", amount_of_bytes(parts[PART_RESIDENT], heap->is_change).text);
    if (heap->is_change)
        buffer_printf(out, " to %s", amount_of_bytes(heap->latest_resident_bytes, false).text);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        buffer_printf(out, "%s %s %s", i == 0 ? ":" : ",", names[i],
                      amount_of_bytes(parts[i], heap->is_change).text);
    buffer_putc(out, '.');
    if (llabs(parts[PART_ABSENT]) >= 1 << 20)
        buffer_printf(out, " Buffers that are untouched or swapped out, and so not resident: %s.",
                      amount_of_bytes(parts[PART_ABSENT], heap->is_change).text);
    if (parts[PART_SWAPPED] != 0)
        buffer_printf(out, " In swap: %s.",
                      amount_of_bytes(parts[PART_SWAPPED], heap->is_change).text);
}

static void describe_doubts(const struct heap_profile *heap, struct buffer *out)
{
    const int64_t *parts = heap->parts;

    if (parts[PART_NATIVE] >= MIN_NATIVE_BYTES &&
        2 * parts[PART_NATIVE] > parts[PART_RESIDENT] - parts[PART_MAPPED])
        buffer_printf(out,
                      " Most of %s is not in Python objects; `record --mode memory --native` shows "
                      "what touches new pages.",
                      heap->is_change ? "the growth" : "the private memory");
    if (heap->torn > 0)
        buffer_printf(out,
                      " References not followed, as they changed meanwhile: %s, beside %s "
                      "objects read.",
                      amount_of_count((int64_t)heap->torn, false).text,
                      amount_of_count((int64_t)heap->counted, false).text);
    if (heap->swapped > 0)
        buffer_printf(out, " References not followed, as they lead into swap: %s.",
                      amount_of_count((int64_t)heap->swapped, false).text);
}

int heap_profile_finish(struct heap_profile *heap)
{
    auto_buffer struct buffer title = {0};

    describe_totals(heap, &title);
    describe_parts(heap, &title);
    describe_doubts(heap, &title);
    profile_set_span(heap->profile, heap->start_unix_ns, heap->span_ns);
    return title.failed ? -ENOMEM : profile_set_title(heap->profile, title.data);
}

/*
 * Reads the files of Python's `pstats`, which cProfile, profile and profiling.sampling write. One
 * is a marshalled dict from (file, line, name) to (primitive calls, calls, own seconds, total
 * seconds, callers). The last is a dict with the same keys. In it cProfile has (calls, primitive
 * calls, own seconds, total seconds) under each caller, and the other two only a count.
 *
 * profiling.sampling adds the key ("__sampled__",). Its lines are current ones, and its two counts
 * are the samples with the line at the leaf and anywhere.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "base/text.h"
#include "format/import/builder.h"
#include "format/import/call_graph.h"
#include "format/import/marshal.h"
#include "format/readers.h"
#include "profile/reader.h"

#define FIGURE_COUNT 4
#define SAMPLED_KEY "__sampled__"
#define MAX_NAME_BYTES 4096

struct reader {
    struct profile *profile;
    struct marshal marshal;
    struct call_graph graph;
    struct idmap nodes; /* by frame plus one */
    bool is_sampled;
};

/* Of a function, or of its part under one caller. */
struct figures {
    int64_t count;   /* what the profile's first value counts */
    int64_t entries; /* what the counts under its callers add up to, with those as a root */
    int64_t own_ns, total_ns;
};

static void reader_release(struct reader *reader)
{
    marshal_release(&reader->marshal);
    call_graph_release(&reader->graph);
    idmap_release(&reader->nodes);
}

static int64_t at_least_0(int64_t value)
{
    return value > 0 ? value : 0;
}

/* The pure-Python profiler subtracts its own cost, and so may give a time just below 0. */
static int64_t natural_of(const struct marshal_value *value, double factor)
{
    double number = value->number * factor;

    return number > 0 && number < 0x1p62 ? (int64_t)(number + 0.5) : 0;
}

/* Reads the numbers that a tuple starts with. Returns the item after them, or NULL. */
static const struct marshal_value *read_numbers(const struct reader *reader,
                                                const struct marshal_value *tuple,
                                                int64_t out[FIGURE_COUNT])
{
    const struct marshal_value *item = marshal_first(&reader->marshal, tuple);

    for (size_t i = 0; i < FIGURE_COUNT; i++, item = marshal_next(&reader->marshal, item)) {
        if (tuple->kind != MARSHAL_TUPLE || item->kind != MARSHAL_NUMBER)
            return NULL;
        out[i] = natural_of(item, i < 2 ? 1 : NS_PER_SECOND);
    }
    return item;
}

static void copy_text(const struct marshal_value *text, struct buffer *out)
{
    text_append_valid(out, text->text, text->size < MAX_NAME_BYTES ? text->size : MAX_NAME_BYTES);
}

static int read_frame(const struct reader *reader, const struct marshal_value *key)
{
    const struct marshal_value *file = marshal_first(&reader->marshal, key);
    const struct marshal_value *line = marshal_next(&reader->marshal, file);
    const struct marshal_value *name = marshal_next(&reader->marshal, line);
    auto_buffer struct buffer path = {0};
    auto_buffer struct buffer function = {0};

    if (file->kind != MARSHAL_TEXT || line->kind != MARSHAL_NUMBER || name->kind != MARSHAL_TEXT)
        return -EBADMSG;
    copy_text(file, &path);
    copy_text(name, &function);
    if (path.failed || function.failed)
        return -ENOMEM;

    /* "~" stands for no file, as with a function in C. */
    bool is_built_in = strcmp(buffer_string(&path), "~") == 0;
    int frame = builder_shortened_frame(reader->profile, buffer_string(&function),
                                        is_built_in ? "" : buffer_string(&path),
                                        (int32_t)(natural_of(line, 1) & INT32_MAX));

    if (frame < 0)
        return frame;

    struct profile_function described = *profile_frame_function(reader->profile, (uint32_t)frame);
    int32_t number = profile_get_frame(reader->profile, (uint32_t)frame)->line;

    /* Two methods of one name differ only in their first lines. */
    described.first_line = reader->is_sampled ? 0 : number;
    described.kind = is_built_in ? PROFILE_NATIVE : PROFILE_PYTHON;
    return profile_intern_line(reader->profile, &described, number);
}

/* The node of a key: 0 if it has no entry, as a caller that was running when profiling began. */
static int find_node(const struct reader *reader, const struct marshal_value *key)
{
    int frame = read_frame(reader, key);
    const struct idmap_entry *known =
        frame < 0 ? NULL : idmap_find(&reader->nodes, frame + UINT64_C(1));

    return frame < 0 ? frame : known ? (int)known->number : 0;
}

/* A bare count gets the same share of each of the function's figures. */
static int read_part(const struct reader *reader, const struct marshal_value *value,
                     const struct figures *whole, struct figures *out)
{
    int64_t numbers[FIGURE_COUNT];

    if (value->kind == MARSHAL_NUMBER) {
        int64_t entries = natural_of(value, 1);
        double share = (double)entries / (double)(whole->entries ?: 1);

        *out = (struct figures){profile_scale(whole->count, share), entries,
                                profile_scale(whole->own_ns, share),
                                profile_scale(whole->total_ns, share)};
        return 0;
    }
    if (!read_numbers(reader, value, numbers))
        return -EBADMSG;
    *out = (struct figures){numbers[0], numbers[0], numbers[2], numbers[3]};
    return 0;
}

static int64_t take_from(int64_t *rest, int64_t wanted)
{
    int64_t taken = wanted < *rest ? wanted : *rest;

    *rest -= taken;
    return taken;
}

/* Moves a part out of `rest`. The last one takes what rounding has left of the own figures. */
static int add_arc(struct reader *reader, uint32_t caller, uint32_t callee, struct figures part,
                   struct figures *rest)
{
    take_from(&rest->entries, part.entries);
    if (caller != callee)
        take_from(&rest->total_ns, part.total_ns);
    return call_graph_add_arc(
        &reader->graph,
        (struct call_arc){
            .caller = caller,
            .callee = callee,
            .count = take_from(&rest->count, rest->entries > 0 ? part.count : INT64_MAX),
            .own_ns = take_from(&rest->own_ns, rest->entries > 0 ? part.own_ns : INT64_MAX),
            .below_ns = at_least_0(part.total_ns - part.own_ns),
        });
}

static int read_entry(struct reader *reader, uint32_t node, const struct marshal_value *entry)
{
    const struct marshal *marshal = &reader->marshal;
    int64_t numbers[FIGURE_COUNT];
    const struct marshal_value *callers = read_numbers(reader, entry, numbers);
    int result = 0;

    /* References could repeat a dict, but a real file has fewer arcs than values. */
    if (!callers || callers->kind != MARSHAL_DICT || reader->graph.arc_count > marshal->count)
        return -EBADMSG;

    const struct figures whole = {numbers[reader->is_sampled ? 0 : 1], numbers[1], numbers[2],
                                  numbers[3]};
    struct figures rest = whole, part;

    for (const struct marshal_value *key = marshal_first(marshal, callers), *value;
         result == 0 && key->kind != MARSHAL_NOTHING; key = marshal_next(marshal, value)) {
        int caller = find_node(reader, key);

        value = marshal_next(marshal, key);
        result = caller < 0 ? caller : read_part(reader, value, &whole, &part);
        if (result == 0)
            result = add_arc(reader, (uint32_t)caller, node, part, &rest);
    }
    /* If all calls but those as a root were recursive, these hold all of its time. */
    if (!reader->is_sampled && rest.entries == numbers[0])
        rest.total_ns = whole.total_ns;
    if (result == 0 && (rest.entries > 0 || callers->size == 0))
        result = add_arc(reader, 0, node, rest, &rest);
    return result;
}

static bool is_sampled_key(const struct reader *reader, const struct marshal_value *key)
{
    const struct marshal_value *text = marshal_first(&reader->marshal, key);

    return key->size == 1 && text->kind == MARSHAL_TEXT && text->size == strlen(SAMPLED_KEY) &&
           memcmp(text->text, SAMPLED_KEY, text->size) == 0;
}

static int note_kind(struct reader *reader, uint32_t node, const struct marshal_value *key)
{
    (void)node;
    reader->is_sampled |= is_sampled_key(reader, key);
    return 0;
}

static int add_node(struct reader *reader, uint32_t node, const struct marshal_value *key)
{
    if (is_sampled_key(reader, key))
        return 0;

    int frame = read_frame(reader, key);
    struct idmap_entry *known =
        frame < 0 ? NULL : idmap_insert(&reader->nodes, frame + UINT64_C(1));

    if (!known)
        return frame < 0 ? frame : -ENOMEM;
    known->number = node;
    reader->graph.nodes[node].frame = (uint32_t)frame;
    return 0;
}

static int add_arcs(struct reader *reader, uint32_t node, const struct marshal_value *key)
{
    return is_sampled_key(reader, key)
               ? 0
               : read_entry(reader, node, marshal_next(&reader->marshal, key));
}

/* Entries are numbered from 1, as their nodes are. */
static int for_each_key(struct reader *reader,
                        int (*take)(struct reader *, uint32_t, const struct marshal_value *))
{
    const struct marshal *marshal = &reader->marshal;
    const struct marshal_value *key = marshal_first(marshal, &marshal->values[1]);
    int result = 0;

    for (uint32_t node = 1; result == 0 && node < reader->graph.node_count; node++) {
        result = take(reader, node, key);
        key = marshal_next(marshal, marshal_next(marshal, key));
    }
    return result;
}

/* The file does not say which time profiling.sampling has sampled. */
static int set_header(struct reader *reader)
{
    static const struct value_names sampled[] = {SAMPLE_COUNTS, {"time", "nanoseconds"}, {0}};
    static const struct value_names traced[] = {{"calls", "count"}, {"wall", "nanoseconds"}, {0}};
    int result = builder_set_types(reader->profile, reader->is_sampled ? sampled : traced, 1);

    profile_set_whole_runs(reader->profile, !reader->is_sampled);
    return result;
}

int import_pstats(struct import *import)
{
    auto_with(reader_release) struct reader reader = {.profile = import->profile};
    int result = marshal_parse(&reader.marshal, import->data, import->size);

    if (result == 0)
        result = call_graph_init(&reader.graph, reader.marshal.values[1].size / 2);
    if (result == 0)
        result = for_each_key(&reader, note_kind) ?: set_header(&reader);
    if (result == 0)
        result = for_each_key(&reader, add_node) ?: for_each_key(&reader, add_arcs);
    if (result == -EFBIG)
        return error_set(
            import->error, result,
            "it has more than %zu values, the limit for a file of pstats. Profile less code.",
            MARSHAL_MAX_VALUES);
    if (result == -EBADMSG)
        return error_set(
            import->error, result,
            "it starts like a file of cProfile, but is cut short or holds something "
            "else, as those of `python -m profile` do. Copy it again, or record with cProfile.");
    error_set(&import->caveat, 0,
              "it has only pairs of caller and callee. Own times are exact, but stacks are "
              "estimated from those pairs, and so are the totals around recursion and imports.");
    return result ?: call_graph_unfold(&reader.graph, import->profile);
}

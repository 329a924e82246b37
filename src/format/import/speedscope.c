/*
 * Reads speedscope's JSON. Each of its profiles is a thread, whose stacks are either listed with
 * their weights, or opened and closed by events. The order in time is not kept.
 */
#include <errno.h>
#include <jansson.h>
#include <math.h>

#include "base/array.h"
#include "base/text.h"
#include "format/import/builder.h"
#include "format/import/spellings.h"
#include "format/input_limits.h"
#include "format/readers.h"
#include "profile/reader.h"

struct unit {
    const char *name;
    struct value_names value;
    double factor;
};

static const struct unit units[] = {
    {"nanoseconds", {"time", "nanoseconds"}, 1},
    {"microseconds", {"time", "nanoseconds"}, 1e3},
    {"milliseconds", {"time", "nanoseconds"}, 1e6},
    {"seconds", {"time", "nanoseconds"}, 1e9},
    {"bytes", {"size", "bytes"}, 1},
    {"none", SAMPLE_COUNTS, 1},
};

struct reader {
    struct import *import;
    int *frames; /* by their index in the file */
    size_t frame_count;
    int64_t period_ns; /* 0 if the number of samples is not known */

    /* Of the thread that is being read. */
    const struct unit *unit;
    struct builder thread; /* has its labels, and no frame */
    struct open_frame {
        int frame;
        int stack;
    } * open; /* by events, from the root */
    size_t open_count, open_capacity;
};

static void reader_release(struct reader *reader)
{
    free(reader->frames);
    free(reader->open);
}

static int refuse(const struct reader *reader, const char *fault)
{
    return error_set(reader->import->error, -EBADMSG,
                     "it is speedscope's JSON, but %s. Copy or record it again.", fault);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

/* Returns a whole number, which JSON may also spell `12.0`. Anything else gives a negative one. */
static json_int_t whole_number(const json_t *number)
{
    double real = json_is_real(number) ? json_real_value(number) : -1;

    if (json_is_integer(number))
        return json_integer_value(number);
    return real >= 0 && real < 0x1p63 && real == floor(real) ? (json_int_t)real : -1;
}

static json_int_t natural_of(const json_t *object, const char *key)
{
    json_int_t number = whole_number(json_object_get(object, key));

    return number > 0 ? number : 0;
}

static bool is_time(const struct unit *unit)
{
    return strcmp(unit->value.unit, "nanoseconds") == 0;
}

static const struct unit *unit_of(const json_t *thread)
{
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (strcmp(text_of(thread, "unit"), units[i].name) == 0)
            return &units[i];
    }
    return NULL;
}

/* Returns the number in the profile's unit, or -1. Only time may have a fraction. */
static int64_t amount_of(const struct unit *unit, const json_t *number)
{
    double amount = json_number_value(number) * unit->factor;

    if (!json_is_number(number) || amount < 0 || amount >= 0x1p63 ||
        (!is_time(unit) && amount != floor(amount)))
        return -1;
    return json_is_integer(number) && unit->factor == 1 ? json_integer_value(number)
                                                        : llround(amount);
}

static int read_frames(struct reader *reader, const json_t *frames)
{
    struct profile *profile = reader->import->profile;

    reader->frame_count = json_array_size(frames);
    reader->frames = calloc(reader->frame_count + 1, sizeof(*reader->frames));
    if (!reader->frames)
        return -ENOMEM;
    for (size_t i = 0; i < reader->frame_count; i++) {
        const json_t *frame = json_array_get(frames, i);
        const char *name = text_of(frame, "name"), *path = text_of(frame, "file");
        json_int_t line = natural_of(frame, "line");
        int id = path[0] ? -ENOENT : spelling_read_py_spy_group(profile, name);

        if (id == -ENOENT)
            id = builder_shortened_frame(profile, name[0] ? name : "[unknown]", path,
                                         line > INT32_MAX ? 0 : (int32_t)line);
        if (id < 0)
            return id;
        reader->frames[i] = id;
    }
    return 0;
}

static int frame_at(const struct reader *reader, const json_t *number)
{
    json_int_t index = whole_number(number);

    if (index < 0 || (uint64_t)index >= reader->frame_count)
        return refuse(reader, "it refers to a frame that it does not have");
    return reader->frames[index];
}

/* If `*text` starts with `prefix` and an id, makes a label of that and moves past it. */
static void take_id(struct builder *thread, const char **text, const char *prefix, const char *key)
{
    if (spelling_numbered(*text, prefix) == 0)
        return;

    const char *id = *text + strlen(prefix);
    size_t size = strcspn(id, " ");

    builder_label(thread, key, id, size);
    *text = id + size + (id[size] == ' ');
}

/* py-spy's name for a thread is `Process 12 Thread 13 "main"`; leading parts are optional. */
static void label_as_py_spy(struct builder *thread, const char *name)
{
    take_id(thread, &name, "Process ", "pid");
    take_id(thread, &name, "Thread ", "tid");

    size_t quote = name[0] == '"' && text_ends_with(name + 1, "\"");

    builder_label(thread, "thread", name + quote, strlen(name) - 2 * quote);
}

/* Our name for a thread is `shop 12: main (13)`, or `main (13)` if there is one process. */
static void label_as_ours(struct builder *thread, const char *name)
{
    const char *colon = strstr(name, ": "), *end = name + strlen(name);
    const char *pid = colon ? memrchr(name, ' ', (size_t)(colon - name)) : NULL;

    if (pid && pid + spelling_numbered(pid, " ") == colon) {
        if (text_after(name, "process") != pid)
            builder_label(thread, "service", name, (size_t)(pid - name));
        builder_label(thread, "pid", pid + 1, (size_t)(colon - pid - 1));
        name = colon + 2;
    }

    const char *tid = spelling_find_location(name, end);

    if (!tid)
        return;
    builder_label(thread, "tid", tid + 2, (size_t)(end - tid - 3));
    if (text_after(name, "thread") != tid)
        builder_label(thread, "thread", name, (size_t)(tid - name));
}

static int add_sample(const struct reader *reader, struct builder *sample, int64_t amount)
{
    int64_t period_ns = reader->period_ns;

    /* Time without a stack is a gap, which speedscope leaves out of its totals too. */
    if (sample->stack == 0 && is_time(reader->unit))
        return 0;
    if (period_ns == 0)
        return builder_add(sample, &amount);
    return builder_add(sample, (int64_t[]){profile_sum(amount, period_ns / 2) / period_ns, amount});
}

static int read_sampled(const struct reader *reader, const json_t *thread)
{
    const json_t *samples = json_object_get(thread, "samples");
    const json_t *weights = json_object_get(thread, "weights");
    int result = 0;

    if (!json_is_array(samples) || json_array_size(samples) != json_array_size(weights))
        return refuse(reader, "it does not have one weight for each sample");
    for (size_t i = 0; result == 0 && i < json_array_size(samples); i++) {
        const json_t *stack = json_array_get(samples, i);
        int64_t amount = amount_of(reader->unit, json_array_get(weights, i));
        struct builder sample = reader->thread;

        if (!json_is_array(stack))
            return refuse(reader, "a sample is not a list of frames");
        if (amount < 0)
            return refuse(
                reader,
                "a weight is negative, too large, no number, or a fraction of what is no time");
        for (size_t j = 0; j < json_array_size(stack); j++)
            builder_push(&sample, frame_at(reader, json_array_get(stack, j)));
        result = add_sample(reader, &sample, amount);
    }
    return result;
}

static int open_stack(const struct reader *reader)
{
    return reader->open_count > 0 ? reader->open[reader->open_count - 1].stack : 0;
}

static int take_event(struct reader *reader, const json_t *event)
{
    const char *type = text_of(event, "type");
    int frame = frame_at(reader, json_object_get(event, "frame"));

    if (frame < 0)
        return frame;
    if (strcmp(type, "C") == 0 && reader->open_count > 0 &&
        reader->open[reader->open_count - 1].frame == frame) {
        reader->open_count--;
        return 0;
    }
    if (strcmp(type, "O") != 0)
        return refuse(reader, "an event neither opens a frame nor closes the innermost one");

    int stack = profile_push_frame(reader->import->profile, open_stack(reader), frame);

    if (stack < 0)
        return stack;
    if (array_reserve(reader->open, reader->open_capacity, reader->open_count + 1) < 0)
        return -ENOMEM;
    reader->open[reader->open_count++] = (struct open_frame){frame, stack};
    return 0;
}

static int read_evented(struct reader *reader, const json_t *thread)
{
    const json_t *events = json_object_get(thread, "events");
    int64_t last = 0;
    int result = 0;

    if (!json_is_array(events))
        return refuse(reader, "a profile has neither samples nor events");
    for (size_t i = 0; result == 0 && i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        int64_t at = amount_of(reader->unit, json_object_get(event, "at"));
        struct builder sample = reader->thread;

        if (at < last)
            return refuse(reader, "an event has no valid time, or precedes the one before it");
        sample.stack = open_stack(reader);
        if (sample.stack > 0 && at > last)
            result = add_sample(reader, &sample, at - last);
        result = result ?: take_event(reader, event);
        last = at;
    }
    return result == 0 && reader->open_count > 0 ? refuse(reader, "a frame is never closed")
                                                 : result;
}

static int read_thread(struct reader *reader, const json_t *thread, const char *exporter)
{
    const char *name = text_of(thread, "name");
    const struct unit *unit = unit_of(thread);

    if (!unit || strcmp(unit->value.unit, reader->unit->value.unit) != 0)
        return refuse(reader, "the units of its profiles are unknown, or measure different things");
    reader->unit = unit;
    reader->thread = (struct builder){.profile = reader->import->profile};
    if (text_after(exporter, "py-spy@"))
        label_as_py_spy(&reader->thread, name);
    else if (text_after(exporter, "pyspybpf@"))
        label_as_ours(&reader->thread, name);
    else
        builder_label(&reader->thread, "thread", name, strlen(name));
    if (reader->thread.stack < 0)
        return reader->thread.stack;
    return strcmp(text_of(thread, "type"), "sampled") == 0 ? read_sampled(reader, thread)
                                                           : read_evented(reader, thread);
}

/* If all samples weigh the same, as py-spy's do, that is their period. Otherwise returns 0. */
static int64_t common_weight(const json_t *threads)
{
    int64_t common = 0;

    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        const json_t *weights = json_object_get(thread, "weights");
        const struct unit *unit = unit_of(thread);

        if (!unit || !weights)
            return 0;
        for (size_t j = 0; j < json_array_size(weights); j++) {
            int64_t weight = amount_of(unit, json_array_get(weights, j));

            if (weight <= 0 || (common != 0 && weight != common))
                return 0;
            common = weight;
        }
    }
    return common;
}

/* Our files say what they measure. Those of 0.1.0 do so by their name, unless that is a title. */
static int read_header(struct reader *reader, const json_t *file, const json_t *threads)
{
    struct profile *profile = reader->import->profile;
    const json_t *ours = json_object_get(file, "pyspybpf");
    const char *type = ours ? text_of(ours, "type") : text_of(file, "name");
    bool is_ours = text_after(text_of(file, "exporter"), "pyspybpf@");
    struct value_names types[] = {SAMPLE_COUNTS, reader->unit->value, {0}};
    int result;

    if (is_ours && type[0] && !strchr(type, ' '))
        types[1].type = type;
    if (is_time(reader->unit))
        reader->period_ns = is_ours ? natural_of(ours, "period_ns") : common_weight(threads);
    result = reader->period_ns > 0 ? builder_set_types(profile, types, 1)
                                   : builder_set_types(profile, types + 1, 0);
    if (result == 0 && is_ours && reader->period_ns > 0)
        result = builder_set_period(profile, reader->period_ns);
    profile_set_span(profile, 0, (uint64_t)natural_of(ours, "duration_ns"));
    profile_set_whole_runs(profile, (uint32_t)natural_of(ours, "whole_runs"));
    return result;
}

static int refuse_other_json(struct error *error)
{
    return error_set(error, -EPROTONOSUPPORT,
                     "it is JSON, but not speedscope's. Chrome traces and the JSON of Firefox, "
                     "Sentry and others are not read: have the profiler write speedscope, pprof or "
                     "collapsed stacks.");
}

int import_speedscope(struct import *import)
{
    auto_with(reader_release) struct reader reader = {.import = import};
    const char *text = text_after(import->data, TEXT_BYTE_ORDER_MARK) ?: import->data;
    json_auto_t *file = NULL;
    json_error_t fault;

    if (!strstr(text, "\"shared\"") && !strstr(text, "speedscope.app"))
        return refuse_other_json(import->error);
    if (import->size > INPUT_MAX_PARSED_BYTES)
        return input_refuse_parsed_size(import->error);
    file = json_loadb(text, import->size - (size_t)(text - import->data), JSON_ALLOW_NUL, &fault);
    if (!file && json_error_code(&fault) == json_error_out_of_memory)
        return -ENOMEM;
    if (!file)
        return error_set(import->error, -EBADMSG,
                         "its JSON is cut short or corrupt at line %d, column %d: %s. Copy or "
                         "record it again.",
                         fault.line, fault.column, fault.text);

    const json_t *frames = json_object_get(json_object_get(file, "shared"), "frames");
    const json_t *threads = json_object_get(file, "profiles");

    if (!json_is_array(frames) || !json_is_array(threads))
        return refuse_other_json(import->error);
    reader.unit = unit_of(json_array_get(threads, 0)) ?: units;

    int result = read_header(&reader, file, threads) ?: read_frames(&reader, frames);

    for (size_t i = 0; result == 0 && i < json_array_size(threads); i++)
        result = read_thread(&reader, json_array_get(threads, i), text_of(file, "exporter"));
    return result;
}

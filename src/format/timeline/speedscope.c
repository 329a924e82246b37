/*
 * Writes speedscope's file format, with one "sampled" profile for each thread. A step's weight is
 * its share of the profile's main value, so the totals are exact. Where that value is time, steps
 * with no stack fill the gaps, which speedscope draws as blank and leaves out of its percentages.
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "format/format.h"
#include "format/json.h"
#include "format/timeline/timed.h"

struct step {
    uint32_t stack;
    int64_t weight;
};

struct speedscope {
    FILE *file;
    struct slice slice;
    struct slice_index index;
    struct slice_path path;
    size_t value_index;
    const char *unit;

    /* Of the thread that is being written. */
    struct step *steps;
    size_t step_count, step_capacity;
    int64_t total;
};

static void speedscope_release(struct speedscope *writer)
{
    slice_release(&writer->slice);
    slice_index_release(&writer->index);
    slice_path_release(&writer->path);
    free(writer->steps);
}

const char *format_speedscope_obstacle(const struct profile *profile)
{
    if (profile_has_negative(profile, profile_shown_value(profile)))
        return "the profile has negative values, as a difference does. Write html, svg or pprof.";
    return NULL;
}

static const char *known_unit(const char *unit)
{
    static const char *const units[] = {"nanoseconds", "microseconds", "milliseconds", "seconds",
                                        "bytes"};

    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (strcmp(unit, units[i]) == 0)
            return unit;
    }
    return "none";
}

static int add_step(struct speedscope *writer, uint32_t stack, int64_t weight)
{
    if (weight <= 0)
        return 0;
    if (writer->step_count == 0 || writer->steps[writer->step_count - 1].stack != stack) {
        if (array_reserve(writer->steps, writer->step_capacity, writer->step_count + 1) < 0)
            return -ENOMEM;
        writer->steps[writer->step_count++] = (struct step){stack, 0};
    }

    struct step *step = &writer->steps[writer->step_count - 1];

    step->weight = profile_sum(step->weight, weight);
    writer->total = profile_sum(writer->total, weight);
    return 0;
}

/* Ticks without a time come first, and do not advance the clock. */
static int gather_steps(struct speedscope *writer, const struct slice_thread *thread)
{
    const struct slice *slice = &writer->slice;
    bool shows_gaps = slice->period_ns != 0 && strcmp(writer->unit, "nanoseconds") == 0;
    uint64_t clock_ns = slice->start_ns;
    int result = 0;

    writer->step_count = 0;
    writer->total = 0;
    for (size_t i = 0; result == 0 && i < thread->tick_count; i++) {
        const struct slice_tick *tick = &thread->ticks[i];
        int64_t weight = slice_value(slice, tick, writer->value_index);

        if (shows_gaps && tick->unix_ns > clock_ns &&
            tick->unix_ns - clock_ns > slice->period_ns / 2) {
            result = add_step(writer, 0, (int64_t)(tick->unix_ns - clock_ns));
            clock_ns = tick->unix_ns;
        }
        if (tick->unix_ns != 0)
            clock_ns += (uint64_t)weight;
        if (result == 0)
            result = add_step(writer, slice_stack(slice, tick), weight);
    }
    return result;
}

static int write_stack(struct speedscope *writer, uint32_t stack)
{
    if (slice_index_add(&writer->index, writer->slice.profile, stack) < 0 ||
        slice_path_set(&writer->path, writer->slice.profile, stack) < 0)
        return -ENOMEM;
    fputc('[', writer->file);
    for (size_t i = 0; i < writer->path.depth; i++) {
        json_put_comma(writer->file, i);
        json_put_integer(writer->file, slice_index_frame(&writer->index, writer->path.frames[i]));
    }
    fputc(']', writer->file);
    return 0;
}

static int write_thread(struct speedscope *writer, const struct slice_thread *thread)
{
    FILE *file = writer->file;
    int result = gather_steps(writer, thread);

    fputs("\n{\"type\":\"sampled\",\"name\":", file);
    if (result == 0)
        result = timed_put_thread_name(file, &writer->slice, thread, true);
    fprintf(file, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRId64 ",\"samples\":[",
            writer->unit, writer->total);
    for (size_t i = 0; result == 0 && i < writer->step_count; i++) {
        json_put_comma(file, i);
        result = write_stack(writer, writer->steps[i].stack);
    }
    fputs("],\"weights\":[", file);
    for (size_t i = 0; i < writer->step_count; i++) {
        json_put_comma(file, i);
        json_put_integer(file, writer->steps[i].weight);
    }
    fputs("]}", file);
    return result;
}

static void write_frames(const struct speedscope *writer)
{
    const struct profile *profile = writer->slice.profile;

    for (uint32_t i = 0; i < writer->index.frames.count; i++) {
        const struct profile_frame *frame =
            profile_get_frame(profile, slice_index_id(&writer->index.frames, i));
        const struct profile_function *function = profile_get_function(profile, frame->function);

        json_put_comma(writer->file, i);
        json_put_after(writer->file, "\n{\"name\":", profile_get_string(profile, function->name));
        timed_put_member(writer->file, "file", profile, function->path ?: function->short_path);
        if (frame->line > 0)
            fprintf(writer->file, ",\"line\":%d", frame->line);
        fputc('}', writer->file);
    }
}

static size_t busiest_thread(const struct speedscope *writer)
{
    size_t busiest = 0;
    int64_t most = 0;

    for (size_t i = 0; i < writer->slice.thread_count; i++) {
        const struct slice_thread *thread = &writer->slice.threads[i];
        int64_t total = 0;

        for (size_t j = 0; j < thread->tick_count; j++)
            total = profile_sum(
                total, slice_value(&writer->slice, &thread->ticks[j], writer->value_index));
        if (total > most) {
            most = total;
            busiest = i;
        }
    }
    return busiest;
}

/* What `report` and `diff` need beyond speedscope's own keys. */
static void write_extension(FILE *file, const struct profile *profile,
                            const struct profile_value_type *type)
{
    const struct profile_header *header = profile_get_header(profile);
    bool is_sampled = profile_find_value(profile, "samples") >= 0;

    json_put_after(file, ",\"pyspybpf\":{\"type\":", profile_get_string(profile, type->type));
    fprintf(file, ",\"period_ns\":%" PRIu64 ",\"duration_ns\":%" PRId64 ",\"whole_runs\":%u}",
            is_sampled ? profile_period_ns(profile) : 0, (int64_t)header->duration_ns,
            header->whole_runs);
}

int format_write_speedscope(const struct profile *profile, const struct format_target *target)
{
    const struct profile_header *header = profile_get_header(profile);
    const struct profile_value_type *type = &header->value_types[profile_shown_value(profile)];
    FILE *file = target->file;
    auto_with(speedscope_release) struct speedscope writer = {
        .file = file,
        .index = SLICE_INDEX,
        .value_index = profile_shown_value(profile),
        .unit = known_unit(profile_get_string(profile, type->unit)),
    };
    int result = slice_take(profile, &(struct slice_request){.untimed = true}, &writer.slice);

    if (result < 0)
        return result;
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"pyspybpf@" PYSPYBPF_VERSION "\",\"name\":",
          file);
    json_put_string(file, header->title || type->type
                              ? profile_get_string(profile, header->title ?: type->type)
                              : "profile");
    write_extension(file, profile, type);
    fprintf(file, ",\"activeProfileIndex\":%zu,\"profiles\":[", busiest_thread(&writer));
    for (size_t i = 0; result == 0 && i < writer.slice.thread_count; i++) {
        json_put_comma(file, i);
        result = write_thread(&writer, &writer.slice.threads[i]);
    }
    /* speedscope cannot open a file without a profile. */
    if (writer.slice.thread_count == 0)
        result = write_thread(&writer, &(struct slice_thread){0});
    fputs("],\n\"shared\":{\"frames\":[", file);
    write_frames(&writer);
    fputs("]}}\n", file);
    /* A pipe has no position. */
    if (target->measures && ftell(file) > 0)
        *target->measures = (struct file_measures){.json_bytes = (size_t)ftell(file)};
    return result;
}

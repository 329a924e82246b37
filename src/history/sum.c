/* A sum may come from a damaged file or another host, so every number in it is checked. */
#include "history/sum.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "format/format.h"
#include "format/input.h"
#include "format/json.h"
#include "profile/labels.h"

#define SUM_VERSION 1
#define MAX_HEAD_BYTES ((size_t)32 << 20)

void sum_release(struct sum *sum)
{
    json_decref(sum->head);
    profile_free(sum->profile);
    *sum = (struct sum){0};
}

static void put_label_sets(const struct profile *symbols, FILE *file)
{
    for (uint32_t id = 0; symbols && id < profile_count(symbols).label_sets; id++) {
        size_t count;
        const struct profile_label *labels = profile_get_labels(symbols, id, &count);

        fputs(id ? ",{" : "{", file);
        for (size_t i = 0; i < count; i++) {
            json_put_after(file, i ? "," : "", profile_get_string(symbols, labels[i].key));
            json_put_after(file, ":", profile_get_string(symbols, labels[i].value));
        }
        fputc('}', file);
    }
}

static void put_windows(const struct time_axis *axis, FILE *file)
{
    for (size_t i = 0; i < axis->window_count; i++) {
        const struct axis_window *window = &axis->windows[i];

        fprintf(file, "%s[%" PRIu64 ",%" PRIu64, i ? "," : "", window->start_ns,
                window->duration_ns);
        for (size_t at = window->first_cell; at < time_axis_cells_end(axis, i); at++)
            fprintf(file, ",%" PRIu32 ",%" PRId64,
                    axis->cells[at].labels * 2 + axis->cells[at].is_idle, axis->cells[at].value);
        fputc(']', file);
    }
}

int sum_write(const struct profile *profile, const struct merge *merge,
              const struct time_axis *axis, FILE *file)
{
    fprintf(file, "{\"sum\":%d,\"extent\":[%" PRIu64 ",%" PRIu64 "],\"spans\":[", SUM_VERSION,
            merge->extent.since_unix_ns, merge->extent.until_unix_ns);
    for (size_t i = 0; i < merge->span_count; i++)
        fprintf(file, "%s[%" PRIu64 ",%" PRIu64 "]", i ? "," : "",
                merge->spans[i].range.since_unix_ns, merge->spans[i].range.until_unix_ns);
    fputs("],\"labels\":[", file);
    put_label_sets(axis->symbols, file);
    fputs("],\"windows\":[", file);
    put_windows(axis, file);
    fputs("],\"processes\":[", file);
    array_for_each(at, axis->lives, axis->life_count) {
        json_put_after(file, at > axis->lives ? ",[" : "[",
                       profile_get_string(axis->symbols, at->service));
        fprintf(file, ",%" PRIu32 ",%" PRIu32 ",%" PRIu64 ",%" PRIu64 "]", at->pid,
                at->window_count, at->first_ns, at->last_ns);
    }
    fputs("]}\n", file);
    return format_write_pprof(profile, &(struct format_target){.file = file});
}

int sum_parse(struct buffer *bytes, const char *name, struct sum *out, struct error *error)
{
    auto_with(input_release) struct input input = {.bytes = *bytes};
    const char *data = buffer_string(&input.bytes);
    const char *end =
        memchr(data, '\n', bytes->size < MAX_HEAD_BYTES ? bytes->size : MAX_HEAD_BYTES);
    size_t head_bytes = end ? (size_t)(end - data) + 1 : 0;

    *bytes = (struct buffer){0};
    out->head = json_loadb(data, head_bytes, 0, NULL);
    if (json_integer_value(json_object_get(out->head, "sum")) != SUM_VERSION)
        return error_set(error, -EBADMSG, "%.400s is no sum of windows that this version knows.",
                         name);
    memmove(input.bytes.data, data + head_bytes, input.bytes.size - head_bytes);
    buffer_truncate(&input.bytes, input.bytes.size - head_bytes);
    return input_take_bytes(&input, name, error) ?: input_read(&input, &out->profile, error);
}

/* A time or a length is from 0 to 2^62, so that two can be added. */
static uint64_t number_at(const json_t *array, size_t index)
{
    json_int_t number = json_integer_value(json_array_get(array, index));

    return number > 0 && number < INT64_C(1) << 62 ? (uint64_t)number : 0;
}

static struct time_range range_of(const json_t *pair)
{
    uint64_t since_ns = number_at(pair, 0), until_ns = number_at(pair, 1);

    return (struct time_range){since_ns, until_ns > since_ns ? until_ns : since_ns};
}

/* Returns the set's id in the axis, or -ENOENT if it does not pass the filter. */
static int intern_labels(struct profile *symbols, json_t *object,
                         const struct profile_filter *filter)
{
    struct profile_label labels[PROFILE_MAX_LABELS];
    size_t count = 0;
    const char *key;
    json_t *value;
    int result = 0;

    json_object_foreach(object, key, value) {
        if (result == 0 && count < ARRAY_SIZE(labels))
            result = label_intern(symbols, key, json_string_value(value) ?: "", &labels[count++]);
    }
    result = result < 0 ? result : profile_intern_labels(symbols, labels, count);
    for (size_t i = 0; result >= 0 && i < profile_filter_condition_count(filter); i++) {
        if (!profile_filter_meets(filter, i, symbols, (uint32_t)result))
            return -ENOENT;
    }
    return result;
}

static int add_window(struct time_axis *axis, const json_t *window, const int *copies, size_t count)
{
    if (number_at(window, 0) == 0 || number_at(window, 1) == 0)
        return 0;

    int result = time_axis_add_window(axis, number_at(window, 0), number_at(window, 1));

    for (size_t i = 2; result == 0 && i + 1 < json_array_size(window); i += 2) {
        uint64_t series = number_at(window, i);

        if (series / 2 < count && copies[series / 2] >= 0)
            result = time_axis_add_cell(axis,
                                        (struct axis_cell){(uint32_t)copies[series / 2], series % 2,
                                                           (int64_t)number_at(window, i + 1)});
    }
    return result;
}

static int add_life(struct time_axis *axis, const json_t *life)
{
    int service =
        profile_intern_text(axis->symbols, json_string_value(json_array_get(life, 0)) ?: "");

    return service < 0
               ? service
               : time_axis_add_life(
                     axis, (struct axis_life){0, (uint32_t)service, (uint32_t)number_at(life, 1),
                                              (uint32_t)number_at(life, 2), number_at(life, 3),
                                              number_at(life, 4)});
}

static int add_axis(const json_t *head, const struct profile_filter *filter, struct time_axis *axis)
{
    const json_t *sets = json_object_get(head, "labels");
    const json_t *windows = json_object_get(head, "windows");
    const json_t *lives = json_object_get(head, "processes");
    auto_free int *copies = calloc(json_array_size(sets) + 1, sizeof(int));
    int result = copies && time_axis_symbols(axis) ? 0 : -ENOMEM;

    for (size_t i = 0; result == 0 && i < json_array_size(sets); i++) {
        copies[i] = intern_labels(axis->symbols, json_array_get(sets, i), filter);
        result = copies[i] < 0 && copies[i] != -ENOENT ? copies[i] : 0;
    }
    for (size_t i = 0; result == 0 && i < json_array_size(windows); i++)
        result = add_window(axis, json_array_get(windows, i), copies, json_array_size(sets));
    for (size_t i = 0; result == 0 && i < json_array_size(lives); i++)
        result = add_life(axis, json_array_get(lives, i));
    return result;
}

/* Whether a stored sum has the label that this condition of the filter looks at. */
static bool keeps_condition(const struct profile_filter *filter, size_t index)
{
    struct label_condition condition = profile_filter_condition(filter, index);
    char key[64];

    snprintf(key, sizeof(key), "%.*s", (int)condition.key_size, condition.key);
    /* A container is also chosen by its id, which changes with each restart. */
    return label_suits_long_spans(key) && !(condition.test && strcmp(key, "container") == 0);
}

int sum_add(const struct sum *sum, struct merge *merge, struct time_axis *axis, struct error *error)
{
    const json_t *pairs = json_object_get(sum->head, "spans");
    auto_free struct time_range *spans = calloc(json_array_size(pairs) + 1, sizeof(*spans));
    struct merged_part part = {sum->profile, range_of(json_object_get(sum->head, "extent")), spans,
                               json_array_size(pairs)};
    /* Whoever made the sum has applied the conditions on labels that the axis does not keep. */
    struct profile_filter filter = merge->filter;
    auto_free const char **where = calloc(filter.where_count + 1, sizeof(*where));

    if (!spans || !where)
        return error_no_memory(error);
    for (size_t i = 0; i < part.span_count; i++)
        spans[i] = range_of(json_array_get(pairs, i));
    filter.where = where;
    filter.where_count = 0;
    for (size_t i = 0; i < merge->filter.where_count; i++) {
        if (keeps_condition(&merge->filter, i))
            where[filter.where_count++] = merge->filter.where[i];
    }
    if (axis)
        time_axis_name_values(axis, sum->profile);
    if (axis && add_axis(sum->head, &filter, axis) < 0)
        return error_no_memory(error);
    return merge_add_part(merge, &part, error);
}

bool sum_can_serve(const struct profile_filter *filter)
{
    for (size_t i = 0; i < profile_filter_condition_count(filter); i++) {
        if (!keeps_condition(filter, i))
            return false;
    }
    return !filter->focus;
}

/* The table of kinds, and the keys that all events share. */
#include "event/event.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/time_parse.h"
#include "event/death_text.h"
#include "event/stall_text.h"
#include "profile/labels.h"
#include "sources.h"

#define STALL_CAUSE_NAME(activity, name, words) name,

const struct event_kind event_kinds[EVENT_KIND_COUNT] = {
    [EVENT_DEATH] =
        {
            .name = "death",
            .sources = SOURCE_BIT(DEATHS),
            .causes = {"killed", "oom", "crash"},
            .alike_key = "signal",
            .max_alike = 10,
            .max_passed = 30,
            .max_folds = 16,
            .summarize = death_summarize,
            .detail = death_detail,
        },
    [EVENT_STALL] =
        {
            .name = "stall",
            .sources = SOURCE_BIT(STALLS),
            .causes = {STALL_CAUSES(STALL_CAUSE_NAME)},
            .alike_key = "frames",
            .max_alike = 100, /* so one loop alone makes no flood at the default length */
            .max_passed = 100,
            .max_folds = 64,
            .summarize = stall_summarize,
            .detail = stall_detail,
        },
};

json_t *event_new(enum event_kind_index kind, uint64_t unix_ns, uint32_t pid)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
    char text[64];
    struct tm when;
    size_t size = strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &when));

    snprintf(text + size, sizeof(text) - size, ".%03" PRIu64 "Z", unix_ns / NS_PER_MS % 1000);
    return json_pack("{ss ss sI si}", "kind", event_kinds[kind].name, "time", text, "pid",
                     (json_int_t)pid, "count", 1);
}

const char *event_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

long long event_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int find_kind(const char *name, size_t size)
{
    for (int i = 0; i < EVENT_KIND_COUNT; i++) {
        if (strlen(event_kinds[i].name) == size && memcmp(event_kinds[i].name, name, size) == 0)
            return i;
    }
    return -ENOENT;
}

int event_kind_of(const json_t *event)
{
    return find_kind(event_text(event, "kind"), strlen(event_text(event, "kind")));
}

uint64_t event_unix_ns(const json_t *event)
{
    uint64_t unix_ns;

    return time_parse(event_text(event, "time"), 0, 0, &unix_ns) == 0 ? unix_ns : 0;
}

uint64_t event_duration_ns(const json_t *event)
{
    return event_number(event, "duration_ns") > 0 ? event_number(event, "duration_ns") : 0;
}

uint64_t event_new_count(const json_t *event)
{
    long long count = event_number(event, "count");

    return event_number(event, "reported_ns") > 0 || count < 0 ? 0 : count;
}

uint32_t event_sources(uint32_t kinds)
{
    uint32_t sources = 0;

    for (int i = 0; i < EVENT_KIND_COUNT; i++)
        sources |= kinds >> i & 1 ? event_kinds[i].sources : 0;
    return sources;
}

static int refuse_kind(struct error *error)
{
    auto_buffer struct buffer names = {0};

    for (int i = 0; i < EVENT_KIND_COUNT; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", event_kinds[i].name);
    return error_set(error, -EINVAL, "no such kind of event. Choose from: %s.",
                     buffer_string(&names));
}

int event_parse_kinds(const char *text, uint32_t *out, struct error *error)
{
    uint32_t kinds = 0;

    for (const char *item = text, *end; item; item = *end ? end + 1 : NULL) {
        end = strchrnul(item, ',');

        int kind = find_kind(item, (size_t)(end - item));

        if (kind < 0)
            return refuse_kind(error);
        kinds |= 1U << kind;
    }
    *out = kinds;
    return 0;
}

/* Only our own labels are repeated as keys: a user's could be named "signal". */
void event_set_labels(json_t *event, json_t *labels)
{
    for (size_t i = 0; label_at(i); i++) {
        const char *key = label_at(i)->key;
        json_t *value = json_object_get(labels, key);

        if (label_at(i)->is_number)
            continue;
        if (value)
            json_object_set(event, key, value);
        else
            json_object_del(event, key);
    }
    json_object_set_new(event, "labels", labels);
}

json_t *event_labels_from(const struct profile *profile, uint32_t labels)
{
    json_t *object = json_object();
    size_t count;
    const struct profile_label *items = profile_get_labels(profile, labels, &count);

    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, profile_get_string(profile, items[i].key),
                            json_string(profile_get_string(profile, items[i].value)));
    return object;
}

static int intern_member(struct profile *symbols, const json_t *frame, const char *key,
                         uint32_t *out)
{
    int id = profile_intern_text(symbols, event_text(frame, key));

    *out = (uint32_t)id;
    return id;
}

static int intern_frame(struct profile *symbols, const json_t *frame)
{
    struct profile_function function = {PROFILE_PYTHON, .first_line = 0};

    if (!event_text(frame, "filename")[0])
        return profile_intern_marker(symbols, event_text(frame, "qualname"));
    if (intern_member(symbols, frame, "qualname", &function.name) < 0 ||
        intern_member(symbols, frame, "python_module", &function.module) < 0 ||
        intern_member(symbols, frame, "filename", &function.path) < 0 ||
        intern_member(symbols, frame, "short_filename", &function.short_path) < 0)
        return -ENOSPC;
    return profile_intern_line(symbols, &function, (int32_t)event_number(frame, "line"));
}

int event_intern_stack(const json_t *event, struct profile *symbols)
{
    const json_t *frames = json_object_get(event, "frames");
    int stack = 0;

    for (size_t i = json_array_size(frames); i-- > 0;)
        stack =
            profile_push_frame(symbols, stack, intern_frame(symbols, json_array_get(frames, i)));
    return stack;
}

static int profile_of(const json_t *event, bool with_stack, struct profile **out)
{
    auto_with(profile_freep) struct profile *profile = NULL;
    struct profile_label labels[PROFILE_MAX_LABELS];
    size_t count = 0;
    const char *key;
    json_t *value;
    int result = profile_new(PROFILE_UNLIMITED, &profile);

    if (result >= 0)
        result = profile_set_counted(profile, "events", "count");
    json_object_foreach(json_object_get(event, "labels"), key, value) {
        if (result >= 0 && count < ARRAY_SIZE(labels))
            result = label_intern(profile, key, json_string_value(value) ?: "", &labels[count++]);
    }
    if (result >= 0)
        result = profile_intern_labels(profile, labels, count);

    int stack = result >= 0 && with_stack ? event_intern_stack(event, profile) : 0;

    if (result >= 0)
        result = stack < 0
                     ? stack
                     : profile_add(profile, (uint32_t)stack, (uint32_t)result, &(const int64_t){1});
    if (result < 0)
        return result;
    *out = take_ptr(profile);
    return 0;
}

int event_label_profile(const json_t *event, struct profile **out)
{
    return profile_of(event, false, out);
}

bool event_is_chosen(const json_t *event, uint32_t kinds, const struct profile_filter *filter)
{
    auto_with(profile_freep) struct profile *profile = NULL;
    auto_free bool *chosen = NULL;
    int kind = event_kind_of(event);

    return kind >= 0 && kinds >> kind & 1 &&
           time_range_overlaps(filter->range, event_unix_ns(event),
                               event_duration_ns(event) ?: 1) &&
           profile_of(event, filter->focus != NULL, &profile) == 0 &&
           profile_filter_choose(filter, profile, &chosen) == 0 && chosen[0];
}

void event_encode(const json_t *event, struct buffer *out)
{
    out->failed |=
        json_dump_callback(event, buffer_take_chunk, out, JSON_COMPACT | JSON_ENSURE_ASCII) < 0;
    buffer_putc(out, '\n');
}

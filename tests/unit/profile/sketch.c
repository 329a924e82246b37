/* Builds profiles from short descriptions, and gives what the formats make of them. */
#include "sketch.h"

#include <string.h>

#include "format/format.h"
#include "unit.h"

static uint32_t checked(int id)
{
    assert_true(id >= 0);
    return (uint32_t)id;
}

static uint32_t string(struct profile *profile, const char *text)
{
    return checked(profile_intern_string(profile, text, strlen(text)));
}

struct profile *sketch_new(size_t limit_bytes)
{
    struct profile *profile = NULL;

    assert_int_equal(profile_new(limit_bytes, &profile), 0);
    assert_int_equal(profile_set_cpu(profile, SKETCH_PERIOD_NS), 0);
    return profile;
}

static uint32_t frame(struct profile *profile, char *text)
{
    struct profile_function function = {.first_line = 1};

    if (text[0] == '[')
        return checked(profile_intern_marker(profile, text));
    function.name = string(profile, strsep(&text, ":"));
    function.module = string(profile, "shop.cart");
    function.path = string(profile, "/srv/shop/cart.py");
    function.short_path = string(profile, "cart.py");
    return checked(profile_intern_frame(profile,
                                        checked(profile_intern_function(profile, &function)),
                                        text ? (int32_t)strtol(text, NULL, 10) : 0));
}

static uint32_t label_set(struct profile *profile, const char *description)
{
    auto_free char *copy = strdup(description);
    struct profile_label labels[PROFILE_MAX_LABELS];
    size_t count = 0;

    for (char *rest = copy; rest && *rest; count++) {
        labels[count].key = string(profile, strsep(&rest, "="));
        labels[count].value = string(profile, strsep(&rest, "|"));
    }
    return checked(profile_intern_labels(profile, labels, count));
}

void sketch_add(struct profile *profile, const char *stack, const char *labels, int64_t count)
{
    auto_free char *copy = strdup(stack);
    uint32_t id = 0;

    for (char *rest = copy; rest && *rest;)
        id = checked(profile_intern_stack(profile, id, frame(profile, strsep(&rest, "|"))));
    assert_int_equal(profile_add(profile, id, label_set(profile, labels),
                                 (int64_t[]){count, count * SKETCH_PERIOD_NS}),
                     0);
}

const char *sketch_write(const struct profile *profile, const struct profile_view *view,
                         const char *format, struct buffer *out)
{
    auto_profile struct profile *viewed = NULL;
    auto_free char *data = NULL;
    size_t size = 0;
    struct format_target target = {.file = open_memstream(&data, &size)};

    assert_int_equal(profile_view_apply(view ? view : &(struct profile_view){0}, profile, &viewed),
                     0);
    assert_int_equal(format_by_name(format)->write(viewed, &target), 0);
    assert_int_equal(fclose(target.file), 0);
    buffer_truncate(out, 0);
    buffer_append(out, data, size);
    return buffer_string(out);
}

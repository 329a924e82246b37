/* Copies a census stack by stack, since a plain transform would drop its groups. */
#include "analysis/census/shape.h"

#include <errno.h>
#include <string.h>

#include "analysis/census/holders.h"
#include "profile/transform.h"

#define MAX_UNGROUPED_ROOTS 50
#define MAX_PACKAGE_BYTES 200

static enum profile_function_kind kind_of(const struct profile *census, uint32_t stack)
{
    return profile_get_function(census, profile_stack_function(census, stack))->kind;
}

static bool is_variable(const struct profile *census, uint32_t stack)
{
    uint32_t caller = profile_get_stack(census, stack)->caller;

    return kind_of(census, stack) == PROFILE_PYTHON &&
           (caller == 0 || kind_of(census, caller) == PROFILE_GROUP);
}

static int push_package(struct profile *to, int caller, const char *variable)
{
    char marker[sizeof("[package ]") + MAX_PACKAGE_BYTES];
    size_t size = strcspn(variable, ".");

    snprintf(marker, sizeof(marker), "[package %.*s]",
             size < MAX_PACKAGE_BYTES ? (int)size : MAX_PACKAGE_BYTES, variable);
    return profile_push_frame(to, caller, profile_intern_marker(to, marker));
}

static int intern_bare(struct profile *to, const char *text)
{
    int name = profile_intern_text(to, text);

    return name < 0 ? name : profile_intern_line(to, &(struct profile_function){.name = name}, 0);
}

static int copy_stacks(struct transform *transform, enum census_shape shape, int *copies)
{
    const struct profile *census = transform->from;
    uint32_t count = profile_count(census).stacks, roots = 0;

    for (uint32_t id = 1; id < count; id++)
        roots += is_variable(census, id);
    for (uint32_t id = 1; id < count; id++) {
        const struct profile_stack *stack = profile_get_stack(census, id);
        const char *name =
            profile_get_string(census, profile_frame_function(census, stack->frame)->name);
        int caller = copies[stack->caller];

        if (shape == CENSUS_FOR_PICTURES && roots > MAX_UNGROUPED_ROOTS && is_variable(census, id))
            caller = push_package(transform->to, caller, name);
        copies[id] =
            profile_push_frame(transform->to, caller,
                               shape == CENSUS_FOR_SCRIPTS && kind_of(census, id) == PROFILE_PYTHON
                                   ? intern_bare(transform->to, name)
                                   : transform_frame(transform, stack->frame));
        if (copies[id] < 0)
            return copies[id];
    }
    return 0;
}

static int copied_stack(struct transform *transform, uint32_t stack, uint32_t labels)
{
    (void)labels;
    return ((const int *)transform->rules.context)[stack];
}

static void put_bytes_first(struct transform *transform, uint32_t id, int64_t *out)
{
    int column = profile_find_value(transform->from, CENSUS_SPACE);

    out[0] = profile_get_sample(transform->from, id)->values[column < 0 ? 0 : column];
}

static int copy(const struct profile *census, enum census_shape shape, struct profile *to)
{
    auto_free int *copies = calloc(profile_count(census).stacks + (size_t)1, sizeof(*copies));
    auto_with(transform_release) struct transform transform = {
        census, to,
        .rules = {.stack = copied_stack,
                  .values = shape == CENSUS_FOR_SCRIPTS ? put_bytes_first : NULL,
                  .context = copies}};
    int result = copies ? transform_header(&transform) : -ENOMEM;

    if (result == 0)
        result = copy_stacks(&transform, shape, copies);
    return result < 0 ? result : transform_samples(&transform);
}

int census_reshape(const struct profile *profile, enum census_shape shape, struct profile **out)
{
    auto_with(profile_freep) struct profile *to = NULL;
    int result;

    if (!profile_is_census(profile))
        return 0;
    result = profile_new(PROFILE_UNLIMITED, &to);
    if (result == 0)
        result = copy(profile, shape, to);
    if (result == 0)
        *out = take_ptr(to);
    return result;
}

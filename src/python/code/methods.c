/*
 * Searches the MRO of what may be `self` or `cls` for the function that runs a code object. Only
 * the code object's own address counts as a match, so a stale owner finds nothing rather than a
 * wrong class.
 */
#include "python/code/methods.h"

#include "base/text.h"
#include "python/object/dict.h"
#include "python/object/unwrap.h"

#define MAX_CLASSES 64

struct method {
    struct python_memory *memory;
    uint64_t code;
    uint64_t name_object;
    const char *name;
    bool is_private; /* so its key in the class is mangled */
};

/* The function with our code among `attribute` and what it wraps as a decorator, or 0. */
static uint64_t find_function(const struct method *method, uint64_t attribute)
{
    struct python_memory *memory = method->memory;
    struct unwrapping unwrapping = UNWRAPPING_OF(attribute);
    uint64_t function;

    do
        function = python_unwrap_next(memory, &unwrapping);
    while (function &&
           python_word(memory, function, memory->objects->function_code) != method->code);
    return function;
}

static uint64_t find_in_dict(const struct method *method, uint64_t dict)
{
    struct dict_scan scan;
    uint64_t function = 0;

    /* Both the key and co_name are interned. */
    for (dict_scan_start(&scan, method->memory, dict); !function && dict_scan_next(&scan);) {
        if (scan.key == method->name_object || method->is_private)
            function = find_function(method, dict_scan_value(&scan));
    }
    return function;
}

bool python_method_is_borrowed(const char *function_name, const char *name_in_class)
{
    return strcmp(function_name, name_in_class) != 0 && !strstr(function_name, "<locals>");
}

static bool was_borrowed(const struct method *method, uint64_t function, const char *qualified)
{
    uint16_t offset = method->memory->objects->function_qualname;
    auto_buffer struct buffer own = {0};

    if (!offset ||
        python_read_text(method->memory, python_word(method->memory, function, offset), &own) < 0)
        return false;
    return python_method_is_borrowed(buffer_string(&own), qualified);
}

static bool try_class(const struct method *method, uint64_t class, struct buffer *out)
{
    struct python_memory *memory = method->memory;
    const struct object_layout *objects = memory->objects;
    bool is_classic = objects->class_dict && !python_is(memory, class, FAMILY_TYPE);
    uint16_t dict_offset = is_classic ? objects->class_dict : objects->type_dict;
    uint16_t name_offset = is_classic ? objects->class_name : objects->type_qualname;
    uint64_t function = find_in_dict(method, python_word(memory, class, dict_offset));
    auto_buffer struct buffer name = {0};

    if (!function || python_read_text(memory, python_word(memory, class, name_offset), &name) < 0)
        return false;
    buffer_printf(&name, ".%s", method->name);
    if (name.failed || was_borrowed(method, function, name.data))
        return false;
    buffer_puts(out, name.data);
    return true;
}

/* Bases go first: a subclass that has the same function only repeats it. */
static bool try_classes(const struct method *method, const uint64_t *classes, size_t count,
                        struct buffer *out)
{
    while (count > 0) {
        if (try_class(method, classes[--count], out))
            return true;
    }
    return false;
}

static bool try_type(const struct method *method, uint64_t type, struct buffer *out)
{
    uint64_t classes[MAX_CLASSES];
    size_t count = python_read_mro(method->memory, type, classes, MAX_CLASSES);

    return try_classes(method, classes, count, out);
}

/* 2.7's classic classes have no MRO, and all their instances share one type. */
static bool try_classic(const struct method *method, const struct record_owner *owner,
                        struct buffer *out)
{
    struct python_memory *memory = method->memory;
    char type_name[PYTHON_TYPE_NAME_BYTES];
    uint64_t classes[MAX_CLASSES] = {owner->object};
    size_t count = 1;

    python_type_name(memory, owner->type, type_name);
    if (strcmp(type_name, "instance") == 0)
        classes[0] = python_word(memory, owner->object, memory->objects->instance_class);
    else if (strcmp(type_name, "classobj") != 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t bases = python_word(memory, classes[i], memory->objects->class_bases);

        count += python_read_tuple(memory, bases, classes + count, MAX_CLASSES - count);
    }
    return try_classes(method, classes, count, out);
}

bool python_qualify_method(struct python_memory *memory, const struct code_record *record,
                           const char *name, struct buffer *out)
{
    const struct method method = {
        .memory = memory,
        .code = record->address,
        .name_object = field64(record->object, memory->inspection->code_bare_name),
        .name = name,
        .is_private = text_after(name, "__") && !text_ends_with(name, "__"),
    };

    for (size_t i = 0; i < CODE_MAX_OWNERS; i++) {
        const struct record_owner *owner = &record->owners[i];

        if (!owner->object)
            continue;
        if ((python_is(memory, owner->object, FAMILY_TYPE) &&
             try_type(&method, owner->object, out)) ||
            try_type(&method, owner->type, out) ||
            (memory->objects->class_dict && try_classic(&method, owner, out)))
            return true;
    }
    return false;
}

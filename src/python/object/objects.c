/* Interpreters, types, strings, integers and sequences in a target's memory. */
#include "python/object/objects.h"

#include <errno.h>

#include "base/cycle.h"
#include "base/text.h"

#define MAX_TEXT_BYTES 4096
#define MAX_COMPARED_BYTES 32
#define MAX_TYPE_NAME_BYTES 256

size_t python_list_interpreters(struct python_memory *memory, const struct python_runtime *runtime,
                                uint64_t out[PYTHON_MAX_INTERPRETERS])
{
    uint64_t interpreter = python_word(memory, runtime->interpreters, 0);
    struct cycle cycle = {0};
    size_t count = 0;

    while (interpreter && count < PYTHON_MAX_INTERPRETERS && !cycle_closes(&cycle, interpreter)) {
        out[count++] = interpreter;
        interpreter = python_word(memory, interpreter, memory->walk->interpreter_next);
    }
    return count;
}

bool python_is(struct python_memory *memory, uint64_t object, enum python_family family)
{
    uint64_t type = python_type_of(memory, object);

    return python_word(memory, type, memory->objects->type_flags) >> family & 1;
}

void python_type_name(struct python_memory *memory, uint64_t type,
                      char name[PYTHON_TYPE_NAME_BYTES])
{
    uint64_t address = python_word(memory, type, memory->objects->type_name);

    if (remote_string(&memory->remote, address, name, PYTHON_TYPE_NAME_BYTES) < 0)
        name[0] = '\0';
}

bool python_is_exactly(struct python_memory *memory, uint64_t object, const char *type_name)
{
    uint64_t type = python_type_of(memory, object);
    char name[PYTHON_TYPE_NAME_BYTES];

    python_type_name(memory, type, name);
    return strcmp(name, type_name) == 0 &&
           !(python_word(memory, type, memory->objects->type_flags) & TYPE_ON_HEAP);
}

void python_append_type(struct python_memory *memory, uint64_t object, struct buffer *out)
{
    uint64_t type = python_type_of(memory, object);
    char name[MAX_TYPE_NAME_BYTES];
    const char *bare;

    if (remote_string(&memory->remote, python_word(memory, type, memory->objects->type_name), name,
                      sizeof(name)) < 0) {
        buffer_puts(out, "[unknown]");
        return;
    }
    bare = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    text_append_valid(out, bare, strlen(bare));
}

static bool has_byte_strings(const struct layout *layout)
{
    return layout->flags & LAYOUT_BYTE_STRINGS;
}

int python_locate_bytes(struct python_memory *memory, uint64_t object, struct python_data *out)
{
    *out = (struct python_data){.address = object + memory->walk->bytes_data, .width = 1};
    if (!python_is(memory, object, FAMILY_BYTES))
        return -EINVAL;
    return remote_read(&memory->remote, object + memory->walk->bytes_size, &out->size_bytes, 8);
}

int python_locate_string(struct python_memory *memory, uint64_t object, struct python_data *out)
{
    const struct layout *layout = memory->walk;
    uint8_t header[FIELD_REACH];

    if (has_byte_strings(layout))
        return python_locate_bytes(memory, object, out);
    if (!python_is(memory, object, FAMILY_UNICODE) ||
        remote_read(&memory->remote, object, header, layout->string_ascii_data) < 0)
        return -EINVAL;

    uint64_t length = field64(header, layout->string_length);

    out->width = string_width(layout, header);
    if ((out->width != 1 && out->width != 2 && out->width != 4) || length > UINT32_MAX)
        return -EINVAL;
    out->size_bytes = length * out->width;
    out->address = object + string_data_offset(layout, header);
    if (!string_is_compact(layout, header))
        out->address = python_word(memory, out->address, 0);
    return 0;
}

void python_append_text(struct buffer *out, const struct layout *layout, const void *data,
                        size_t size, unsigned width)
{
    if (has_byte_strings(layout)) {
        text_append_valid(out, data, size);
        return;
    }
    for (size_t at = 0; width > 0 && width <= 4 && at + width <= size; at += width) {
        uint32_t character = 0;

        memcpy(&character, (const char *)data + at, width);
        text_append_character(out, character);
    }
}

int python_read_text(struct python_memory *memory, uint64_t object, struct buffer *out)
{
    char contents[MAX_TEXT_BYTES];
    struct python_data data;
    int result = python_locate_string(memory, object, &data);

    if (result < 0)
        return result;
    if (data.size_bytes > sizeof(contents))
        return -EFBIG;
    result = remote_read(&memory->remote, data.address, contents, data.size_bytes);
    if (result < 0)
        return result;
    python_append_text(out, memory->walk, contents, data.size_bytes, data.width);
    return out->failed ? -ENOMEM : 0;
}

/* One read, since a search compares every key of a dict. */
bool python_text_equals(struct python_memory *memory, uint64_t object, const char *text)
{
    const struct layout *layout = memory->walk;
    bool is_bytes = has_byte_strings(layout);
    size_t start = is_bytes ? layout->bytes_data : layout->string_ascii_data;
    uint8_t copy[LAYOUT_MAX_HEADER_BYTES + MAX_COMPARED_BYTES] = {0};
    uint64_t length, size = strlen(text);

    if (size > MAX_COMPARED_BYTES || remote_read(&memory->remote, object, copy, start + size) < 0)
        return false;
    memcpy(&length, copy + (is_bytes ? layout->bytes_size : layout->string_length), 8);
    return length == size && memcmp(copy + start, text, size) == 0;
}

uint64_t python_count_digits(struct python_memory *memory, uint64_t object, bool *negative)
{
    return integer_digits(memory->objects, python_word(memory, object, memory->objects->long_size),
                          negative);
}

int python_read_integer(struct python_memory *memory, uint64_t object, uint64_t *out)
{
    const struct object_layout *objects = memory->objects;
    uint32_t digits[3] = {0};
    uint64_t size;
    bool negative;

    if (has_byte_strings(memory->walk) && python_is(memory, object, FAMILY_SMALL_INT))
        return remote_read(&memory->remote, object + objects->object_bytes, out, 8);
    if (!python_is(memory, object, FAMILY_LONG))
        return -EINVAL;
    size = python_count_digits(memory, object, &negative);
    if (negative || size > ARRAY_SIZE(digits) ||
        remote_read(&memory->remote, object + objects->long_digits, digits, size * 4) < 0 ||
        digits[2] >> (64 - 2 * PYTHON_DIGIT_BITS))
        return -ERANGE;
    *out = digits[0] | (uint64_t)digits[1] << PYTHON_DIGIT_BITS |
           (uint64_t)digits[2] << 2 * PYTHON_DIGIT_BITS;
    return 0;
}

static size_t read_items(struct python_memory *memory, uint64_t object, uint64_t address,
                         uint64_t *items, size_t max_count)
{
    uint64_t count = python_word(memory, object, memory->objects->object_size);

    if (count > max_count)
        count = max_count;
    return remote_read(&memory->remote, address, items, count * 8) < 0 ? 0 : count;
}

size_t python_read_list(struct python_memory *memory, uint64_t object, uint64_t *items,
                        size_t max_count)
{
    if (!python_is(memory, object, FAMILY_LIST))
        return 0;
    return read_items(memory, object, python_word(memory, object, memory->inspection->list_items),
                      items, max_count);
}

size_t python_read_tuple(struct python_memory *memory, uint64_t object, uint64_t *items,
                         size_t max_count)
{
    if (!python_is(memory, object, FAMILY_TUPLE))
        return 0;
    return read_items(memory, object, object + memory->objects->tuple_items, items, max_count);
}

size_t python_read_mro(struct python_memory *memory, uint64_t type, uint64_t *items,
                       size_t max_count)
{
    return python_read_tuple(memory, python_word(memory, type, memory->objects->type_mro), items,
                             max_count);
}

char *python_copy_text(struct python_memory *memory, uint64_t object)
{
    auto_buffer struct buffer text = {0};

    return python_read_text(memory, object, &text) < 0 ? NULL : strdup(buffer_string(&text));
}

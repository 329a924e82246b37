/*
 * Python's objects, read from a running process. An address may be stale or hostile at any time, so
 * every function checks what it finds, and gives 0 or an error where that makes no sense.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "cpython.h"
#include "proc/remote.h"
#include "python/detect/build.h"

struct python_memory {
    struct remote remote;
    const struct layout *walk;
    const struct object_layout *objects;
    const struct inspection_layout *inspection;
};

static inline struct python_memory python_memory_of(const struct python_runtime *runtime, pid_t pid,
                                                    size_t allowance_bytes)
{
    return (struct python_memory){remote_of(pid, allowance_bytes), &runtime->build->offsets.walk,
                                  &runtime->build->offsets.objects,
                                  &runtime->build->offsets.inspection};
}

static inline uint64_t python_word(struct python_memory *memory, uint64_t object, uint64_t offset)
{
    return object ? remote_word(&memory->remote, object + offset) : 0;
}

static inline int32_t python_int(struct python_memory *memory, uint64_t object, uint64_t offset)
{
    int32_t value;

    return !object || remote_read(&memory->remote, object + offset, &value, 4) < 0 ? 0 : value;
}

static inline uint8_t python_byte(struct python_memory *memory, uint64_t object, uint64_t offset)
{
    uint8_t byte;

    return !object || remote_read(&memory->remote, object + offset, &byte, 1) < 0 ? 0 : byte;
}

static inline uint64_t python_slot(struct python_memory *memory, uint64_t address)
{
    return slot_object(remote_word(&memory->remote, address));
}

static inline uint64_t python_type_of(struct python_memory *memory, uint64_t object)
{
    return python_word(memory, object, memory->walk->object_type);
}

/* The innermost frame of a thread state, or 0. */
static inline uint64_t python_current_frame(struct python_memory *memory, uint64_t state)
{
    uint64_t frame = python_word(memory, state, memory->walk->thread_frame);

    return memory->walk->flags & LAYOUT_CFRAME
               ? python_word(memory, frame, memory->walk->cframe_frame)
               : frame;
}

#define PYTHON_MAX_INTERPRETERS 256

/* Lists the interpreters, the newest first, and returns how many there are. */
size_t python_list_interpreters(struct python_memory *memory, const struct python_runtime *runtime,
                                uint64_t out[PYTHON_MAX_INTERPRETERS]);

bool python_is(struct python_memory *memory, uint64_t object, enum python_family family);

#define PYTHON_TYPE_NAME_BYTES 32

/* The tp_name of a type; empty if it is longer or unreadable. */
void python_type_name(struct python_memory *memory, uint64_t type,
                      char name[PYTHON_TYPE_NAME_BYTES]);

/* Whether the object's type is the built-in type of this name, and not a subclass. */
bool python_is_exactly(struct python_memory *memory, uint64_t object, const char *type_name);

/* Appends the name of any object's type, without its module. */
void python_append_type(struct python_memory *memory, uint64_t object, struct buffer *out);

/* Where the contents of a str or bytes object lie. */
struct python_data {
    uint64_t address;
    uint64_t size_bytes;
    unsigned width; /* bytes a character */
};

int python_locate_bytes(struct python_memory *memory, uint64_t object, struct python_data *out);
/* For the version's own `str`, which in 2.7 holds bytes. */
int python_locate_string(struct python_memory *memory, uint64_t object, struct python_data *out);

/* Appends the contents of a `str` as valid UTF-8. */
void python_append_text(struct buffer *out, const struct layout *layout, const void *data,
                        size_t size, unsigned width);

/* Reads a `str` of up to 4,096 bytes, and appends it as valid UTF-8. */
int python_read_text(struct python_memory *memory, uint64_t object, struct buffer *out);

/* Returns that text for the caller to free, or NULL. */
char *python_copy_text(struct python_memory *memory, uint64_t object);

/* Whether a `str` equals an ASCII text of up to 32 bytes. */
bool python_text_equals(struct python_memory *memory, uint64_t object, const char *text);

#define PYTHON_DIGIT_BITS 30

/* How many digits, of 32 bits each, lie at an integer's `long_digits`. */
uint64_t python_count_digits(struct python_memory *memory, uint64_t object, bool *negative);

/* An integer from 0 to 2^64 - 1. */
int python_read_integer(struct python_memory *memory, uint64_t object, uint64_t *out);

/* These three read the first `max_count` items at most, and return how many. */
size_t python_read_list(struct python_memory *memory, uint64_t object, uint64_t *items,
                        size_t max_count);
size_t python_read_tuple(struct python_memory *memory, uint64_t object, uint64_t *items,
                         size_t max_count);
/* A type's method resolution order: the type itself, and then its bases. */
size_t python_read_mro(struct python_memory *memory, uint64_t type, uint64_t *items,
                       size_t max_count);

/* A growing byte buffer. A failed allocation sticks, so a writer checks once, at its end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"

/* All zeroes is an empty buffer. */
struct buffer {
    char *data; /* followed by a NUL once anything was appended */
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_release(struct buffer *buffer);
#define auto_buffer auto_with(buffer_release)

/* Adds `size` bytes for the caller to fill. Returns them, or NULL once the buffer has failed. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
/* buffer_append() in the form that jansson's json_dump_callback() takes. Returns 0. */
int buffer_take_chunk(const char *data, size_t size, void *buffer);
void buffer_puts(struct buffer *buffer, const char *string);
void buffer_putc(struct buffer *buffer, char byte);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Keeps the first `size` bytes, and the memory. */
void buffer_truncate(struct buffer *buffer, size_t size);

/* The contents as a C string; never NULL. */
static inline const char *buffer_string(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

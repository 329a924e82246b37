/* A growing byte buffer. */
#include "base/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "base/array.h"

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
    char *added;

    if (buffer->failed || size >= SIZE_MAX - buffer->size ||
        array_reserve(buffer->data, buffer->capacity, buffer->size + size + 1) < 0) {
        buffer->failed = true;
        return NULL;
    }
    added = buffer->data + buffer->size;
    buffer->size += size;
    added[size] = '\0';
    return added;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    void *added = buffer_extend(buffer, size);

    if (added && size > 0)
        memcpy(added, data, size);
}

int buffer_take_chunk(const char *data, size_t size, void *buffer)
{
    buffer_append(buffer, data, size);
    return 0;
}

void buffer_puts(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

void buffer_putc(struct buffer *buffer, char byte)
{
    buffer_append(buffer, &byte, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    char *added;
    int size;

    va_start(arguments, format);
    size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    added = buffer_extend(buffer, size < 0 ? SIZE_MAX : (size_t)size);
    if (!added)
        return;
    va_start(arguments, format);
    vsnprintf(added, (size_t)size + 1, format, arguments);
    va_end(arguments);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size >= buffer->size)
        return;
    buffer->size = size;
    buffer->data[size] = '\0';
}

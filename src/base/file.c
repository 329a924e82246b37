/* Whole reads and writes of descriptors and small files. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>

int file_read_fd(int fd, size_t max_bytes, struct buffer *out)
{
    buffer_truncate(out, 0);
    for (;;) {
        size_t before = out->size, step = before < 4095 ? 4095 : before;
        char *room;
        ssize_t got;

        if (step > max_bytes - before)
            step = max_bytes - before + 1;
        room = buffer_extend(out, step);
        if (!room)
            return -ENOMEM;
        got = TEMP_FAILURE_RETRY(read(fd, room, step));
        buffer_truncate(out, before + (got > 0 ? (size_t)got : 0));
        if (got <= 0)
            return got < 0 ? -errno : 0;
        if (out->size > max_bytes) {
            buffer_truncate(out, max_bytes);
            return -EFBIG;
        }
    }
}

int file_read_at(int dir_fd, const char *path, size_t max_bytes, struct buffer *out)
{
    auto_close int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? -errno : file_read_fd(fd, max_bytes, out);
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

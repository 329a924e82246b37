/* Reads a target's text. It chooses the path, so only an ordinary file in its root is read. */
#include "cli/session/target_text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "proc/files.h"
#include "proc/process.h"

#define MAX_COMMAND_BYTES 1024
#define MAX_SOURCE_BYTES (4 << 20)
#define MAX_SOURCE_LINES 200000
#define MAX_STAT_BYTES 4096
/* In /proc/PID/stat, the start time is this many fields after the name. */
#define START_TIME_FIELD 20

void target_text_release(struct target_text *text)
{
    buffer_release(&text->bytes);
    free(text->lines);
    *text = (struct target_text){0};
}

static int explain(struct target_text *text, int code)
{
    static const struct {
        int code;
        const char *remark;
    } remarks[] = {
        {-ESRCH, "the process has ended"}, {-ENOENT, "no such file in the target's root"},
        {-ENODEV, "not a regular file"},   {-EFBIG, "the file is too large to show"},
        {-ENODATA, "it is empty"},         {-EINVAL, "this code has no file"},
    };
    const char *remark = strerror(-code);

    for (size_t i = 0; i < ARRAY_SIZE(remarks); i++) {
        if (remarks[i].code == code)
            remark = remarks[i].remark;
    }
    target_text_release(text);
    snprintf(text->remark, sizeof(text->remark), "%s", remark);
    return code;
}

/* As in Python, a line ends at LF, CRLF or CR. */
static int split_lines(struct target_text *text)
{
    char *next = text->bytes.data, *end = next + text->bytes.size;

    while (next < end) {
        if (text->count == MAX_SOURCE_LINES)
            return -EFBIG;
        if (array_reserve(text->lines, text->capacity, text->count + 1) < 0)
            return -ENOMEM;
        text->lines[text->count++] = next;
        while (next < end && *next != '\n' && *next != '\r')
            next++;
        if (next < end && next[0] == '\r' && next[1] == '\n')
            *next++ = '\0';
        *next++ = '\0';
    }
    return text->count > 0 ? 0 : -ENODATA;
}

int target_text_read_command(pid_t pid, struct target_text *out)
{
    struct buffer *bytes = &out->bytes;
    pid_t thread = process_live_thread(pid);
    int result =
        thread < 0 ? thread : process_read_file(thread, "cmdline", MAX_COMMAND_BYTES, bytes);

    if (result < 0 && result != -EFBIG)
        return explain(out, result);
    if (bytes->size == 0)
        return explain(out, -ESRCH);
    for (size_t i = 0; i < bytes->size; i++) {
        if (bytes->data[i] == '\0' || bytes->data[i] == '\n' || bytes->data[i] == '\r')
            bytes->data[i] = ' ';
    }
    result = split_lines(out);
    return result < 0 ? explain(out, result) : 0;
}

static bool is_newer_than_process(const struct stat *file, pid_t pid)
{
    auto_buffer struct buffer stat = {0};
    const char *field;
    double age_s;

    process_read_file(pid, "stat", MAX_STAT_BYTES, &stat);
    field = strrchr(buffer_string(&stat), ')');
    for (int i = 0; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    age_s = (double)clock_read_ns(CLOCK_BOOTTIME) / NS_PER_SECOND -
            strtod(field, NULL) / (double)sysconf(_SC_CLK_TCK);
    return difftime(time(NULL), file->st_mtime) + 1 < age_s;
}

/* procfs and sysfs files look regular, but reading them can have side effects. */
static int open_source(pid_t pid, const char *path, struct stat *status)
{
    pid_t thread = process_live_thread(pid);
    auto_close int root = thread < 0 ? thread : process_open(thread, "root", O_PATH | O_DIRECTORY);
    auto_close int located = root < 0 ? root : files_locate_in_root(root, path);
    struct statfs system;

    if (located < 0)
        return located;
    if (fstat(located, status) < 0 || fstatfs(located, &system) < 0)
        return -errno;
    if (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC)
        return -ENODEV;
    if (S_ISREG(status->st_mode) && (status->st_size == 0 || status->st_size > MAX_SOURCE_BYTES))
        return status->st_size == 0 ? -ENODATA : -EFBIG;
    return files_open_regular(located);
}

int target_text_read_source(pid_t pid, const char *path, struct target_text *out)
{
    struct stat status = {0};
    auto_close int fd = path[0] == '/' ? open_source(pid, path, &status) : -EINVAL;
    int result = fd < 0 ? fd : file_read_fd(fd, MAX_SOURCE_BYTES, &out->bytes);

    if (result >= 0)
        result = split_lines(out);
    if (result < 0)
        return explain(out, result);
    snprintf(out->remark, sizeof(out->remark), "%s",
             is_newer_than_process(&status, pid) ? "changed since the process started" : "");
    return 0;
}

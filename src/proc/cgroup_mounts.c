/* Paths in /proc are relative to our cgroup namespace, and may lead out of it as "/../x". */
#include "proc/cgroup_mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_MOUNTINFO_BYTES (16 << 20)
#define ROOT_CGROUP_INODE 1

int cgroup_read_mounts(struct buffer *out)
{
    return file_read_at(AT_FDCWD, "/proc/self/mountinfo", MAX_MOUNTINFO_BYTES, out);
}

const char *cgroup_path_below(const char *path, const char *ancestor)
{
    const char *rest = text_after(path, ancestor);

    if (!rest || (*rest && *rest != '/') || strcmp(rest, "/..") == 0 || text_after(rest, "/../"))
        return NULL;
    return rest;
}

static bool lists_controller(char *list, const char *controller)
{
    for (const char *name; (name = strsep(&list, ","));) {
        if (strcmp(name, controller) == 0)
            return true;
    }
    return false;
}

const char *cgroup_path_of(char *text, const char *controller, bool *is_v1)
{
    const char *unified = NULL;

    for (char *line; (line = strsep(&text, "\n"));) {
        strsep(&line, ":");

        char *controllers = strsep(&line, ":");

        if (!line || line[0] != '/')
            continue;
        if (!controllers[0])
            unified = line;
        if ((*is_v1 = lists_controller(controllers, controller)))
            return line;
    }
    return unified;
}

/* mountinfo writes special characters in octal: a space is \040. */
static char *unescape(char *text)
{
    char *out = text;

    for (const char *in = text; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return text;
}

/* A line is "ID PARENT DEVICE ROOT FOLDER OPTIONS... - TYPE SOURCE OPTIONS". */
static int open_in_mount(char *line, const char *controller, bool is_v1, const char *path)
{
    char *system = strstr(line, is_v1 ? " - cgroup " : " - cgroup2 "), *fields[5];

    if (!system || (is_v1 && !lists_controller(strrchr(system, ' ') + 1, controller)))
        return -ENOENT;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!line)
        return -ENOENT;

    const char *rest =
        cgroup_path_below(path, strcmp(fields[3], "/") == 0 ? "" : unescape(fields[3]));
    auto_buffer struct buffer folder = {0};
    struct statx status;

    if (!rest)
        return -ENOENT;
    buffer_printf(&folder, "%s%s", unescape(fields[4]), rest);

    auto_close int fd = open(buffer_string(&folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) < 0)
        return -errno;
    if (status.stx_mnt_id != strtoull(fields[0], NULL, 10)) /* another mount hides this one */
        return -ENOENT;
    return status.stx_ino == ROOT_CGROUP_INODE ? -EXDEV : take_fd(&fd);
}

int cgroup_open(const char *mountinfo, const char *controller, bool is_v1, const char *path)
{
    auto_free char *copy = strdup(mountinfo);
    char *rest = copy;
    int result = copy ? -ENOENT : -ENOMEM;

    for (char *line; result < 0 && result != -EXDEV && (line = strsep(&rest, "\n"));)
        result = open_in_mount(line, controller, is_v1, path);
    return result;
}

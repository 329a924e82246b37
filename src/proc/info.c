/* Gathers a process's names from /proc, and caches those of its container. */
#include "proc/info.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <xxhash.h>

#include "base/cache.h"
#include "base/clock.h"
#include "base/text.h"
#include "proc/cgroup_mounts.h"
#include "proc/containers.h"
#include "proc/process.h"
#include "proc/service.h"

#define MAX_CACHED_CGROUPS 1024
#define SHORT_ID_LENGTH 12
/* A runtime may write a name down after the container has started, and names are reused. */
#define CACHE_LIFE_NS (2 * NS_PER_SECOND)

struct cached_container {
    uint64_t expiry_ns;
    struct container container;
};

struct container_names {
    struct cache by_cgroup; /* from the hash of a path to a struct cached_container */
};

void process_info_release(struct process_info *info)
{
    for (size_t i = 0; i < ARRAY_SIZE(info->strings); i++)
        free(take_ptr(info->strings[i]));
}

/* Gives `out` its own copies of the strings. Empty ones become NULL, and others valid UTF-8. */
int process_info_copy(const struct process_info *info, struct process_info *out)
{
    struct process_info copy = {0};

    for (size_t i = 0; i < ARRAY_SIZE(info->strings); i++) {
        const char *text = info->strings[i];

        if (text && text[0] && !(copy.strings[i] = text_copy_valid(text))) {
            process_info_release(&copy);
            return -ENOMEM;
        }
    }
    *out = copy;
    return 0;
}

int container_names_new(struct container_names **out)
{
    struct container_names *names = calloc(1, sizeof(*names));

    if (!names)
        return -ENOMEM;
    names->by_cgroup = CACHE_OF(sizeof(struct cached_container), MAX_CACHED_CGROUPS);
    *out = names;
    return 0;
}

void container_names_free(struct container_names *names)
{
    if (!names)
        return;
    cache_release(&names->by_cgroup);
    free(names);
}

static void find_container(struct container_names *names, const char *cgroup, struct container *out)
{
    /* In a pod that shares the host's PIDs, the host's files are under PID 1's root. */
    static const char *const roots[] = {"/", "/proc/1/root"};
    uint64_t key = XXH3_64bits(cgroup, strlen(cgroup)) | 1;
    struct cached_container cached;

    if (cache_get(&names->by_cgroup, key, &cached) && clock_now_ns() < cached.expiry_ns) {
        *out = cached.container;
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(roots) && !out->name[0]; i++) {
        auto_close int root = open(roots[i], O_PATH | O_DIRECTORY | O_CLOEXEC);

        container_describe(root, cgroup, out);
    }
    cached = (struct cached_container){clock_now_ns() + CACHE_LIFE_NS, *out};
    cache_put(&names->by_cgroup, key, &cached);
}

static void join_arguments(struct buffer *command)
{
    while (command->size > 0 && command->data[command->size - 1] == '\0')
        buffer_truncate(command, command->size - 1);
    for (size_t i = 0; i < command->size; i++) {
        if (command->data[i] == '\0')
            command->data[i] = ' ';
    }
}

static void read_directory(pid_t thread, char directory[static PATH_MAX])
{
    char link[32];
    ssize_t size;

    snprintf(link, sizeof(link), "/proc/%d/cwd", thread);
    size = readlink(link, directory, PATH_MAX - 1);
    directory[size > 0 ? size : 0] = '\0';
    if (text_ends_with(directory, " (deleted)"))
        directory[size - (ssize_t)strlen(" (deleted)")] = '\0';
}

int process_info_read(struct container_names *names, pid_t pid, struct process_info *out)
{
    auto_buffer struct buffer command = {0}, file = {0}, cgroup = {0}, cgroups = {0}, service = {0};
    char directory[PATH_MAX], short_id[SHORT_ID_LENGTH + 1];
    struct container container = {0};
    pid_t thread = process_read_command(pid, &command);

    if (thread < 0)
        return thread;
    read_directory(thread, directory);
    /* A kernel without cgroups has no such file. */
    if (process_read_file(thread, "cgroup", MAX_CGROUP_TEXT_BYTES, &file) == 0)
        cgroup_parse(buffer_string(&file), &cgroup, &cgroups);
    find_container(names, buffer_string(&cgroup), &container);
    snprintf(short_id, sizeof(short_id), "%.*s", SHORT_ID_LENGTH, container.id);

    if (container.pod[0])
        service_of_pod(container.pod, &service);
    else if (container.service[0])
        buffer_puts(&service, container.service);
    else if (container.name[0])
        service_of_container(container.name, &service);
    else
        cgroup_service(buffer_string(&cgroup), &service);
    join_arguments(&command);
    if (cgroup.failed || cgroups.failed || service.failed)
        return -ENOMEM;
    return process_info_copy(
        &(struct process_info){
            .command_line = command.data,
            .directory = directory,
            .cgroup = cgroup.data,
            .cgroups = cgroups.data,
            .service = service.data,
            .container_id = container.id,
            .container = container.name[0] ? container.name : short_id,
            .pod = container.pod,
            .namespace = container.namespace,
        },
        out);
}

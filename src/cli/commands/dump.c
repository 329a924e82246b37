/* The `dump` command: every thread's stack now, running or not. */
#include "cli/dump/dump.h"

#include <errno.h>

#include "base/log.h"
#include "cli/args/validate.h"
#include "cli/session/scan_runner.h"

static const struct {
    enum python_gap gap;
    const char *text;
} gaps[] = {
    {GAP_THREADS, "some threads may be missing, as their list kept changing. Try again."},
    {GAP_TASKS, "some tasks may be missing, as their list kept changing. Try again."},
    {GAP_TASK_OFFSETS, "asyncio's tasks are missing, as the .AsyncioDebug section of _asyncio's "
                       "file cannot be read. Run as root, on an unmodified build of CPython."},
    {GAP_GREENLETS, "some greenlets may be missing, as the heap kept changing. Try again."},
    {GAP_OLD_VERSION, "tasks and greenlets are read only from Python 3.8."},
    {GAP_FREE_THREADED, "greenlets cannot be found in a free-threaded build."},
    {GAP_NATIVE, "a running thread's native and kernel frames cannot be read without stopping it. "
                 "Use `record --native` for those."},
    {GAP_KERNEL, "its kernel frames cannot be read. That takes CAP_SYS_ADMIN."},
    {GAP_TIME, "it was too large to read in time, so parts are missing."},
};

int dump_check(struct options *options, struct error *error)
{
    int result;

    if (options->group && options->locals)
        return error_set(error, -EINVAL,
                         "--group folds stacks whose --locals differ. Give one of the two.");
    result = scan_check_targets(options, error);
    return result < 0 ? result : options_check_apps(options, &options->view.apps, error);
}

static void warn_of_gaps(const struct scanned_process *process)
{
    const char *obstacle = python_build_obstacle(process->runtime.build);

    if (obstacle)
        log_warning("cannot read process %d: %s", process->pid, obstacle);
    for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
        if (process->snapshot.gaps & gaps[i].gap)
            log_warning("process %d: %s", process->pid, gaps[i].text);
    }
}

/* JSON keeps the order that scripts know: threads by age, and groups by size. */
static int arrange(const struct options *options, const struct process_scan *scan,
                   struct dump_view *view, struct dump_entries *entries)
{
    int result = dump_entries_list(scan, entries);
    size_t listed = entries->count;

    if (result == 0)
        result = dump_view_apply(&options->view, view, entries);
    if (listed > 0 && entries->count == 0)
        log_warning("--hide-idle leaves nothing: every thread is waiting for work. Leave the "
                    "option out to see them.");
    if (result == 0)
        result = dump_entries_group(entries, options->group);
    if (result == 0 && !options->json)
        result = dump_entries_put_odd_first(entries, options->group);
    return result;
}

static int present(const struct options *options, struct process_scan *scan)
{
    auto_with(dump_view_release) struct dump_view view = {0};
    auto_with(dump_entries_release) struct dump_entries entries = {0};
    struct error error;
    bool printed;

    if (arrange(options, scan, &view, &entries) < 0) {
        error_no_memory(&error);
        return command_fail(&error, EXIT_FAILURE);
    }
    printed = (options->json ? dump_print_json : dump_print_text)(options, scan, &entries);
    for (size_t i = 0; i < scan->count; i++)
        warn_of_gaps(&scan->processes[i]);
    return scan_found_pids(scan, &options->capture.targets) && printed ? EXIT_SUCCESS
                                                                       : EXIT_FAILURE;
}

int dump_run(const struct options *options)
{
    const struct scan_request request = {
        .targets = &options->capture.targets,
        .wants_snapshots = true,
        .locals_detail = options->locals,
        .wants_tasks = options->tasks,
        .labels = options->capture.labels,
        .frames = options->capture.frames,
    };

    return scan_run(options, &request, present, false);
}

/* The `heap` command: the live objects of the targets by who holds them, or how those change. */
#include <errno.h>

#include "base/amounts.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "cli/args/validate.h"
#include "cli/output/heap_profile.h"
#include "cli/output/outputs.h"
#include "cli/session/scan_runner.h"
#include "cli/session/signals.h"
#include "ui/progress.h"

struct heap_command {
    const struct options *options;
    struct heap_profile heap;
    uint64_t start_ns;
    bool has_failed;
    bool out_of_memory;
};

int heap_check(struct options *options, struct error *error)
{
    int result = scan_check_targets(options, error);

    if (result == 0 && options_given(options, "duration") && options->duration_ns == 0)
        return error_set(error, -EINVAL,
                         "heap spreads its counts over -d, so that cannot be unlimited. Give a "
                         "time such as 1h; Ctrl-C ends it early.");
    if (result == 0)
        result = options_check_outputs(options, error);
    for (size_t i = 0; result == 0 && i < options->output_count; i++) {
        if (options->outputs[i].format->only_time)
            return error_set(error, -EINVAL,
                             "%s holds only time, not bytes. Choose another format, such as html "
                             "or pprof.",
                             options->outputs[i].format->name);
    }
    return result < 0 ? result : options_check_view(options, error);
}

static void show_progress(void *context, uint64_t objects, size_t processes)
{
    const struct heap_command *command = context;

    if (progress_is_wanted())
        progress_show(&(struct progress){.elapsed_ns = clock_now_ns() - command->start_ns,
                                         .duration_ns = command->options->duration_ns,
                                         .noun = "object",
                                         .samples = objects,
                                         .processes = processes});
}

/* Among the processes that a selector chose, one that cannot be counted is no failure. */
static enum log_level level_for(struct heap_command *command, pid_t pid)
{
    const struct targets *targets = &command->options->capture.targets;

    for (size_t i = 0; i < targets->pid_count; i++) {
        if (process_of_thread(targets->pids[i]) == pid || targets->pids[i] == pid) {
            command->has_failed = true;
            return LOG_LEVEL_ERROR;
        }
    }
    return LOG_LEVEL_WARNING;
}

static void explain_error(struct heap_command *command, const struct heap_result *result)
{
    pid_t pid = result->process->pid;
    enum log_level level = result->census ? LOG_LEVEL_WARNING : level_for(command, pid);

    if (result->error == -EFBIG) {
        command->has_failed = true;
        log_error("process %d has %s of private memory in RAM, above the limit of %s. Raise it "
                  "with --max-heap; a census can take a few seconds and 300 MiB for each GiB.",
                  pid, amount_of_bytes((int64_t)result->private_bytes, false).text,
                  amount_of_bytes((int64_t)command->options->max_heap_bytes, false).text);
    } else if (result->error == -ESRCH && result->census) {
        log_warning("process %d has ended. Its change is that of the first %.1f s.", pid,
                    (double)result->span_ns / (double)NS_PER_SECOND);
    } else if (result->error == -ESRCH) {
        log_message(level, "process %d ended before it was counted.", pid);
    } else if (result->error == -ECANCELED) {
        command->has_failed = true;
        log_error("interrupted before the last census of process %d.", pid);
    } else if (result->error == -EAGAIN) {
        log_message(level, "process %d has no interpreter at present. Try again.", pid);
    } else if (result->error == -ETIMEDOUT) {
        log_message(level, "reading process %d timed out. See whether it is stuck on a hung mount.",
                    pid);
    } else {
        log_message(level, "cannot read the heap of process %d (%s). %s", pid,
                    strerror(-result->error),
                    limits_remedy(result->error, "Run it with sudo; in a container, add "
                                                 "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH."));
    }
}

static void take_result(void *context, const struct heap_result *result)
{
    struct heap_command *command = context;

    if (result->error < 0)
        explain_error(command, result);
    if (!result->census)
        return;
    if (result->census->is_cut)
        log_warning("process %d: its heap seems larger than its memory, so parts are missing. It "
                    "may be damaged; try again.",
                    result->process->pid);
    if (result->paths->is_full)
        log_warning("process %d has more than %d paths. Further objects are charged to shorter "
                    "ones.",
                    result->process->pid, HEAP_MAX_PATHS);
    command->out_of_memory |= heap_profile_add(&command->heap, result) < 0;
}

static void warn_of_obstacles(struct heap_command *command, const struct process_scan *scan)
{
    for (size_t i = 0; i < scan->count; i++) {
        const struct scanned_process *process = &scan->processes[i];
        const char *obstacle = python_build_obstacle(process->runtime.build)
                                   ?: heap_census_obstacle(process->runtime.build);

        if (obstacle)
            log_message(level_for(command, process->pid), "cannot count process %d: %s",
                        process->pid, obstacle);
    }
}

static int survey(struct heap_command *command, struct process_scan *scan, struct error *error)
{
    const struct options *options = command->options;
    auto_close int signal_fd = signals_open(NULL);
    const struct heap_survey survey = {options->duration_ns,
                                       options->max_heap_bytes,
                                       take_result,
                                       show_progress,
                                       command,
                                       signal_fd};
    int result;

    if (signal_fd < 0)
        return error_cannot_start(error, signal_fd);
    if (heap_profile_start(&command->heap, options->duration_ns != 0) < 0)
        return error_no_memory(error);
    if (options->duration_ns != 0 && scan->count > 0)
        log_info("counting the objects of %zu process%s for %g s. Ctrl-C ends it early.",
                 scan->count, scan->count == 1 ? "" : "es",
                 (double)options->duration_ns / (double)NS_PER_SECOND);
    result = heap_survey_run(&survey, scan, error);
    if (progress_is_wanted())
        progress_clear();
    if (result == 0 && (command->out_of_memory || heap_profile_finish(&command->heap) < 0))
        return error_no_memory(error);
    return result;
}

static int count_and_save(const struct options *options, struct process_scan *scan)
{
    auto_with(outputs_release) struct outputs outputs = {0};
    struct heap_command command = {options, .start_ns = clock_now_ns()};
    int status = outputs_open_for_command(&outputs, options);
    struct error error;

    if (status != EXIT_SUCCESS)
        return status;
    warn_of_obstacles(&command, scan);
    command.has_failed |= !scan_found_pids(scan, &options->capture.targets);
    if (survey(&command, scan, &error) < 0)
        status = command_fail(&error, EXIT_FAILURE);
    else if (command.heap.processes == 0 || !outputs_save_profile(&outputs, command.heap.profile) ||
             command.has_failed)
        status = EXIT_FAILURE;
    heap_profile_release(&command.heap);
    return status;
}

int heap_run(const struct options *options)
{
    return scan_run(options, &(struct scan_request){.targets = &options->capture.targets},
                    count_and_save, true);
}

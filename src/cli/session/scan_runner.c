/*
 * Runs a scan of processes, and says what it missed. A process cannot exit while a thread is in an
 * uninterruptible read, so a child scans, and sends its exit status through a pipe.
 */
#include "cli/session/scan_runner.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/limits.h"
#include "base/log.h"
#include "cli/args/validate.h"
#include "cli/session/signals.h"
#include "sampler/host.h"

#define MAX_DESCENDANTS_NAMED 8

/* The remedy if we ran out of something, so that the scan says nothing of a process; else NULL. */
static const char *shortage_remedy(const struct process_scan *scan)
{
    const char *remedy = NULL;

    for (size_t i = 0; !remedy && i < scan->failure_count; i++)
        remedy = limits_remedy(scan->failures[i].error, NULL);
    return remedy;
}

static void warn_of_gaps(const struct targets *targets, const struct process_scan *scan)
{
    for (size_t i = 0; i < scan->failure_count; i++) {
        const struct scan_failure *failure = &scan->failures[i];

        if (failure->error == -ETIMEDOUT)
            log_warning("reading process %d timed out. See whether it is stuck on a hung mount.",
                        failure->pid);
        else if (failure->error != -EACCES)
            log_warning("cannot read process %d (%s).", failure->pid, strerror(-failure->error));
    }
    service_namer_warn(scan->service_namer);
    if (shortage_remedy(scan)) {
        log_error("not every process could be read. %s", shortage_remedy(scan));
        return;
    }
    if (targets->pid_count > 0 && !targets->subprocesses)
        return;
    if (scan->barred_count > 0)
        log_warning(
            "we may not look at %zu of the processes. Run it as root, with sudo; in a "
            "container, add CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE.",
            scan->barred_count);
    if (scan->count == 0)
        log_info(selector_options_any(&targets->select) ? "no Python process matches."
                                                        : "no Python process was found.");
}

int scan_check_targets(struct options *options, struct error *error)
{
    if (options->pids.count == 0 && !options->capture.targets.all &&
        !selector_options_any(&options->capture.targets.select))
        return error_set(error, -EINVAL,
                         "no target. Give --all, -p PID or a selector such as --service.");
    return options_check_targets(options, error);
}

static void refuse_non_python(pid_t pid)
{
    const struct targets family = {.pids = &pid, .pid_count = 1, .subprocesses = true};
    auto_with(process_scan_release) struct process_scan scan = {0};
    auto_buffer struct buffer named = {0};
    struct error error;

    process_scan_take(&(struct scan_request){.targets = &family}, &scan, &error);
    for (size_t i = 0; i < scan.count && i < MAX_DESCENDANTS_NAMED; i++)
        buffer_printf(&named, "%s%d", i > 0 ? "," : "", scan.processes[i].pid);
    if (scan.count == 0)
        log_error("process %d is not Python. `pyspybpf ps` lists the processes that are.", pid);
    else
        log_error("process %d is not Python, but has descendants that are. Add --subprocesses, or "
                  "use -p %s.",
                  pid, buffer_string(&named));
}

static bool was_found(const struct process_scan *scan, pid_t id, bool may_be_launcher)
{
    pid_t pid = process_of_thread(id);
    const struct scanned_process *process = process_scan_find(scan, pid < 0 ? id : pid);

    if (process)
        return process->runtime.verdict == PYTHON_FOUND;
    if (pid < 0) {
        log_error("there is no process %d. `pyspybpf ps` lists the Python processes.", id);
        return false;
    }
    for (size_t i = 0; i < scan->failure_count; i++) {
        if (scan->failures[i].pid != pid)
            continue;
        if (scan->failures[i].error == -EACCES)
            log_error("we may not read process %d. Run it with sudo; in a container, add "
                      "CAP_SYS_PTRACE.",
                      pid);
        return false;
    }
    if (!may_be_launcher)
        refuse_non_python(pid);
    return may_be_launcher;
}

bool scan_found_pids(const struct process_scan *scan, const struct targets *targets)
{
    bool found = true;

    for (size_t i = 0; i < targets->pid_count; i++)
        found &= was_found(scan, targets->pids[i], targets->subprocesses);
    return found;
}

/* Returns once the child has sent its status or ended. */
static void forward_signals(pid_t child, int status_fd)
{
    struct pollfd fds[] = {{status_fd, POLLIN, 0}, {signals_open(NULL), POLLIN, 0}};
    struct signalfd_siginfo info;

    while (!fds[0].revents && (poll(fds, ARRAY_SIZE(fds), -1) >= 0 || errno == EINTR)) {
        if (fds[1].revents && read(fds[1].fd, &info, sizeof(info)) == sizeof(info))
            kill(child, (int)info.ssi_signo);
    }
}

/* Returns only in the child, with the status pipe; or -1 if the fork failed. */
static int fork_worker(bool forwards_signals)
{
    unsigned char status;
    int ends[2], how = 0;
    pid_t child;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    signal(SIGCHLD, SIG_DFL);
    child = fork();
    if (child <= 0) {
        close(ends[0]);
        if (child == 0)
            prctl(PR_SET_PDEATHSIG, SIGKILL);
        else
            closep(&ends[1]);
        return ends[1];
    }
    close(ends[1]);
    if (forwards_signals)
        forward_signals(child, ends[0]);
    if (read(ends[0], &status, 1) == 1)
        _exit(status);
    waitpid(child, &how, 0);
    if (WIFSIGNALED(how))
        raise(WTERMSIG(how));
    _exit(WIFEXITED(how) ? WEXITSTATUS(how) : EXIT_FAILURE);
}

int scan_run(const struct options *options, const struct scan_request *request,
             int (*work)(const struct options *options, struct process_scan *scan),
             bool work_takes_signals)
{
    auto_with(process_scan_release) struct process_scan scan = {0};
    auto_close int status_fd = -1;
    struct host_finding finding;
    struct error error;
    unsigned char status;

    host_check(HOST_PID_NAMESPACE, false, &finding);
    if (!finding.ok) {
        log_error("%s. %s", finding.detail, finding.remedy);
        return EXIT_FAILURE;
    }
    host_warn_of_lacks();
    status_fd = fork_worker(work_takes_signals);
    if (process_scan_take(request, &scan, &error) < 0)
        return command_fail(&error, EXIT_FAILURE);
    status = (unsigned char)work(options, &scan);
    if (status == EXIT_SUCCESS && shortage_remedy(&scan))
        status = EXIT_FAILURE;
    warn_of_gaps(request->targets, &scan);
    if (scan.has_stuck_reads && status_fd >= 0) {
        /* A reader of our output waits until every writer has closed it. */
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        _exit(write(status_fd, &status, 1) == 1 ? status : EXIT_FAILURE);
    }
    return status;
}

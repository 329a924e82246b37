/* Sets a run of the sampler up, and takes it down. */
#include "cli/session/recording.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "cli/output/messages.h"
#include "cli/session/signals.h"
#include "ui/progress.h"

#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)

void recording_release(struct recording *recording)
{
    capture_free(recording->capture);
    loop_free(recording->loop);
    closep(&recording->signal_fd);
    child_release(&recording->child);
    outputs_release(&recording->outputs);
}

/* Blocks the signals that end a recording, and SIGCHLD, and returns a signalfd for them. */
static int open_signals(void)
{
    struct sigaction hangup;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    /* SIGHUP stays ignored under nohup. SIGINT does not: shells ignore it in background jobs. */
    if (sigaction(SIGHUP, NULL, &hangup) < 0 || hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    return signals_open(&set);
}

static void take_signals(void *context)
{
    struct recording *recording = context;
    struct signalfd_siginfo info;

    while (read(recording->signal_fd, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo == SIGCHLD) {
            child_is_running(&recording->child);
            continue;
        }
        recording->interrupted = true;
        /* The terminal sends Ctrl-C to the child too. */
        if (info.ssi_signo != SIGINT || info.ssi_code != SI_KERNEL)
            recording->signal_for_child = (int)info.ssi_signo;
    }
}

static int open_loop(struct recording *recording, struct error *error)
{
    int result = recording->signal_fd = open_signals();

    if (result >= 0)
        result = loop_new(&recording->loop);
    if (result >= 0)
        result = loop_watch(recording->loop, recording->signal_fd, take_signals, recording);
    if (result < 0)
        return error_set(error, result, "cannot wait for signals: %s. %s", strerror(-result),
                         limits_start_remedy(result));
    return 0;
}

/* The order matters: the child inherits nothing of the capture, whose threads inherit the mask. */
int recording_open(struct recording *recording)
{
    const struct options *options = recording->options;
    struct error error;
    int status = outputs_open_for_command(&recording->outputs, options), result = 0;

    if (status != EXIT_SUCCESS)
        return status;
    if (options->program && options->captures_output)
        result = child_capture_output(&recording->child, &error);
    if (result == 0 && options->program)
        result = child_fork(options->program, &recording->outputs.owner, &options->given_open_files,
                            &recording->child, &error);
    if (result == 0)
        result = open_loop(recording, &error);
    return result < 0 ? command_fail(&error, EXIT_FAILURE) : EXIT_SUCCESS;
}

int recording_start(struct recording *recording, bool announce)
{
    const struct options *options = recording->options;
    struct error error;
    int result = capture_open(&options->capture, recording->loop, &recording->capture, &error);

    if (result == 0 && recording->prepare)
        result = recording->prepare(recording, &error);
    if (result == 0 && options->program)
        result = capture_follow_child(recording->capture, recording->child.pid, &error);
    if (result == 0)
        result = capture_start(recording->capture, &error);
    if (result < 0)
        return command_fail(&error, recording->child.status ?: EXIT_FAILURE);
    recording->stats = (struct run_stats){
        .rate_hz = options->capture.rate_hz,
        .program_started_ns = options->started_ns,
        .sampling_started_ns = clock_now_ns(),
        .cpu_before_sampling_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID),
    };
    if (announce)
        messages_announce(options);
    if (options->program && child_start(&recording->child, &error) < 0)
        return command_fail(&error, recording->child.status ?: EXIT_FAILURE);
    return EXIT_SUCCESS;
}

uint64_t recording_end_ns(const struct recording *recording)
{
    uint64_t duration_ns = recording->options->duration_ns;

    return duration_ns ? recording->stats.sampling_started_ns + duration_ns : LOOP_FOREVER;
}

bool recording_targets_ended(const struct recording *recording)
{
    if (recording->options->program)
        return recording->child.pid == 0;
    return capture_targets_ended(recording->capture);
}

static void show_progress(struct recording *recording)
{
    struct capture_stats stats;

    capture_drain(recording->capture);
    capture_get_stats(recording->capture, &stats);
    progress_show(&(struct progress){
        .elapsed_ns = clock_now_ns() - recording->stats.sampling_started_ns,
        .duration_ns = recording->options->duration_ns,
        .noun = modes_first(&recording->options->capture.modes)->noun,
        .samples = stats.modes[0].samples,
        .lost = mode_stats_lost(&stats.modes[0]),
        .processes = stats.processes,
    });
}

bool recording_wait(struct recording *recording, bool may_show_progress)
{
    const struct options *options = recording->options;
    uint64_t started_ns = recording->stats.sampling_started_ns;
    uint64_t end_ns = recording_end_ns(recording);
    /* A command has the terminal to itself. */
    bool shows_progress =
        may_show_progress && progress_is_wanted() && !options->hides_progress && !options->program;
    uint64_t progress_ns = shows_progress ? started_ns : LOOP_FOREVER;
    int result = 0;

    while (result == 0 && !recording->interrupted && !recording_targets_ended(recording) &&
           !(recording->is_done && recording->is_done(recording)) && clock_now_ns() < end_ns) {
        if (clock_now_ns() >= progress_ns) {
            show_progress(recording);
            progress_ns = clock_now_ns() + PROGRESS_INTERVAL_NS;
        } else {
            result = loop_step(recording->loop, progress_ns < end_ns ? progress_ns : end_ns);
        }
    }
    if (shows_progress)
        progress_clear();
    if (result < 0)
        log_error("the recording ended early, since waiting failed: %s.", strerror(-result));
    return result == 0;
}

bool recording_conclude(struct recording *recording)
{
    const struct destination *for_stats = recording->outputs.stats;
    struct error error;
    bool saved;

    capture_get_stats(recording->capture, &recording->stats.capture);
    saved = !for_stats || stats_json_save(&recording->stats, for_stats, &error) >= 0;
    if (!saved)
        log_error("%s", error.text);
    messages_conclude(recording->options, &recording->stats.capture, recording->stats.inexact);
    return saved;
}

/* A signal to us is meant for the whole job, as with any wrapper, so forward it. */
static void wait_for_command(struct recording *recording)
{
    struct child *child = &recording->child;

    if (child_is_running(child) && !recording->interrupted)
        log_info("waiting for %s to end", child->argv[0]);
    while (child_is_running(child)) {
        if (recording->signal_for_child != 0)
            kill(child->pid, recording->signal_for_child);
        recording->signal_for_child = 0;
        if (loop_step(recording->loop, LOOP_FOREVER) < 0) {
            poll(&(struct pollfd){.fd = recording->signal_fd, .events = POLLIN}, 1, -1);
            take_signals(recording);
        }
    }
}

int recording_finish(struct recording *recording, bool succeeded)
{
    /* A command may run on for hours, and needs neither the maps nor our end of a pipe. */
    capture_free(take_ptr(recording->capture));
    outputs_release(&recording->outputs);
    wait_for_command(recording);
    if (recording->child.status != 0) {
        child_show_output(&recording->child);
        return recording->child.status;
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

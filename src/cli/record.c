/* The `record` command: sample until the time is up, a signal comes or the targets end; save. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/checks.h"
#include "cli/child.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/signals.h"
#include "cli/stats_json.h"
#include "ui/progress.h"

#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)

struct recording {
    const struct options *options;
    struct outputs outputs;
    struct child child;
    int signal_fd;
    struct loop *loop;
    struct capture *capture;
    struct run_stats stats;
    bool interrupted;
    int signal_for_child; /* one that only we were sent, or 0 */
};

int record_check(struct options *options, struct error *error)
{
    int result = options_check_targets(options, error);

    if (result == 0)
        result = options_check_outputs(options, error);
    return result < 0 ? result : options_check_view(options, error);
}

static void recording_release(struct recording *recording)
{
    capture_free(recording->capture);
    loop_free(recording->loop);
    closep(&recording->signal_fd);
    child_release(&recording->child);
    outputs_release(&recording->outputs);
}

static void take_signals(void *context)
{
    struct recording *recording = context;
    struct signal_event event;

    while (signals_next(recording->signal_fd, &event)) {
        if (event.number == SIGCHLD) {
            child_is_running(&recording->child);
            continue;
        }
        recording->interrupted = true;
        if (!event.from_keyboard)
            recording->signal_for_child = event.number;
    }
}

static int open_loop(struct recording *recording, struct error *error)
{
    int result = recording->signal_fd = signals_open();

    if (result >= 0)
        result = loop_new(&recording->loop);
    if (result >= 0)
        result = loop_watch(recording->loop, recording->signal_fd, take_signals, recording);
    if (result < 0)
        return error_set(error, result,
                         "cannot wait for signals: %s. Check the limits on memory and open files.",
                         strerror(-result));
    return 0;
}

/* The order matters: the child inherits nothing of the capture, whose threads inherit the mask. */
static int prepare(struct recording *recording, const struct caller *caller, struct error *error)
{
    const struct options *options = recording->options;
    int result = 0;

    if (options->program)
        result = child_fork(options->program, caller, &recording->child, error);
    if (result == 0)
        result = open_loop(recording, error);
    if (result == 0)
        result = capture_open(&options->capture, recording->loop, &recording->capture, error);
    if (result == 0 && options->program)
        result = capture_follow_child(recording->capture, recording->child.pid, error);
    return result;
}

static int start(struct recording *recording, struct error *error)
{
    const struct options *options = recording->options;
    int result = capture_start(recording->capture, error);

    if (result < 0)
        return result;
    recording->stats = (struct run_stats){
        .rate_hz = options->capture.rate_hz,
        .program_started_ns = options->started_ns,
        .sampling_started_ns = clock_now_ns(),
        .cpu_before_sampling_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID),
    };
    messages_announce(options);
    return options->program ? child_start(&recording->child, error) : 0;
}

static bool is_over(const struct recording *recording)
{
    if (recording->interrupted)
        return true;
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
        .samples = stats.samples,
        .lost = capture_stats_lost(&stats),
        .processes = stats.processes,
    });
}

static bool sample(struct recording *recording)
{
    const struct options *options = recording->options;
    uint64_t started_ns = recording->stats.sampling_started_ns;
    uint64_t end_ns = options->duration_ns ? started_ns + options->duration_ns : LOOP_FOREVER;
    /* A command has the terminal to itself. */
    bool shows_progress = progress_is_wanted() && !options->program;
    uint64_t progress_ns = shows_progress ? started_ns : LOOP_FOREVER;
    int result = 0;

    while (result == 0 && !is_over(recording) && clock_now_ns() < end_ns) {
        if (clock_now_ns() >= progress_ns) {
            show_progress(recording);
            progress_ns = clock_now_ns() + PROGRESS_INTERVAL_NS;
        } else {
            result = loop_step(recording->loop, progress_ns < end_ns ? progress_ns : end_ns);
        }
    }
    capture_stop(recording->capture);
    if (shows_progress)
        progress_clear();
    if (result < 0)
        log_error("the recording ended early, since waiting failed: %s.", strerror(-result));
    return result == 0;
}

static bool save(struct recording *recording)
{
    const struct destination *for_stats = outputs_stats_destination(&recording->outputs);
    bool saved = outputs_save_profile(&recording->outputs, capture_profile(recording->capture));
    struct error error;

    capture_get_stats(recording->capture, &recording->stats.capture);
    if (for_stats && stats_json_save(&recording->stats, for_stats, &error) < 0) {
        log_error("%s", error.text);
        saved = false;
    }
    messages_conclude(recording->options, &recording->stats.capture);
    return saved;
}

/* Whoever signals us means the job as a whole, as with any program that wraps another. */
static void wait_for_command(struct recording *recording)
{
    struct child *child = &recording->child;

    if (child_is_running(child) && !recording->interrupted)
        log_info("waiting for %s to end", child->argv[0]);
    while (child_is_running(child)) {
        if (recording->signal_for_child != 0)
            kill(child->pid, recording->signal_for_child);
        recording->signal_for_child = 0;
        signals_wait(recording->signal_fd);
        take_signals(recording);
    }
}

static int fail(const struct error *error, int status)
{
    log_error("%s", error->text);
    return status;
}

int record_run(const struct options *options)
{
    auto_with(recording_release) struct recording recording = {
        .options = options,
        .child = CHILD_NONE,
        .signal_fd = -1,
    };
    struct caller caller;
    struct error error;
    bool sampled, saved;
    int result;

    if (caller_find(&caller, &error) < 0)
        return fail(&error, EXIT_FAILURE);
    result = outputs_open(&recording.outputs, options, &caller, &error);
    if (result < 0)
        return fail(&error, result == -EEXIST ? EXIT_USAGE : EXIT_FAILURE);
    if (prepare(&recording, &caller, &error) < 0 || start(&recording, &error) < 0)
        return fail(&error, recording.child.status ? recording.child.status : EXIT_FAILURE);

    sampled = sample(&recording);
    saved = save(&recording);
    /* A command may run on for hours, and needs neither the maps nor our end of a pipe. */
    capture_free(take_ptr(recording.capture));
    outputs_release(&recording.outputs);
    wait_for_command(&recording);
    if (recording.child.status != 0)
        return recording.child.status;
    return sampled && saved ? EXIT_SUCCESS : EXIT_FAILURE;
}

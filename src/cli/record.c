/* The `record` command: sample until the time is up, a signal comes or the targets end; save. */
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/checks.h"
#include "cli/recording.h"
#include "ui/progress.h"

#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)

int record_check(struct options *options, struct error *error)
{
    int result = options_check_targets(options, error);

    if (result == 0)
        result = options_check_outputs(options, error);
    return result < 0 ? result : options_check_view(options, error);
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
    uint64_t end_ns = recording_end_ns(recording);
    /* A command has the terminal to itself. */
    bool shows_progress = progress_is_wanted() && !options->program;
    uint64_t progress_ns = shows_progress ? started_ns : LOOP_FOREVER;
    int result = 0;

    while (result == 0 && !recording->interrupted && !recording_targets_ended(recording) &&
           clock_now_ns() < end_ns) {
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

int record_run(const struct options *options)
{
    auto_with(recording_release) struct recording recording = RECORDING_OF(options);
    int status = recording_open(&recording);
    bool sampled, saved;

    if (status == EXIT_SUCCESS)
        status = recording_start(&recording, true);
    if (status != EXIT_SUCCESS)
        return status;
    sampled = sample(&recording);
    saved = outputs_save_profile(&recording.outputs, capture_profile(recording.capture));
    saved &= recording_conclude(&recording);
    return recording_finish(&recording, sampled && saved);
}

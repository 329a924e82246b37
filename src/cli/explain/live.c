/* Explains running targets: samples them, reads their vitals meanwhile, and then dumps them. */
#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "cli/explain/explain.h"
#include "cli/explain/leaks.h"
#include "cli/output/messages.h"
#include "cli/session/recording.h"

/* The search for leaks starts after this many readings, which show the busy processes. */
#define READINGS_BEFORE_LEAKS 2

struct watch {
    struct recording recording; /* first, for its hook */
    struct explanation *explanation;
    struct targets targets; /* with the command's PID, if there is one */
    pid_t command_pid;
    struct vitals vitals;
    struct leaks *leaks;
    struct process_scan last_scan;
    struct profile *profiles[MAX_MODES];
    int timer;
    bool has_vitals;
};

static void watch_release(struct watch *watch)
{
    leaks_free(watch->leaks);
    vitals_release(&watch->vitals);
    process_scan_release(&watch->last_scan);
    for (size_t i = 0; i < MAX_MODES; i++)
        profile_free(watch->profiles[i]);
    recording_release(&watch->recording);
}

/* The first reading waits a little, so that a command has become Python. */
static void schedule(struct watch *watch, uint64_t start_ns)
{
    uint64_t step_ns = watch->recording.options->duration_ns / VITALS_READINGS;

    if (watch->vitals.reading_count < VITALS_READINGS)
        loop_timer_set(watch->recording.loop, watch->timer,
                       start_ns + step_ns / 2 + watch->vitals.reading_count * step_ns);
}

static void take_reading(void *context)
{
    struct watch *watch = context;
    struct recording *recording = &watch->recording;
    struct error error;

    if (watch->has_vitals) {
        vitals_read(&watch->vitals);
    } else if (vitals_start(&watch->vitals, &watch->targets, &error) < 0) {
        log_warning("memory and CPU limits are not watched: %s", error.text);
        return;
    }
    watch->has_vitals = true;
    if (watch->vitals.reading_count == READINGS_BEFORE_LEAKS)
        watch->leaks = leaks_start(&watch->vitals, recording_end_ns(recording),
                                   recording->options->max_heap_bytes);
    schedule(watch, recording->stats.sampling_started_ns);
}

static int prepare(struct recording *recording, struct error *error)
{
    struct watch *watch = (struct watch *)recording;

    watch->targets = recording->options->capture.targets;
    if (recording->options->program) {
        watch->command_pid = recording->child.pid;
        watch->targets.pids = &watch->command_pid;
        watch->targets.pid_count = 1;
        watch->targets.subprocesses = true;
    }
    capture_on_event(recording->capture, event_lists_sink(&watch->explanation->events));
    watch->timer = loop_timer_add(recording->loop, take_reading, watch);
    return watch->timer < 0 ? error_cannot_start(error, watch->timer) : 0;
}

static void look_for_deadlocks(struct watch *watch)
{
    const struct scan_request request = {&watch->targets, .wants_snapshots = true};
    struct error error;

    if (recording_targets_ended(&watch->recording))
        return;
    if (process_scan_take(&request, &watch->last_scan, &error) < 0)
        log_warning("cannot look for deadlocks: %s", error.text);
    else
        explain_deadlocks(watch->explanation, &watch->last_scan);
}

static void describe_watch(const struct capture_stats *stats, size_t counted, struct buffer *out)
{
    uint64_t lost = mode_stats_lost(&stats->modes[0]);

    buffer_printf(out, "Watched %" PRIu64 " process%s for %.1f s", stats->processes,
                  stats->processes == 1 ? "" : "es",
                  (double)stats->duration_ns / (double)NS_PER_SECOND);
    if (counted > 0)
        buffer_printf(out, ", and counted the objects of %zu", counted);
    buffer_puts(out, ".\n");
    if (lost > stats->modes[0].samples / 20)
        log_warning("%" PRIu64 " of %" PRIu64 " samples have no stack, so findings may be missing. "
                    "`record --mode wall` gives the causes.",
                    lost, stats->modes[0].samples);
}

static int judge(struct watch *watch, const struct capture_stats *stats)
{
    struct explanation *explanation = watch->explanation;
    struct vitals *vitals = &watch->vitals;
    auto_with(sources_release) struct sources sources = {watch->recording.loop, &watch->last_scan,
                                                         watch->command_pid != 0, NULL};
    struct evidence evidence = {.span_ns = stats->duration_ns,
                                .stalls = &explanation->events.stalls,
                                .deaths = &explanation->events.deaths,
                                .apps = explanation->options->view.apps};
    int count = capture_take_window(watch->recording.capture, watch->profiles);

    if (count < 0 || (watch->has_vitals && vitals_conclude(vitals) < 0))
        return -ENOMEM;
    for (int i = 0; i < count; i++)
        evidence_take_profile(&evidence, watch->profiles[i]);
    look_for_deadlocks(watch);
    describe_watch(stats, leaks_conclude(watch->leaks, &sources), &explanation->looked_at);
    evidence.throttlings = vitals->throttlings;
    evidence.throttling_count = vitals->throttling_count;
    evidence.growths = vitals->reading_count >= VITALS_READINGS / 2 ? vitals->growths : NULL;
    evidence.growth_count = vitals->scan.count;
    if (evidence_judge(&evidence, &explanation->findings) < 0)
        return -ENOMEM;
    if (!vitals->reads_limits)
        explanation->findings.examined &= ~FINDING_BIT(THROTTLED);
    if (stats->processes == 0)
        explanation->findings.examined = 0;
    sources_annotate(&sources, &explanation->findings);
    return 0;
}

int explain_live(struct explanation *explanation)
{
    const struct options *options = explanation->options;
    auto_with(watch_release) struct watch watch = {RECORDING_OF(options),
                                                   .explanation = explanation};
    struct recording *recording = &watch.recording;
    struct capture_stats stats;
    int status = recording_open(recording);

    recording->prepare = prepare;
    if (status == EXIT_SUCCESS)
        status = recording_start(recording, true);
    if (status != EXIT_SUCCESS)
        return status;
    schedule(&watch, recording->stats.sampling_started_ns);

    bool waited = recording_wait(recording, true);

    loop_timer_remove(recording->loop, watch.timer);
    capture_stop(recording->capture);
    capture_get_stats(recording->capture, &stats);
    messages_warn_of_gaps(options, &stats);
    explanation->scope.by_pid = options->pids.count > 0;
    explanation->unseen = "Could not look for ";

    bool printed =
        judge(&watch, &stats) == 0 ? explanation_print(explanation) : outputs_fail_for_memory();

    return recording_finish(recording, waited && printed);
}

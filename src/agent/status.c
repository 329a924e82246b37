/* The metrics of sampling, and of the agent's own cost. */
#include "agent/status.h"

#include <fcntl.h>
#include <string.h>

#include "agent/metrics.h"
#include "base/clock.h"
#include "base/file.h"

#define FRESH_NS (30 * NS_PER_SECOND)
#define FIRST_LOSS_REPORT_NS (60 * NS_PER_SECOND)
#define LOSS_REPORT_INTERVAL_NS (600 * NS_PER_SECOND)
#define MAX_STATM_BYTES 4096

void status_init(struct status *status)
{
    *status = (struct status){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
    };
}

/* An agent runs for weeks, so it warns of the losses since its last report, not only at exit. */
static void report_losses(struct status *status, const struct capture_stats *stats)
{
    if (stats->duration_ns < FIRST_LOSS_REPORT_NS + status->loss_reports * LOSS_REPORT_INTERVAL_NS)
        return;
    status->loss_reports++;
    for (size_t i = 0; i < stats->mode_count; i++) {
        struct mode_stats span = stats->modes[i];

        span.samples -= status->reported[i].samples;
        span.idle -= status->reported[i].idle;
        for (enum loss loss = LOSS_NONE; loss < LOSS_COUNT; loss++)
            span.losses[loss] -= status->reported[i].losses[loss];
        mode_stats_log_losses(&span, true);
        status->reported[i] = stats->modes[i];
    }
}

void status_publish(struct status *status, const struct capture_stats *stats)
{
    report_losses(status, stats);
    pthread_mutex_lock(&status->lock);
    status->stats = *stats;
    status->published_ns = clock_now_ns();
    pthread_mutex_unlock(&status->lock);
}

bool status_is_fresh(struct status *status)
{
    bool fresh;

    pthread_mutex_lock(&status->lock);
    fresh = status->published_ns != 0 && clock_now_ns() - status->published_ns < FRESH_NS;
    pthread_mutex_unlock(&status->lock);
    return fresh;
}

static double seconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_SECOND;
}

static double resident_bytes(void)
{
    auto_buffer struct buffer statm = {0};

    file_read_at(AT_FDCWD, "/proc/self/statm", MAX_STATM_BYTES, &statm);
    return strtod(strchrnul(buffer_string(&statm), ' '), NULL) * getpagesize();
}

/* The series without a `mode` label count samples, so they take the first mode of time if any. */
static const struct mode_stats *main_mode(const struct capture_stats *stats)
{
    for (size_t i = 0; i < stats->mode_count; i++) {
        if (mode_is_time(stats->modes[i].mode))
            return &stats->modes[i];
    }
    return &stats->modes[0];
}

static void write_modes(const struct capture_stats *stats, struct buffer *out)
{
    static const char all[] = "mode_samples_total", idle[] = "mode_samples_idle_total",
                      lost[] = "mode_samples_lost_total";
    const struct mode_stats *first = stats->modes, *end = first + stats->mode_count, *each;

    metrics_family(out, all, "Samples or bytes of each mode, lost ones included.");
    for (each = first; each < end; each++)
        metrics_value(out, all, METRICS_LABELS("mode", each->mode->name), (double)each->samples);
    metrics_family(out, idle, "Samples of each mode on threads that waited for work.");
    for (each = first; each < end; each++)
        metrics_value(out, idle, METRICS_LABELS("mode", each->mode->name), (double)each->idle);
    metrics_family(out, lost,
                   "Samples or bytes of each mode that lack their stack, in whole or part.");
    for (each = first; each < end; each++) {
        for (enum loss loss = LOSS_NONE + 1; loss < LOSS_COUNT; loss++)
            metrics_value(
                out, lost,
                METRICS_LABELS("mode", each->mode->name, "reason", loss_describe(loss)->key),
                (double)each->losses[loss]);
    }
}

static void write_stats(const struct capture_stats *stats, struct buffer *out)
{
    static const char lost[] = "samples_lost_total";
    const struct {
        const char *name, *help;
        double value;
    } rows[] = {
        {"samples_total", "Samples taken, lost ones included.", (double)main_mode(stats)->samples},
        {"processes_total", "Python processes profiled, ended ones included.",
         (double)stats->processes},
        {"processes_skipped_total", "Python processes that cannot be profiled.",
         (double)stats->processes_skipped},
        {"processes_dropped_total", "Processes not followed, since the table was full.",
         (double)stats->processes_dropped},
        {"threads_dropped_total", "Threads whose waits are not counted, since the table was full.",
         (double)stats->threads_dropped},
        {"events_skipped_total", "Syscalls and page counts that the BPF program could not count.",
         (double)stats->events_skipped},
        {"bpf_runs_missed_total", "Runs of any BPF program that the kernel skipped.",
         (double)stats->runs_missed},
        {"bpf_seconds_total", "Time in the BPF program on the targets' ticks.",
         seconds(stats->bpf_ns)},
        {"bpf_map_bytes", "Memory of the BPF maps.", (double)stats->bpf_map_bytes},
        {"cpu_seconds_total", "CPU time of the agent's process.",
         seconds(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID))},
        {"resident_memory_bytes", "Resident memory of the agent's process.", resident_bytes()},
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        metrics_single(out, rows[i].name, rows[i].help, rows[i].value);
    metrics_family(out, lost, "Samples that lack their stack, in whole or part.");
    for (enum loss loss = LOSS_NONE + 1; loss < LOSS_COUNT; loss++)
        metrics_value(out, lost, METRICS_LABELS("reason", loss_describe(loss)->key),
                      (double)main_mode(stats)->losses[loss]);
}

void status_write_metrics(struct status *status, struct buffer *out)
{
    struct capture_stats stats;

    pthread_mutex_lock(&status->lock);
    stats = status->stats;
    pthread_mutex_unlock(&status->lock);
    metrics_family(out, "build_info", "The version, as a label.");
    metrics_value(out, "build_info", METRICS_LABELS("version", PYSPYBPF_VERSION), 1);
    metrics_single(out, "start_time_seconds", "When the agent started, in Unix time.",
                   seconds(status->start_unix_ns));
    write_stats(&stats, out);
    write_modes(&stats, out);
}

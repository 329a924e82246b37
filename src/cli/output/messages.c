/* What a recording tells the user as it starts and ends. */
#include "cli/output/messages.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "capture/label_sets.h"

static double seconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_SECOND;
}

static void describe_targets(const struct options *options, struct buffer *out)
{
    const struct targets *targets = &options->capture.targets;

    if (options->program)
        buffer_printf(out, "%.200s", options->program[0]);
    else if (selector_options_any(&targets->select))
        buffer_puts(out, "the selected Python processes");
    else if (targets->all)
        buffer_puts(out, "all Python processes");
    else if (targets->pid_count == 1)
        buffer_printf(out, "process %d%s", targets->pids[0],
                      targets->subprocesses ? " and its descendants" : "");
    else
        buffer_printf(out, "%zu processes%s", targets->pid_count,
                      targets->subprocesses ? " and their descendants" : "");
}

static bool only_watches(const struct options *options)
{
    return options->command->bit & (COMMAND_EVENTS | COMMAND_EXPLAIN);
}

static void describe_work(const struct options *options, struct buffer *out)
{
    if (options->trace.call)
        buffer_printf(out, "tracing calls of %.200s in ", options->trace.call);
    else if (options->trace.header)
        buffer_printf(out, "tracing requests with %s in ", options->trace.header);
    else if (only_watches(options))
        buffer_puts(out, "watching ");
    else
        buffer_puts(out, "sampling ");
}

void messages_announce(const struct options *options)
{
    auto_buffer struct buffer line = {0};

    describe_work(options, &line);
    describe_targets(options, &line);
    if (modes_have_time(&options->capture.modes) && !only_watches(options))
        buffer_printf(&line, " at %u Hz", options->capture.rate_hz);
    if (options->duration_ns != 0)
        buffer_printf(&line, " for %g s", seconds(options->duration_ns));
    else if (!options->program && isatty(STDERR_FILENO))
        buffer_puts(&line, "; press Ctrl-C to finish");
    log_info("%s", buffer_string(&line));
    for (size_t i = 0; i < options->capture.modes.count; i++) {
        if (options->capture.modes.list[i]->caveat)
            log_info("%s", options->capture.modes.list[i]->caveat);
    }
}

static const char *why_no_samples(const struct options *options, const struct capture_stats *stats,
                                  const struct mode *mode)
{
    const struct targets *targets = &options->capture.targets;

    if (stats->processes > 0 && options->trace.header)
        return "no request with the header and its secret was served for as long as a sample "
               "takes. The target must read it as plain HTTP/1, so TLS must end before it.";
    if (stats->processes > 0 && mode_is_of_tasks(mode) && stats->awaits.processes == 0)
        return "no target ran an event loop of asyncio or gevent. For threads that wait, use "
               "--mode wall; for trio's tasks, `pyspybpf dump --tasks`.";
    if (stats->processes > 0)
        return mode->why_empty;
    if (stats->processes_skipped > 0)
        return "no Python process that was found can be profiled. See docs/support.md.";
    if (options->program)
        return "the command ran no Python, or only for a moment. Check that it starts Python "
               "itself, not through a daemon such as Docker's.";
    if (selector_options_any(&targets->select))
        return "no Python process matched. Record with --all to see which there are.";
    if (targets->all)
        return "no Python process was found. In a container, share the host's PID namespace to see "
               "those outside it.";
    return "no Python process was found among the targets. Check the PID, or try --all.";
}

const char *messages_why_no_samples(const struct options *options,
                                    const struct capture_stats *stats)
{
    return why_no_samples(options, stats, stats->modes[0].mode);
}

static double percent_of_samples(const struct mode_stats *stats, uint64_t count)
{
    return 100.0 * (double)count / (double)stats->samples;
}

static void conclude_mode(const struct options *options, const struct capture_stats *stats,
                          const struct mode_stats *mode, bool inexact)
{
    uint64_t lost = mode_stats_lost(mode);
    bool names_mode = stats->mode_count > 1;
    bool is_exceptions = mode->mode->sources & SOURCE_BIT(EXCEPTIONS);
    auto_buffer struct buffer prefix = {0}, line = {0};

    inexact |= is_exceptions && (stats->exceptions.processes_unwatched ||
                                 stats->exceptions.misses_some || stats->events_skipped);
    if (names_mode)
        buffer_printf(&prefix, "%s: ", mode->mode->name);
    if (mode->samples == 0 && !inexact)
        log_warning("%sno %ss: %s", buffer_string(&prefix), mode->mode->noun,
                    why_no_samples(options, stats, mode->mode));
    mode_stats_log_losses(mode, names_mode);
    if (is_exceptions && stats->exceptions.rough > mode->samples / 50)
        log_warning("%" PRIu64 " exceptions (%.1f%%) come from loops that do little but raise, and "
                    "that watching slows down by more than half. Their true number may be several "
                    "times as high, or somewhat lower.",
                    stats->exceptions.rough, percent_of_samples(mode, stats->exceptions.rough));
    if (mode_is_of_tasks(mode->mode) && stats->awaits.unread_ns != 0)
        log_warning("%sthe tasks of some process could not be read for %.1f s, which are missing. "
                    "Check whether the host is overloaded or swaps.",
                    buffer_string(&prefix), seconds(stats->awaits.unread_ns));
    if (mode->no_thread != 0)
        log_warning(
            "%s%" PRIu64
            " samples (%.1f%%) have their stack but no thread, since too many waits ended at once.",
            buffer_string(&prefix), mode->no_thread, percent_of_samples(mode, mode->no_thread));
    if (mode->label_overflow != 0)
        log_warning(
            "%s%" PRIu64 " %ss (%.1f%%) have " LABEL_OVERFLOW " as a label's value. A label "
            "keeps %d values in each service, of up to %d bytes.",
            buffer_string(&prefix), mode->label_overflow, mode->mode->noun,
            percent_of_samples(mode, mode->label_overflow), MAX_LABEL_VALUES, LABEL_VALUE_BYTES);
    if (mode->timeline_dropped != 0)
        log_warning("%sthe timeline lacks %" PRIu64
                    " of the samples (%.1f%%), which still count in "
                    "the totals. It holds the latest %d: lower --rate, or record for less time.",
                    buffer_string(&prefix), mode->timeline_dropped,
                    percent_of_samples(mode, mode->timeline_dropped), CAPTURE_TIMELINE_TICKS);

    buffer_printf(&line, "%" PRIu64 " %s%s from %" PRIu64 " process%s in %.1f s, ", mode->samples,
                  mode->mode->noun, mode->samples == 1 ? "" : "s", stats->processes,
                  stats->processes == 1 ? "" : "es", seconds(stats->duration_ns));
    if (mode_is_of_tasks(mode->mode) && stats->awaits.readings < mode->samples)
        buffer_printf(&line, "estimated from %" PRIu64 " readings, ", stats->awaits.readings);
    if (is_exceptions && stats->exceptions.paused_ns != 0)
        buffer_printf(&line, "estimated from %.1f%% of that time",
                      100 -
                          100 * seconds(stats->exceptions.paused_ns) / seconds(stats->duration_ns));
    else if (inexact)
        buffer_puts(&line, "and others may have been missed");
    else if (lost == 0)
        buffer_puts(&line, "none lost");
    else
        buffer_printf(&line, "%" PRIu64 " (%.1f%%) lost in whole or part", lost,
                      percent_of_samples(mode, lost));
    log_info("%s%s", buffer_string(&prefix), buffer_string(&line));
}

static void warn_of_gaps(const struct capture_stats *stats)
{
    if (stats->processes_dropped != 0)
        log_warning("%" PRIu64 " processes were not followed, since the table of processes was "
                    "full. Narrow the targets.",
                    stats->processes_dropped);
    if (stats->threads_dropped != 0)
        log_warning(
            "the waits of %" PRIu64
            " threads were not counted, since the table of threads was full. Narrow the targets.",
            stats->threads_dropped);
    if (stats->events_skipped != 0)
        log_warning(
            "%" PRIu64
            " events were not counted, since the kernel was still busy with the one before.",
            stats->events_skipped);
}

void messages_warn_of_gaps(const struct options *options, const struct capture_stats *stats)
{
    warn_of_gaps(stats);
    if (stats->processes == 0)
        log_warning("%s", messages_why_no_samples(options, stats));
}

void messages_conclude_events(const struct options *options, const struct capture_stats *stats,
                              size_t count)
{
    messages_warn_of_gaps(options, stats);
    log_info("%zu event%s from %" PRIu64 " process%s in %.1f s", count, count == 1 ? "" : "s",
             stats->processes, stats->processes == 1 ? "" : "es", seconds(stats->duration_ns));
}

void messages_conclude(const struct options *options, const struct capture_stats *stats,
                       bool inexact)
{
    warn_of_gaps(stats);
    for (size_t i = 0; i < stats->mode_count; i++)
        conclude_mode(options, stats, &stats->modes[i], inexact);
}

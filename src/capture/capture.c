/* Keeps the rhythm of drains and windows, from the start to the stop. */
#include "capture/capture.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/heap.h"
#include "base/limits.h"
#include "base/log.h"
#include "capture/state.h"
#include "profile/reader.h"

/* When the caches and the symbols kept between windows reach this, a new epoch starts. */
#define CACHE_LIMIT_BYTES ((size_t)24 << 20)
/* Between windows, unused symbols are dropped once the table has doubled and is this large. */
#define MIN_COMPACTED_BYTES ((size_t)4 << 20)
#define LAST_READING_NS (500 * NS_PER_MS)
#define MAX_LAST_READINGS 3
#define UNREAD_TOLERANCE_NS NS_PER_SECOND /* of all threads' waits together */
#define STOP_POLL_NS NS_PER_MS

static bool has_pending_events(const struct capture *capture)
{
    return deaths_are_pending(&capture->deaths) || stalls_are_pending(&capture->stalls);
}

static void flush_events(struct capture *capture)
{
    deaths_flush(&capture->deaths);
    stalls_flush(&capture->stalls);
}

/* Deferred counts may have ids of the epoch before, and so may events, and waits that go on. */
static bool needs_last_epoch(const struct capture *capture)
{
    const struct sample_sink *sink = &capture->sink;

    return capture->drain_ns <= capture->epoch_settled_ns &&
           (capture->waits.active || capture->stalls.stall_ns || has_pending_events(capture) ||
            (sink->deferred_count > 0 &&
             sink->deferred[0].deadline_ns <= capture->epoch_settled_ns));
}

static size_t cache_bytes(const struct capture *capture)
{
    return capture->codes.bytes + stacks_bytes(&capture->stacks) + capture->contexts.bytes;
}

static void begin_epoch(struct capture *capture)
{
    capture->stacks.epoch = sampler_next_epoch(capture->sampler);
    capture->last_epoch = EPOCH_IN_KERNEL;
}

static void forget_last_epoch(struct capture *capture)
{
    stacks_keep_epoch(&capture->stacks, capture->stacks.epoch);
    codes_keep_epoch(&capture->codes, capture->stacks.epoch);
    contexts_keep_epoch(&capture->contexts, capture->stacks.epoch);
    capture->last_epoch = EPOCH_FORGOTTEN;
    capture->symbols_are_stale = true;
    capture->kept_bytes = 0;
    heap_trim();
}

static void bound_caches(struct capture *capture)
{
    if (capture->last_epoch == EPOCH_FORGOTTEN) {
        if (cache_bytes(capture) + capture->kept_bytes >= CACHE_LIMIT_BYTES) {
            log_debug("the caches of code and stacks are full, and start again");
            begin_epoch(capture);
        }
        return;
    }
    if (capture->last_epoch == EPOCH_IN_KERNEL) {
        capture->last_epoch = EPOCH_DRAINED;
        capture->epoch_settled_ns = capture->drain_ns + PATIENCE_NS;
    }
    if (!needs_last_epoch(capture))
        forget_last_epoch(capture);
}

static void update_span(struct capture *capture)
{
    if (capture->start_ns == 0)
        return;
    capture->end_ns = clock_now_ns();
    capture->stats.duration_ns = capture->end_ns - capture->start_ns;
    for (size_t i = 0; i < capture->profiles.config.modes.count; i++)
        profile_set_span(capture->profiles.profiles[i],
                         capture->window_ns + capture->sink.unix_offset_ns,
                         capture->end_ns - capture->window_ns);
}

void capture_begin_window(struct capture *capture, uint64_t start_ns)
{
    capture->window_ns = start_ns;
    capture->sink.unix_offset_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
}

void capture_drain(struct capture *capture)
{
    capture->drain_ns = clock_now_ns();
    update_span(capture);
    /* Set first, since the next table may ask for an earlier drain while this one is read. */
    if (capture->start_ns)
        loop_timer_set(capture->loop, capture->drain_timer,
                       capture->drain_ns + sampler_drain_interval_ns(capture->sampler));
    sampler_drain(capture->sampler, capture->drain_ns);
    if (capture->waits.active)
        waits_count(&capture->waits, capture->end_ns, capture->urgency);
    sample_sink_retry(&capture->sink, capture->drain_ns, false);
    unwind_queue_sweep(&capture->unwinds, capture->drain_ns);
    tracker_sweep(&capture->tracker, capture->drain_ns);
    repair_if_due(&capture->repair, &capture->tracker, capture->config.targets.all,
                  capture->drain_ns);
    steering_review(&capture->steering);
    bound_caches(capture);
}

int capture_follow_child(struct capture *capture, pid_t pid, struct error *error)
{
    int result = tracker_add(&capture->tracker, pid, TARGET_ROOT | TARGET_FOLLOW);

    if (result < 0 && result != -EEXIST)
        return error_set(error, result, "cannot follow the command (%s). %s", strerror(-result),
                         limits_remedy(result, "Run `pyspybpf doctor`."));
    return 0;
}

/* Starts the span, the clocks and the drains, once the sources are on. */
static void begin_counting(struct capture *capture)
{
    capture_begin_window(capture, capture->start_ns = clock_now_ns());
    waits_begin(&capture->waits, capture_sources(capture, &capture->config.modes));
    awaits_begin(&capture->awaits, capture_sources(capture, &capture->config.modes));
    if (capture->config.events & EVENT_BIT(STALL))
        stalls_begin(&capture->stalls, capture->config.stall_ns);
    loop_timer_set(capture->loop, capture->drain_timer,
                   capture->start_ns + sampler_drain_interval_ns(capture->sampler));
}

int capture_start(struct capture *capture, struct error *error)
{
    int result = sampler_start(capture->sampler, error);

    if (result == 0)
        result = breakpoints_start(&capture->breakpoints,
                                   capture->config.max_overhead_percent / 100, error);
    if (result < 0)
        return result;
    begin_counting(capture);
    steering_review(&capture->steering);
    return 0;
}

bool capture_targets_ended(const struct capture *capture)
{
    return !capture->config.targets.all && capture->tracker.roots.count == 0;
}

/* Only while the clocks run can it be told whether a stack that was read belongs to a wait. */
static void read_last_waits(struct capture *capture)
{
    capture->urgency = WAITS_CLOSING;
    capture->waits.reader.hurried = true;
    for (int round = 0; round < MAX_LAST_READINGS; round++) {
        capture_drain(capture);
        /* Many threads take so long to read that their waits may have given way to others. */
        if (round > 0 && capture->waits.unread_ns < UNREAD_TOLERANCE_NS)
            break;

        uint64_t deadline_ns = clock_now_ns() + LAST_READING_NS;

        while (wait_reader_is_busy(&capture->waits.reader) && clock_now_ns() < deadline_ns)
            loop_step(capture->loop, deadline_ns);
    }
    capture->urgency = WAITS_FINAL;
}

void capture_stop(struct capture *capture)
{
    breakpoints_stop(&capture->breakpoints);
    awaits_begin(&capture->awaits, 0);
    if (capture->waits.active)
        read_last_waits(capture);

    uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;

    steering_get_stats(&capture->steering, &capture->stats.timers);
    stalls_stop(&capture->stalls);
    sampler_stop(capture->sampler);
    update_span(capture);
    capture->start_ns = 0;
    loop_timer_set(capture->loop, capture->drain_timer, 0);
    capture_drain(capture);
    while ((capture->sink.deferred_count > 0 || has_pending_events(capture)) &&
           clock_now_ns() < deadline_ns) {
        loop_step(capture->loop, clock_now_ns() + STOP_POLL_NS);
        sample_sink_retry(&capture->sink, clock_now_ns(), false);
    }
    sample_sink_retry(&capture->sink, clock_now_ns(), true);
    flush_events(capture);
    storm_flush(&capture->storm);
}

struct profile *capture_profile(struct capture *capture)
{
    return capture->profiles.profiles[0];
}

/* Swaps in new, empty profiles, whose symbols then hold only the stacks that the caches know. */
static int swap_profiles(struct capture *capture, struct mode_profiles *next)
{
    struct mode_profiles old = capture->profiles;
    int result = stacks_move(&capture->stacks, next->symbols);

    if (result < 0)
        return result;
    capture->profiles = *next;
    *next = old;
    capture->compacted_bytes = profile_bytes(capture->profiles.symbols);
    capture->symbols_are_stale = false;
    sample_sink_init(&capture->sink, &capture->sink.parts);
    return 0;
}

static void compact(struct capture *capture)
{
    struct mode_profiles next;

    if (mode_profiles_init(&next, &capture->profiles.config) == 0)
        swap_profiles(capture, &next);
    mode_profiles_release(&next);
    heap_trim();
}

/*
 * Compacting briefly holds two symbol tables, so it waits for the next epoch where both would not
 * fit beside the caches. One that passes the limit alone would crowd the next window.
 */
static bool should_compact(const struct capture *capture, size_t bytes)
{
    if (capture->symbols_are_stale)
        return true;
    return bytes > MIN_COMPACTED_BYTES && bytes / 2 > capture->compacted_bytes &&
           (cache_bytes(capture) + 2 * bytes < CACHE_LIMIT_BYTES || bytes > CACHE_LIMIT_BYTES);
}

int capture_take_window(struct capture *capture, struct profile **out)
{
    capture_drain(capture);

    int result = mode_profiles_take(&capture->profiles, out);

    if (result < 0)
        return result;
    capture_begin_window(capture, capture->end_ns);
    if (should_compact(capture, profile_bytes(capture->profiles.symbols)))
        compact(capture);
    capture->kept_bytes = profile_bytes(capture->profiles.symbols);
    return (int)capture->profiles.config.modes.count;
}

int capture_restart(struct capture *capture, const struct modes *modes, struct error *error)
{
    auto_with(mode_profiles_release) struct mode_profiles next;
    struct mode_profiles_config config = capture->profiles.config;

    config.modes = *modes;
    if (mode_profiles_init(&next, &config) < 0)
        return error_no_memory(error);
    /* With every source off, one drain brings the last counts that have ids of the old epoch. */
    sampler_set_sources(capture->sampler, 0, error);
    capture_drain(capture);
    sample_sink_retry(&capture->sink, capture->drain_ns, true);
    flush_events(capture);
    begin_epoch(capture);
    forget_last_epoch(capture);

    int result = sampler_set_sources(capture->sampler, capture_sources(capture, modes), error);

    if (result == 0 && swap_profiles(capture, &next) < 0)
        result = error_no_memory(error);
    if (result < 0) {
        uint32_t sources = capture_sources(capture, &capture->config.modes);

        sampler_set_sources(capture->sampler, sources, &(struct error){0});
        waits_begin(&capture->waits, sources);
        return result;
    }
    capture->config.modes = *modes;
    capture->stats = (struct capture_stats){0};
    sampler_reset_stats(capture->sampler);
    tracker_reset_counts(&capture->tracker);
    steering_reset_stats(&capture->steering);
    begin_counting(capture);
    return 0;
}

void capture_get_stats(const struct capture *capture, struct capture_stats *out)
{
    struct sampler_stats sampled;

    sampler_get_stats(capture->sampler, &sampled);
    *out = capture->stats;
    out->mode_count = capture->profiles.config.modes.count;
    for (size_t i = 0; i < out->mode_count; i++)
        out->modes[i].mode = capture->profiles.config.modes.list[i];
    if (capture->start_ns) {
        out->duration_ns = clock_now_ns() - capture->start_ns;
        steering_get_stats(&capture->steering, &out->timers);
    }
    out->exceptions = capture->breakpoints.stats;
    out->processes = capture->tracker.python_count;
    out->processes_skipped = capture->tracker.skipped_count;
    out->processes_dropped = sampled.counters.targets_dropped;
    out->threads_dropped = sampled.counters.clocks_dropped;
    out->switches_unseen = sampled.counters.switches_unseen;
    out->events_skipped = sampled.counters.runs_skipped;
    out->runs_missed = sampled.runs_missed;
    out->requests_dropped += sampled.counters.requests_dropped;
    out->ticks = sampled.ticks;
    out->waits_walked = sampled.waits_walked;
    out->first_sample_ns = sampled.first_stack_ns;
    out->bpf_ns = sampled.bpf_ns;
    out->bpf_map_bytes = sampled.map_bytes;
}

void capture_on_event(struct capture *capture, struct event_sink sink)
{
    capture->storm.sink = sink;
}

void capture_subscribe(struct capture *capture, enum record_type type, struct subscriber subscriber)
{
    capture->subscribers[type] = subscriber;
}

void capture_count_dropped_request(struct capture *capture)
{
    capture->stats.requests_dropped++;
}

struct awaits *capture_awaits(struct capture *capture)
{
    return &capture->awaits;
}

struct tracker *capture_tracker(struct capture *capture)
{
    return &capture->tracker;
}

uint64_t capture_unix_ns(const struct capture *capture, uint64_t time_ns)
{
    return time_ns + capture->sink.unix_offset_ns;
}

bool capture_settle(struct capture *capture, uint64_t drained_ns)
{
    struct sample_sink *sink = &capture->sink;

    sample_sink_retry(sink, clock_now_ns(), false);
    return sink->deferred_count == 0 || sink->deferred[0].deadline_ns > drained_ns + PATIENCE_NS;
}

bool capture_is_settled(const struct capture *capture)
{
    return capture->sink.deferred_count == 0;
}

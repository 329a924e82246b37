/* Joins the sampler, the tracker and the caches, and keeps the rhythm of drains. */
#include "capture/capture.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/pool.h"
#include "capture/attach.h"
#include "capture/codes.h"
#include "capture/namer.h"
#include "capture/stacks.h"
#include "capture/tally.h"
#include "capture/tracker.h"
#include "profile/reader.h"
#include "profile/timeline.h"
#include "profile/view.h"
#include "sampler/host.h"
#include "sampler/sampler.h"

#define MAX_TARGETS 32768
#define PROFILE_LIMIT_BYTES ((size_t)256 << 20)
/* When the caches of code and stacks reach this, they start again. */
#define CACHE_LIMIT_BYTES ((size_t)24 << 20)
/* Between windows, a profile sheds what has gone once it has doubled and is this large. */
#define MIN_COMPACTED_BYTES ((size_t)4 << 20)
#define STOP_POLL_NS NS_PER_MS

struct capture {
    struct loop *loop;
    struct profile *profile;
    struct sampler *sampler;
    struct pool *pool;
    struct tracker tracker;
    struct namer namer;
    struct codes codes;
    struct stacks stacks;
    struct tally tally;
    struct capture_stats stats;

    bool all;
    int drain_timer;
    uint64_t start_ns;  /* 0 unless the timers run */
    uint64_t window_ns; /* when the counts in the profile began */
    uint64_t end_ns;    /* of the last drain, or when the timers stopped */
    size_t compacted_bytes;
    uint64_t drain_ns;
    uint32_t epoch;
    uint64_t epoch_settled_ns; /* when the epoch before can be forgotten, or 0 once it is */
};

static void on_event(void *context, const struct event *event)
{
    struct capture *capture = context;

    if (event->type != EVENT_THREAD) {
        tracker_handle(&capture->tracker, event);
        return;
    }

    uint64_t now_ns = clock_now_ns();
    struct tracked *process = tracker_find(&capture->tracker, event->id);
    struct thread *thread =
        process ? thread_set_get(&process->threads, event->tid, event->detail, now_ns) : NULL;

    if (thread)
        namer_request(&capture->namer, process, thread, now_ns);
}

static void on_record(void *context, const struct record_header *record, size_t bytes)
{
    struct capture *capture = context;

    if (record->type == RECORD_CODE) {
        capture->stats.codes_sent++;
        codes_add(&capture->codes, (const struct code_record *)record, bytes);
    } else {
        capture->stats.stacks_sent++;
        stacks_add(&capture->stacks, (const struct stack_record *)record);
    }
}

static void on_count(void *context, const struct count *count)
{
    struct capture *capture = context;

    tally_add(&capture->tally, count, capture->drain_ns);
}

static void on_readable(void *context)
{
    sampler_poll(((struct capture *)context)->sampler);
}

static void bound_caches(struct capture *capture)
{
    if (capture->epoch_settled_ns == 0) {
        if (capture->codes.bytes + stacks_bytes(&capture->stacks) + capture->compacted_bytes <
            CACHE_LIMIT_BYTES)
            return;
        log_debug("the caches of code and stacks are full, and start again");
        capture->epoch = sampler_next_epoch(capture->sampler);
        /* Counts under the old ids come with the next drain, and may then wait. */
        capture->epoch_settled_ns =
            capture->drain_ns + sampler_drain_interval_ns(capture->sampler) + PATIENCE_NS;
    } else if (capture->drain_ns > capture->epoch_settled_ns) {
        stacks_keep_epoch(&capture->stacks, capture->epoch);
        codes_keep_epoch(&capture->codes, capture->epoch);
        capture->epoch_settled_ns = 0;
        capture->compacted_bytes = 0;
    }
}

static void update_span(struct capture *capture)
{
    if (capture->start_ns == 0)
        return;
    capture->end_ns = clock_now_ns();
    capture->stats.duration_ns = capture->end_ns - capture->start_ns;
    profile_set_span(capture->profile, capture->window_ns + capture->tally.unix_offset_ns,
                     capture->end_ns - capture->window_ns);
}

/* The time of day is read anew for each window, and within one a step of the clock is ignored. */
static void begin_window(struct capture *capture, uint64_t start_ns)
{
    capture->window_ns = start_ns;
    capture->tally.unix_offset_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
}

void capture_drain(struct capture *capture)
{
    struct sampler_stats sampled;

    capture->drain_ns = clock_now_ns();
    update_span(capture);
    sampler_drain(capture->sampler);
    tally_retry(&capture->tally, capture->drain_ns, false);
    sampler_get_stats(capture->sampler, &sampled);
    tally_add_lost(&capture->tally, LOSS_TABLE_FULL,
                   sampled.overflow - capture->stats.losses[LOSS_TABLE_FULL]);
    tracker_sweep(&capture->tracker, capture->drain_ns);
    bound_caches(capture);
    if (capture->start_ns)
        loop_timer_set(capture->loop, capture->drain_timer,
                       capture->drain_ns + sampler_drain_interval_ns(capture->sampler));
}

static void on_drain_due(void *context)
{
    capture_drain(context);
}

static int build_parts(struct capture *capture, uint64_t period_ns)
{
    capture->codes.tracker = &capture->tracker;
    capture->tally = (struct tally){.tracker = &capture->tracker,
                                    .namer = &capture->namer,
                                    .stacks = &capture->stacks,
                                    .stats = &capture->stats,
                                    .period_ns = period_ns};
    capture->drain_timer = loop_timer_add(capture->loop, on_drain_due, capture);

    int result = capture->drain_timer;

    if (result < 0 || (result = profile_new(PROFILE_LIMIT_BYTES, &capture->profile)) < 0 ||
        (result = profile_set_cpu(capture->profile, period_ns)) < 0 ||
        (result = pool_new(capture->loop, &capture->pool)) < 0 ||
        (result = tracker_init(&capture->tracker, capture->loop, capture->pool)) < 0 ||
        (result = namer_init(&capture->namer, capture->loop, &capture->tracker)) < 0 ||
        (result = stacks_init(&capture->stacks, capture->profile, &capture->codes)) < 0)
        return result;
    return tally_init(&capture->tally);
}

static int open_sampler(struct capture *capture, const struct capture_config *config,
                        struct error *error)
{
    const struct targets *targets = &config->targets;
    bool fixed = targets->pid_count > 0 && !targets->all && !targets->subprocesses;
    struct sampler_config sampling = {
        .rate_hz = config->rate_hz,
        .max_depth = config->max_depth,
        /* A fixed set still needs room to name a launcher's descendants. */
        .max_targets = fixed ? (uint32_t)targets->pid_count + 1024 : MAX_TARGETS,
        .timeline = config->timeline,
        .all = targets->all,
        .on_event = on_event,
        .on_record = on_record,
        .on_count = on_count,
        .context = capture,
    };
    int result = host_require(config->allow_unsafe_kernel, error);

    if (result == 0)
        result = sampler_open(&sampling, &capture->sampler, error);
    if (result < 0)
        return result;
    capture->tracker.sampler = capture->sampler;
    if (loop_watch(capture->loop, sampler_fd(capture->sampler), on_readable, capture) < 0)
        return error_no_memory(error);
    return 0;
}

int capture_open(const struct capture_config *config, struct loop *loop, struct capture **out,
                 struct error *error)
{
    auto_with(capture_freep) struct capture *capture = calloc(1, sizeof(*capture));

    if (!capture)
        return error_no_memory(error);
    capture->loop = loop;
    capture->all = config->targets.all;

    int result = build_parts(capture, NS_PER_SECOND / config->rate_hz);

    if (result < 0)
        return error_set(error, result, "cannot start (%s). Check `ulimit -a`.", strerror(-result));
    profile_timeline(capture->profile)->limit = config->timeline ? CAPTURE_TIMELINE_TICKS : 0;
    if (selector_options_any(&config->targets.select))
        result = selector_new(&config->targets.select, &capture->tracker.selector, error);
    if (result >= 0)
        result = open_sampler(capture, config, error);
    if (result >= 0)
        result = attach_targets(&config->targets, &capture->tracker, loop, error);
    if (result < 0)
        return result;
    *out = take_ptr(capture);
    return 0;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;

    bool unused = pool_free(capture->pool);

    loop_timer_remove(capture->loop, capture->drain_timer);
    if (capture->sampler)
        loop_unwatch(capture->loop, sampler_fd(capture->sampler));
    sampler_free(capture->sampler);
    tally_release(&capture->tally);
    stacks_release(&capture->stacks);
    codes_release(&capture->codes);
    namer_release(&capture->namer);
    profile_free(capture->profile);
    tracker_release(&capture->tracker, unused);
    if (unused) /* else a stuck job may still reach the tracker's caches through it */
        free(capture);
}

int capture_follow_child(struct capture *capture, pid_t pid, struct error *error)
{
    int result = tracker_add(&capture->tracker, pid, TARGET_ROOT | TARGET_FOLLOW);

    if (result < 0 && result != -EEXIST)
        return error_set(error, result, "cannot follow the command (%s). Run `pyspybpf doctor`.",
                         strerror(-result));
    return 0;
}

int capture_start(struct capture *capture, struct error *error)
{
    int result = sampler_start(capture->sampler, error);

    if (result < 0)
        return result;
    begin_window(capture, capture->start_ns = clock_now_ns());
    loop_timer_set(capture->loop, capture->drain_timer,
                   capture->start_ns + sampler_drain_interval_ns(capture->sampler));
    return 0;
}

bool capture_targets_ended(const struct capture *capture)
{
    return !capture->all && capture->tracker.roots.count == 0;
}

void capture_stop(struct capture *capture)
{
    uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;

    sampler_stop(capture->sampler);
    update_span(capture);
    capture->start_ns = 0;
    loop_timer_set(capture->loop, capture->drain_timer, 0);
    capture_drain(capture);
    while (capture->tally.deferred_count > 0 && clock_now_ns() < deadline_ns) {
        loop_step(capture->loop, clock_now_ns() + STOP_POLL_NS);
        tally_retry(&capture->tally, clock_now_ns(), false);
    }
    tally_retry(&capture->tally, clock_now_ns(), true);
}

struct profile *capture_profile(struct capture *capture)
{
    return capture->profile;
}

static void compact(struct capture *capture)
{
    auto_with(profile_freep) struct profile *next = NULL;

    if (profile_new(PROFILE_LIMIT_BYTES, &next) < 0 || stacks_move(&capture->stacks, next) < 0)
        return;
    profile_timeline(next)->limit = profile_timeline(capture->profile)->limit;
    profile_free(capture->profile);
    capture->profile = take_ptr(next);
    capture->compacted_bytes = profile_bytes(capture->profile);
    tally_init(&capture->tally);
}

int capture_take_window(struct capture *capture, struct profile **out)
{
    capture_drain(capture);

    size_t bytes = profile_bytes(capture->profile);
    int result = profile_view_apply(&(struct profile_view){0}, capture->profile, out);

    if (result < 0)
        return result;
    profile_clear_values(capture->profile);
    begin_window(capture, capture->end_ns);
    if (bytes > MIN_COMPACTED_BYTES && bytes / 2 > capture->compacted_bytes)
        compact(capture);
    return 0;
}

void capture_get_stats(const struct capture *capture, struct capture_stats *out)
{
    struct sampler_stats sampled;

    sampler_get_stats(capture->sampler, &sampled);
    *out = capture->stats;
    if (capture->start_ns)
        out->duration_ns = clock_now_ns() - capture->start_ns;
    out->processes = capture->tracker.python_count;
    out->processes_skipped = capture->tracker.skipped_count;
    out->processes_dropped = sampled.targets_dropped;
    out->first_sample_ns = sampled.first_stack_ns;
    out->bpf_ns = sampled.bpf_ns;
    out->bpf_map_bytes = sampled.map_bytes;
}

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
#include "capture/waits.h"
#include "profile/reader.h"
#include "profile/timeline.h"
#include "profile/view.h"
#include "sampler/host.h"
#include "sampler/sampler.h"

#define MAX_TARGETS 32768
#define MAX_THREADS 32768
/* When the caches of code and stacks reach this, they start again. */
#define CACHE_LIMIT_BYTES ((size_t)24 << 20)
/* Between windows, a profile sheds what has gone once it has doubled and is this large. */
#define MIN_COMPACTED_BYTES ((size_t)4 << 20)
/* Without samples of time, ticks only find processes that have loaded Python late. */
#define WATCHING_RATE_HZ 19
#define LAST_READING_NS (500 * NS_PER_MS)
#define STOP_POLL_NS NS_PER_MS

struct capture {
    struct loop *loop;
    struct sheet sheets[MODE_COUNT];
    size_t sheet_count;
    struct sampler *sampler;
    struct pool *pool;
    struct tracker tracker;
    struct namer namer;
    struct codes codes;
    struct stacks stacks;
    struct natives natives;
    struct tally tally;
    struct waits waits;
    struct capture_stats stats;
    struct capture_hooks hooks;

    bool all;
    bool wall; /* threads have clocks */
    enum waits_urgency urgency;
    int drain_timer;
    uint64_t start_ns;  /* 0 unless the timers run */
    uint64_t window_ns; /* when the counts in the profile began */
    uint64_t end_ns;    /* of the last drain, or when the timers stopped */
    size_t compacted_bytes;
    uint64_t drain_ns;

    uint64_t epoch_settled_ns; /* when the epoch before can be forgotten, or 0 once it is */
};

static void on_event(void *context, const struct event *event)
{
    struct capture *capture = context;

    if (event->type == EVENT_FILLING && capture->start_ns)
        loop_timer_set(capture->loop, capture->drain_timer, 1);
    if (event->type != EVENT_THREAD) {
        tracker_handle(&capture->tracker, event);
        if (event->type == EVENT_FORK && capture->hooks.on_fork)
            capture->hooks.on_fork(capture->hooks.context, event->id, event->detail);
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
    } else if (record->type == RECORD_NATIVE) {
        natives_add(&capture->natives, (const struct native_record *)record, bytes);
    } else if (record->type == RECORD_STACK) {
        capture->stats.stacks_sent++;
        stacks_add(&capture->stacks, (const struct stack_record *)record);
    } else if (capture->hooks.on_record) {
        capture->hooks.on_record(capture->hooks.context, record, bytes);
    }
}

static void on_count(void *context, const struct count *count)
{
    struct capture *capture = context;
    struct count amended = *count;

    waits_amend(&capture->waits, &amended);
    tally_add(&capture->tally, &amended, capture->drain_ns);
}

static void on_python(void *context, struct tracked *process)
{
    waits_follow(&((struct capture *)context)->waits, process);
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
        capture->stacks.epoch = sampler_next_epoch(capture->sampler);
        /* Counts under the old ids come with the next drain, and may then wait. */
        capture->epoch_settled_ns =
            capture->drain_ns + sampler_drain_interval_ns(capture->sampler) + PATIENCE_NS;
    } else if (capture->drain_ns > capture->epoch_settled_ns) {
        stacks_keep_epoch(&capture->stacks, capture->stacks.epoch);
        codes_keep_epoch(&capture->codes, capture->stacks.epoch);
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
    for (size_t i = 0; i < capture->sheet_count; i++)
        profile_set_span(capture->sheets[i].profile,
                         capture->window_ns + capture->tally.unix_offset_ns,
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
    capture->drain_ns = clock_now_ns();
    update_span(capture);
    sampler_drain(capture->sampler, capture->drain_ns);
    if (capture->waits.start_ns)
        waits_count(&capture->waits, capture->end_ns, capture->urgency);
    tally_retry(&capture->tally, capture->drain_ns, false);
    natives_sweep(&capture->natives, capture->drain_ns);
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

static int build_sheets(struct capture *capture, const struct capture_config *config)
{
    const struct modes *modes = &config->modes;
    int result = 0;

    for (size_t i = 0; result == 0 && i < (modes->count ? modes->count : 1); i++) {
        struct sheet *sheet = &capture->sheets[capture->sheet_count++];
        struct profile *none;

        *sheet = (struct sheet){
            .mode = modes->count ? modes->list[i] : MODE_CPU,
            .period_ns = NS_PER_SECOND / (config->rate_hz ?: 1),
            .timeline_limit = config->timeline ? CAPTURE_TIMELINE_TICKS : 0,
        };
        result = i == 0 ? sheet_new_profile(sheet, &sheet->profile)
                        : sheet_renew(sheet, capture_profile(capture), &none);
    }
    return result;
}

static int build_parts(struct capture *capture, const struct capture_config *config)
{
    capture->drain_timer = loop_timer_add(capture->loop, on_drain_due, capture);

    int result = capture->drain_timer;

    if (result < 0 || (result = build_sheets(capture, config)) < 0 ||
        (result = pool_new(capture->loop, &capture->pool)) < 0 ||
        (result = tracker_init(&capture->tracker, capture->loop, capture->pool)) < 0 ||
        (result = namer_init(&capture->namer, capture->loop, &capture->tracker)) < 0 ||
        (result = wait_reader_init(&capture->waits.reader, capture->loop, &capture->tracker,
                                   &capture->stacks)) < 0 ||
        (result = stacks_init(&capture->stacks, capture_profile(capture), &capture->codes)) < 0)
        return result;
    capture->tracker.on_python = on_python;
    capture->tracker.context = capture;
    capture->codes.tracker = &capture->tracker;
    capture->stacks.max_depth = config->max_depth;
    capture->stacks.notes_hidden = config->frames.native;
    capture->natives = (struct natives){
        .options = config->frames, .tracker = &capture->tracker, .stacks = &capture->stacks};
    capture->waits.reader.natives = &capture->natives;
    capture->waits.tracker = &capture->tracker;
    capture->stacks.shows_entry = modes_have(&config->modes, MODE_CALLS);
    capture->waits.gives_no_clocks = config->request_key.name_bytes > 0;
    capture->waits.tally = &capture->tally;
    capture->waits.period_ns = capture->sheets[0].period_ns;
    capture->tally = (struct tally){.tracker = &capture->tracker,
                                    .namer = &capture->namer,
                                    .stacks = &capture->stacks,
                                    .natives = &capture->natives,
                                    .stats = &capture->stats,
                                    .sheets = capture->sheets,
                                    .sheet_count = capture->sheet_count,
                                    .label_gil = config->label_gil};
    return tally_init(&capture->tally);
}

static int open_sampler(struct capture *capture, const struct capture_config *config,
                        struct error *error)
{
    const struct targets *targets = &config->targets;
    bool fixed = targets->pid_count > 0 && !targets->all && !targets->subprocesses;
    struct sampler_config sampling = {
        .rate_hz = modes_have_time(&config->modes) ? config->rate_hz : WATCHING_RATE_HZ,
        .max_depth = config->max_depth,
        /* A fixed set still needs room to name a launcher's descendants. */
        .max_targets = fixed ? (uint32_t)targets->pid_count + 1024 : MAX_TARGETS,
        .max_threads = capture->wall ? MAX_THREADS : 0,
        .samples_ticks = modes_have_time(&config->modes),
        .lanes =
            {
                [LANE_IO] = modes_have(&config->modes, MODE_IO),
                [LANE_MEMORY] = modes_have(&config->modes, MODE_MEMORY),
                [LANE_HUGE_PAGES] =
                    modes_have(&config->modes, MODE_MEMORY) && host_has_huge_pages(),
                [LANE_CALLS] = modes_have(&config->modes, MODE_CALLS),
                [LANE_REQUESTS] = config->request_key.name_bytes > 0,
            },
        .arguments = config->arguments,
        .request_key = config->request_key,
        .watch_gil = capture->wall || config->label_gil || modes_have(&config->modes, MODE_GIL),
        .blame = modes_have(&config->modes, MODE_GIL_BLAME),
        .timeline = config->timeline,
        .native = config->frames.native,
        .kernel = config->frames.kernel,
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
    begin_window(capture, clock_now_ns());
    capture->all = config->targets.all;
    capture->wall =
        modes_have(&config->modes, MODE_WALL) || modes_have(&config->modes, MODE_GIL_BLAME);

    int result = build_parts(capture, config);

    if (result < 0)
        return error_set(error, result, "cannot start (%s). Check `ulimit -a`.", strerror(-result));

    if (selector_options_any(&config->targets.select))
        result = selector_new(&config->targets.select, &capture->tracker.selector, error);
    if (result >= 0)
        result = open_sampler(capture, config, error);
    if (result >= 0)
        result = natives_init(&capture->natives, loop, error);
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
    natives_release(&capture->natives, unused);
    stacks_release(&capture->stacks);
    codes_release(&capture->codes);
    namer_release(&capture->namer);
    waits_release(&capture->waits);
    for (size_t i = 0; i < capture->sheet_count; i++)
        sheet_release(&capture->sheets[i]);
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
    capture->waits.start_ns = capture->wall ? capture->start_ns : 0;
    idmap_for_each(entry, &capture->tracker.processes) {
        if (((struct tracked *)entry->pointer)->state == TARGET_PYTHON)
            waits_follow(&capture->waits, entry->pointer);
    }
    loop_timer_set(capture->loop, capture->drain_timer,
                   capture->start_ns + sampler_drain_interval_ns(capture->sampler));
    return 0;
}

bool capture_targets_ended(const struct capture *capture)
{
    return !capture->all && capture->tracker.roots.count == 0;
}

/* Only while the clocks run can it be told whether a stack that was read belongs to a wait. */
static void read_last_waits(struct capture *capture)
{
    uint64_t deadline_ns = clock_now_ns() + LAST_READING_NS;

    capture->urgency = WAITS_CLOSING;
    capture->waits.reader.hurried = true;
    capture_drain(capture);
    while (wait_reader_is_busy(&capture->waits.reader) && clock_now_ns() < deadline_ns)
        loop_step(capture->loop, deadline_ns);
    capture->urgency = WAITS_FINAL;
}

void capture_stop(struct capture *capture)
{
    if (capture->waits.start_ns)
        read_last_waits(capture);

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
    return capture->sheets[0].profile;
}

static void compact(struct capture *capture)
{
    struct sheet *first = &capture->sheets[0];
    auto_with(profile_freep) struct profile *next = NULL;

    if (sheet_new_profile(first, &next) < 0 || stacks_move(&capture->stacks, next) < 0)
        return;
    profile_free(first->profile);
    first->profile = take_ptr(next);
    capture->compacted_bytes = profile_bytes(first->profile);
    tally_init(&capture->tally);
    /* They have just been renewed, and so have copied nothing. */
    for (size_t i = 1; i < capture->sheet_count; i++)
        capture->sheets[i].copy.from = first->profile;
}

int capture_take_window(struct capture *capture, struct profile **out)
{
    struct profile *first = capture_profile(capture);

    capture_drain(capture);

    size_t bytes = profile_bytes(first), taken = 1;
    int result = profile_view_apply(&(struct profile_view){0}, first, out);

    if (result < 0)
        return result;
    while (taken < capture->sheet_count &&
           (result = sheet_renew(&capture->sheets[taken], first, &out[taken])) == 0)
        taken++;
    for (size_t i = 0; result < 0 && i < taken; i++)
        profile_free(take_ptr(out[i]));
    if (result < 0)
        return result;
    profile_clear_values(first);
    begin_window(capture, capture->end_ns);
    if (bytes > MIN_COMPACTED_BYTES && bytes / 2 > capture->compacted_bytes)
        compact(capture);
    return (int)taken;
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
    out->threads_dropped = sampled.clocks_dropped;
    out->switches_unseen = sampled.switches_unseen;
    out->events_skipped = sampled.events_skipped;
    out->ticks = sampled.ticks;
    out->waits_walked = sampled.waits_walked;
    out->first_sample_ns = sampled.first_stack_ns;
    out->bpf_ns = sampled.bpf_ns;
    out->bpf_map_bytes = sampled.map_bytes;
}

void capture_set_hooks(struct capture *capture, struct capture_hooks hooks)
{
    capture->hooks = hooks;
}

struct tracker *capture_tracker(struct capture *capture)
{
    return &capture->tracker;
}

uint64_t capture_unix_ns(const struct capture *capture, uint64_t time_ns)
{
    return time_ns + capture->tally.unix_offset_ns;
}

bool capture_is_settled(const struct capture *capture)
{
    return capture->tally.deferred_count == 0;
}

/* Builds a capture's parts, routes what the sampler delivers to them, and takes them apart. */

#include "base/clock.h"
#include "capture/process/attach.h"
#include "capture/state.h"
#include "sampler/host.h"

#define MAX_TARGETS 32768
/* Without samples of time, ticks only find processes that have loaded Python late. */
#define WATCHING_RATE_HZ 19

static void on_count(void *context, const struct count *count)
{
    struct capture *capture = context;
    struct count amended = *count;

    waits_amend(&capture->waits, &amended);
    sample_sink_add(&capture->sink, &amended, capture->drain_ns);
}

static void on_spilled(struct capture *capture, const void *record, size_t bytes)
{
    (void)bytes;
    on_count(capture, &((const struct count_record *)record)->count);
}

static void on_stack(struct capture *capture, const void *record, size_t bytes)
{
    capture->stats.stacks_sent++;
    (void)bytes;
    stacks_add(&capture->stacks, record);
}

static void on_code(struct capture *capture, const void *record, size_t bytes)
{
    capture->stats.codes_sent++;
    codes_add(&capture->codes, record, bytes);
}

static void on_native(struct capture *capture, const void *record, size_t bytes)
{
    unwind_queue_add(&capture->unwinds, record, bytes);
}

static void on_context(struct capture *capture, const void *record, size_t bytes)
{
    contexts_add(&capture->contexts, record, bytes);
}

static void on_process(struct capture *capture, const void *notice, size_t bytes)
{
    (void)bytes;
    tracker_handle(&capture->tracker, notice);
}

static void on_fork(struct capture *capture, const void *record, size_t bytes)
{
    const struct notice *notice = record;

    on_process(capture, notice, bytes);

    /* A fork is not examined, so on_python() misses it. The kernel gives it clocks and watches. */
    const struct tracked *child = tracker_find(&capture->tracker, notice->header.process);

    if (!child)
        return;
    awaits_follow(&capture->awaits, child);
    breakpoints_follow(&capture->breakpoints, child);
}

static void on_thread(struct capture *capture, const void *record, size_t bytes)
{
    const struct notice *notice = record;
    uint64_t now_ns = clock_now_ns();
    struct tracked *process = tracker_find(&capture->tracker, notice->header.process);
    struct thread *thread =
        process ? thread_set_get(&process->threads, notice->tid, notice->header.id, now_ns) : NULL;

    (void)bytes;
    if (thread)
        thread_namer_request(&capture->namer, process, thread, now_ns);
}

static void on_filling(struct capture *capture, const void *notice, size_t bytes)
{
    (void)notice, (void)bytes;
    if (capture->start_ns)
        loop_timer_set(capture->loop, capture->drain_timer, 1);
}

static void on_death(struct capture *capture, const void *record, size_t bytes)
{
    (void)bytes;
    deaths_add(&capture->deaths, record);
}

static void on_step(struct capture *capture, const void *record, size_t bytes)
{
    (void)bytes;
    stalls_add(&capture->stalls, record);
}

/* A type that has no handler here only goes to its subscriber. */
static const struct {
    size_t min_bytes;
    void (*handle)(struct capture *capture, const void *record, size_t bytes);
} handlers[] = {
    [RECORD_STACK] = {offsetof(struct stack_record, frames), on_stack},
    [RECORD_CODE] = {offsetof(struct code_record, data), on_code},
    [RECORD_NATIVE] = {offsetof(struct native_record, code_pages), on_native},
    [RECORD_CONTEXT] = {offsetof(struct context_record, labels), on_context},
    [RECORD_COUNT] = {sizeof(struct count_record), on_spilled},
    [RECORD_EXEC] = {sizeof(struct notice), on_process},
    [RECORD_LOOK] = {sizeof(struct notice), on_process},
    [RECORD_FORK] = {sizeof(struct notice), on_fork},
    [RECORD_REPLACED] = {sizeof(struct notice), on_process},
    [RECORD_EXIT] = {sizeof(struct notice), on_process},
    [RECORD_THREAD] = {sizeof(struct notice), on_thread},
    [RECORD_FILLING] = {sizeof(struct notice), on_filling},
    [RECORD_DEATH] = {sizeof(struct death_record), on_death},
    [RECORD_STEP] = {sizeof(struct step_record), on_step},
    [RECORD_ARGUMENTS] = {offsetof(struct arguments_record, data), NULL},
    [RECORD_REQUEST] = {sizeof(struct request_record), NULL},
};
_Static_assert(ARRAY_SIZE(handlers) == RECORD_TYPE_COUNT, "a row for each type of record");

static void on_record(void *context, const struct record_header *record, size_t bytes)
{
    struct capture *capture = context;

    if (record->type >= RECORD_TYPE_COUNT || bytes < handlers[record->type].min_bytes)
        return;

    const struct subscriber *subscriber = &capture->subscribers[record->type];

    if (handlers[record->type].handle)
        handlers[record->type].handle(capture, record, bytes);
    if (subscriber->take)
        subscriber->take(subscriber->context, record, bytes);
}

static void on_python(void *context, struct tracked *process)
{
    struct capture *capture = context;

    waits_follow(&capture->waits, process);
    awaits_follow(&capture->awaits, process);
    stalls_follow(&capture->stalls, process);
    breakpoints_follow(&capture->breakpoints, process);
}

static void on_readable(void *context)
{
    sampler_poll(((struct capture *)context)->sampler);
}

static void on_drain_due(void *context)
{
    capture_drain(context);
}

uint32_t capture_sources(const struct capture *capture, const struct modes *modes)
{
    const struct capture_config *config = &capture->config;

    return modes_sources(modes) | event_sources(config->events) |
           (config->label_gil ? SOURCE_BIT(GIL_HOLDER) | SOURCE_BIT(GIL_LABEL) : 0) |
           (config->labels.no_endpoints ? 0 : SOURCE_BIT(ENDPOINTS)) |
           (config->labels.spans || config->labels.variable_count ? SOURCE_BIT(VARIABLES) : 0) |
           (config->arguments ? SOURCE_BIT(ARGUMENTS) : 0) |
           (config->request_key.name_bytes ? SOURCE_BIT(REQUESTS) : 0);
}

static int build_parts(struct capture *capture, const struct capture_config *config)
{
    struct loop *loop = capture->loop;
    struct tracker *tracker = &capture->tracker;
    const struct mode_profiles_config profiles = {
        .modes = config->modes,
        .period_ns = NS_PER_SECOND / (config->rate_hz ?: 1),
        .timeline_limit = config->timeline ? CAPTURE_TIMELINE_TICKS : 0,
    };
    const struct stacks_config stacks = {
        .codes = &capture->codes,
        .max_depth = config->max_depth,
        .notes_hidden = config->frames.native,
        .shows_entry = modes_sources(&config->modes) & SOURCE_BIT(CALLS),
    };
    const struct sink_parts parts = {tracker,
                                     &capture->namer,
                                     &capture->unwinds,
                                     &capture->contexts,
                                     &capture->profiles,
                                     capture->stats.modes,
                                     &capture->type_names};
    int result = capture->drain_timer = loop_timer_add(loop, on_drain_due, capture);

    if (result < 0 || (result = mode_profiles_init(&capture->profiles, &profiles)) < 0 ||
        (result = pool_new(loop, &capture->pool)) < 0 ||
        (result = tracker_init(tracker, loop, capture->pool, on_python, capture)) < 0 ||
        (result = service_namer_new(&config->targets, tracker->binaries, &tracker->service_namer)) <
            0 ||
        (result = thread_namer_init(&capture->namer, loop, tracker)) < 0 ||
        (result = awaits_init(&capture->awaits, loop, &capture->sink, &capture->stats.awaits)) <
            0 ||
        (result = storm_init(&capture->storm, loop)) < 0 ||
        (result = deaths_init(&capture->deaths, loop, &capture->sink, &capture->storm)) < 0 ||
        (result = stalls_init(&capture->stalls, loop, &capture->sink, &capture->storm)) < 0 ||
        (result = stacks_init(&capture->stacks, &stacks, capture->profiles.symbols)) < 0)
        return result;
    capture->codes.tracker = capture->type_names.tracker = tracker;
    capture->contexts.choice = &capture->config.labels;
    steering_init(&capture->steering, tracker, &config->targets, loop, capture->drain_timer);
    sample_sink_init(&capture->sink, &parts);
    return waits_init(&capture->waits, loop, &capture->sink);
}

static int open_sampler(struct capture *capture, const struct capture_config *config,
                        struct error *error)
{
    const struct targets *targets = &config->targets;
    bool fixed = targets->pid_count > 0 && !targets->all && !targets->subprocesses;
    bool takes_ticks = config->switches_modes || modes_sources(&config->modes) & SOURCE_BIT(TICKS);
    struct sampler_config sampling = {
        .rate_hz = takes_ticks ? config->rate_hz : WATCHING_RATE_HZ,
        .max_depth = config->max_depth,
        /* A fixed set still needs room to name a launcher's descendants. */
        .max_targets = fixed ? (uint32_t)targets->pid_count + 1024 : MAX_TARGETS,
        .sources = capture_sources(capture, &config->modes),
        .stall_ns = config->stall_ns,
        .request_key = config->request_key,
        .timeline = config->timeline,
        .native = config->frames.native,
        .kernel = config->frames.kernel,
        .all = targets->all,
        .on_record = on_record,
        .on_count = on_count,
        .context = capture,
    };

    rules_compile(&capture->config.labels, &config->request_key, &sampling.label_rules);
    for (size_t i = 0; config->switches_modes && mode_at(i); i++)
        sampling.spare_sources |= mode_is_time(mode_at(i)) ? mode_at(i)->sources : 0;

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
    capture_begin_window(capture, clock_now_ns());
    capture->config = *config;
    capture->config.labels.loops = config->events & EVENT_BIT(STALL);

    int result = build_parts(capture, config);

    if (result < 0)
        return error_cannot_start(error, result);

    if (selector_options_any(&config->targets.select))
        result = selector_new(&config->targets.select, &capture->tracker.selector, error);
    if (result >= 0)
        result = open_sampler(capture, config, error);
    if (result >= 0 && modes_sources(&config->modes) & SOURCE_BIT(EXCEPTIONS))
        result = breakpoints_init(&capture->breakpoints, &capture->tracker, loop, error);
    if (result >= 0)
        result =
            unwind_queue_init(&capture->unwinds, &config->frames, &capture->stacks, loop, error);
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
    breakpoints_release(&capture->breakpoints, unused);
    if (unused)
        type_names_release(&capture->type_names);
    if (capture->sampler)
        loop_unwatch(capture->loop, sampler_fd(capture->sampler));
    sampler_free(capture->sampler);
    deaths_release(&capture->deaths);
    stalls_release(&capture->stalls);
    storm_release(&capture->storm);
    sample_sink_release(&capture->sink);
    unwind_queue_release(&capture->unwinds, unused);
    stacks_release(&capture->stacks);
    codes_release(&capture->codes);
    thread_namer_release(&capture->namer);
    waits_release(&capture->waits);
    awaits_release(&capture->awaits);
    contexts_release(&capture->contexts);
    mode_profiles_release(&capture->profiles);
    tracker_release(&capture->tracker, unused);
    if (unused) /* else a stuck job may still reach the tracker's caches through it */
        free(capture);
}

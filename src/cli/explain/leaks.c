/*
 * Runs the search for leaks. Its probes and censuses block, so they get a thread, which owns the
 * suspects until it is joined.
 */
#include "cli/explain/leaks.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/signalfd.h>

#include "analysis/app/origin.h"
#include "analysis/census/holders.h"
#include "analysis/findings/adding_line.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/explain/suspects.h"
#include "cli/output/heap_profile.h"

/* The probes get 1/PROBE_PARTS of the time, and the censuses the rest. */
#define PROBE_PARTS 4
#define PATIENCE_SECONDS (2 * HEAP_STALL_SECONDS)

struct suspect {
    struct growth *growth;
    struct heap_profile change;
    struct buffer type, function; /* what `growth` points to */
};

struct leaks {
    struct vitals *vitals; /* not for the thread */
    uint64_t end_ns;
    int64_t max_bytes;
    int hurry[2]; /* a pipe in place of the survey's signalfd: a write ends it early */
    pthread_t thread;
    bool is_running, is_stuck;

    struct candidates candidates;
    struct scanned_process processes[MAX_SUSPECTS];
    struct suspect suspects[MAX_SUSPECTS];
    bool has_stuck_reads;
};

static void take_result(void *context, const struct heap_result *result)
{
    struct leaks *leaks = context;
    struct heap_profile *change = &leaks->suspects[result->process - leaks->processes].change;

    if (result->census &&
        (heap_profile_start(change, true) < 0 || heap_profile_add(change, result) < 0))
        heap_profile_release(change);
}

static void *survey(void *context)
{
    struct leaks *leaks = context;
    uint64_t now_ns = clock_now_ns();
    struct process_scan chosen = {leaks->processes, .count = 0};
    struct error error;

    suspects_keep_growing(&leaks->candidates, now_ns + (leaks->end_ns - now_ns) / PROBE_PARTS,
                          leaks->max_bytes, leaks->hurry[0]);
    for (; chosen.count < leaks->candidates.count; chosen.count++)
        leaks->processes[chosen.count] = leaks->candidates.items[chosen.count].process;
    now_ns = clock_now_ns();
    if (chosen.count > 0 && now_ns < leaks->end_ns)
        heap_survey_run(&(struct heap_survey){leaks->end_ns - now_ns, UINT64_MAX, take_result, NULL,
                                              leaks, leaks->hurry[0]},
                        &chosen, &error);
    leaks->has_stuck_reads = chosen.has_stuck_reads;
    return NULL;
}

struct leaks *leaks_start(struct vitals *vitals, uint64_t end_ns, uint64_t max_bytes)
{
    struct leaks *leaks = calloc(1, sizeof(*leaks));

    if (!leaks)
        return NULL;
    *leaks = (struct leaks){vitals, end_ns, (int64_t)max_bytes, .hurry = {-1, -1}};
    suspects_list_busy(vitals, leaks->max_bytes, &leaks->candidates);
    leaks->is_running = leaks->candidates.count > 0 &&
                        clock_now_ns() + NS_PER_SECOND / 10 < end_ns &&
                        pipe2(leaks->hurry, O_CLOEXEC | O_NONBLOCK) == 0 &&
                        pthread_create(&leaks->thread, NULL, survey, leaks) == 0;
    if (!leaks->is_running)
        leaks_free(take_ptr(leaks));
    return leaks;
}

/* A thread that is stuck keeps all that it uses, the scan's processes too. */
static void stop(struct leaks *leaks)
{
    const struct signalfd_siginfo signal = {0};
    struct timespec deadline = clock_timespec(clock_now_ns() + PATIENCE_SECONDS * NS_PER_SECOND);

    if (!leaks->is_running)
        return;
    file_write_all(leaks->hurry[1], &signal, sizeof(signal));
    leaks->is_running = false;
    leaks->is_stuck = pthread_clockjoin_np(leaks->thread, NULL, CLOCK_MONOTONIC, &deadline) != 0;
    if (leaks->is_stuck) {
        log_warning("counting objects timed out. See whether a process is stuck on a hung mount.");
        leaks->vitals->is_shared = true;
    } else {
        leaks->vitals->scan.has_stuck_reads |= leaks->has_stuck_reads;
    }
}

static const char *name_of(const struct profile *census, uint32_t function)
{
    return profile_get_string(census, profile_get_function(census, function)->name);
}

/* Tries the holder's own name, and then those of the attributes on the way to its contents. */
static void find_line(struct suspect *suspect, const struct holder *holder, struct sources *sources)
{
    const struct profile *census = suspect->change.profile;
    struct finding_place place =
        finding_place_of(census, profile_get_stack(census, holder->id)->frame);
    uint32_t steps[HEAP_MAX_DEPTH + 2];
    size_t count = 0;

    if (!place.path[0] || origin_of(place.path, "").kind != ORIGIN_PROJECT)
        return;
    for (uint32_t at = holder->deepest; at > holder->id && count + 1 < ARRAY_SIZE(steps);) {
        steps[count++] = at;
        at = profile_get_stack(census, at)->caller;
    }
    steps[count++] = holder->id;

    struct top_text text =
        sources_read(sources, place.path, suspect->growth->pid, suspect->growth->service);

    while (place.line == 0 && count-- > 0) {
        const char *name =
            strrchr(name_of(census, profile_stack_function(census, steps[count])), '.');

        place.line = name ? adding_line_find(text.lines, text.count, name + 1) : 0;
    }
    if (place.line == 0)
        return;
    adding_line_function(text.lines, place.line, &suspect->function);
    place.function = buffer_string(&suspect->function);
    suspect->growth->place = place;
}

static void conclude(struct suspect *suspect, struct sources *sources)
{
    auto_with(holders_release) struct holders roots = {0}, types = {0};
    const struct profile *census = suspect->change.profile;
    struct growth *growth = suspect->growth;

    growth->census_span_ns = suspect->change.span_ns;
    growth->object_bytes = suspect->change.bytes;
    if (holders_build(census, &roots, &types) < 0 || roots.count == 0 || !roots.rows[0].id ||
        roots.rows[0].total.bytes <= 0)
        return;

    const struct holder *holder = &roots.rows[0];
    const char *type = name_of(census, holder->type) + strlen(CENSUS_TYPE_PREFIX);

    buffer_append(&suspect->type, type, strlen(type) - 1);
    growth->holder = name_of(census, profile_stack_function(census, holder->id));
    growth->holder_bytes = holder->total.bytes;
    growth->type = buffer_string(&suspect->type);
    growth->objects = holder->of_type.objects;
    find_line(suspect, holder, sources);
}

size_t leaks_conclude(struct leaks *leaks, struct sources *sources)
{
    size_t counted = 0;

    if (!leaks)
        return 0;
    stop(leaks);
    for (size_t i = 0; !leaks->is_stuck && i < leaks->candidates.count; i++) {
        struct suspect *suspect = &leaks->suspects[i];

        suspect->growth = &leaks->vitals->growths[leaks->candidates.items[i].index];
        counted += suspect->change.profile != NULL;
        if (suspect->change.profile)
            conclude(suspect, sources);
    }
    return counted;
}

void leaks_free(struct leaks *leaks)
{
    if (leaks)
        stop(leaks);
    if (!leaks || leaks->is_stuck)
        return;
    for (size_t i = 0; i < MAX_SUSPECTS; i++) {
        heap_profile_release(&leaks->suspects[i].change);
        buffer_release(&leaks->suspects[i].type);
        buffer_release(&leaks->suspects[i].function);
    }
    closep(&leaks->hurry[0]);
    closep(&leaks->hurry[1]);
    free(leaks);
}

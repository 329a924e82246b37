/* Scans for the targets' cgroups on the pool, and narrows the timers if safe and cheaper. */
#include "capture/process/steering.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/log.h"
#include "base/pace.h"
#include "proc/perf_cgroups.h"
#include "sampler/ticker.h"

/* Without an alarm, a scan only drops the cgroups that the targets have left. */
#define RESCAN_NS (60 * NS_PER_SECOND)
/* A scan reads a file for each thread. The next waits this many times the CPU time that it took. */
#define SCAN_REST_FACTOR 2000

_Static_assert(MAX_PERF_CGROUPS == MAX_TIMER_CGROUPS, "a scan's cgroups fit the scope");

struct scan {
    struct pool_job job;
    struct steering *steering;
    struct pid_list processes;
    size_t max_cgroups;
    bool is_second;
    int error;
    uint64_t cpu_ns;
    struct perf_cgroups found;
};

static void start_scan(struct steering *steering, struct ticker *ticker, bool is_second);

void steering_init(struct steering *steering, struct tracker *tracker,
                   const struct targets *targets, struct loop *loop, int drain_timer)
{
    *steering = (struct steering){
        .tracker = tracker,
        .loop = loop,
        .drain_timer = drain_timer,
        .is_host_wide = targets->all,
        .is_off =
            targets->all_is_given || (targets->all && !selector_options_any(&targets->select)),
    };
}

static struct timer_reading read_timers(const struct ticker *ticker)
{
    struct ticker_status status = ticker_status(ticker);

    return (struct timer_reading){
        .time_ns = clock_now_ns(),
        .switch_cost_ns = status.switch_cost_ns,
        .ticks = status.ticks,
        .avoidable_ticks_hz = status.avoidable_ticks_hz,
    };
}

/* Watching adds a little to context switches too, so it ends until a later try. */
static void stop_watching(struct steering *steering, struct ticker *ticker)
{
    ticker_unwatch(ticker);
    steering->is_trusted = false;
    steering->retry_ns = MIN(4 * steering->retry_ns ?: NS_PER_SECOND, RESCAN_NS);
    steering->next_scan_ns = clock_now_ns() + steering->retry_ns;
}

static void give_up(struct steering *steering, struct ticker *ticker, int obstacle)
{
    if (obstacle != steering->obstacle && obstacle != -EXDEV && obstacle != -E2BIG)
        log_debug("cannot tie the timers to cgroups (%s)", strerror(-obstacle));
    steering->obstacle = obstacle;
    stop_watching(steering, ticker);
}

/* Many kernels can log a harmless warning if a cgroup's timers race with a move or a removal. */
static bool warnings_are_fatal(void)
{
    auto_buffer struct buffer text = {0};

    file_read_at(AT_FDCWD, "/proc/sys/kernel/panic_on_warn", 32, &text);
    return strtol(buffer_string(&text), NULL, 10) != 0;
}

static void run_scan(struct pool_job *job)
{
    struct scan *scan = (struct scan *)job;
    uint64_t start_ns = pace_cpu_ns();

    if (scan->error == 0)
        scan->error = warnings_are_fatal()
                          ? -EPERM
                          : perf_cgroups_find(&scan->processes, scan->max_cgroups, &scan->found);
    scan->cpu_ns = pace_cpu_ns() - start_ns;
}

static void conclude_scan(struct steering *steering, struct ticker *ticker, const struct scan *scan)
{
    const struct perf_cgroups *found = &scan->found;
    bool is_same = scan->error == 0 && ticker_watches(ticker, found->fds, found->count);
    int result = scan->error ?: is_same ? 0 : ticker_watch(ticker, found->fds, found->count);

    steering->rest_until_ns = clock_now_ns() + scan->cpu_ns * SCAN_REST_FACTOR;
    if (result < 0) {
        give_up(steering, ticker, result);
        return;
    }
    steering->obstacle = 0;
    steering->is_trusted = is_same && !steering->saw_stray;
    steering->next_scan_ns = steering->is_trusted ? clock_now_ns() + RESCAN_NS : 0;
    if (!is_same) {
        struct timer_reading reading = read_timers(ticker);

        timer_choice_measure_from(&steering->choice, &reading);
        if (!scan->is_second)
            start_scan(steering, ticker, true);
    } else if (!steering->choice.is_measured) {
        loop_timer_advance(steering->loop, steering->drain_timer,
                           steering->choice.last.time_ns + TIMER_CHOICE_SPAN_NS);
    }
}

static void finish_scan(struct pool_job *job, bool ran)
{
    auto_free struct scan *scan = (struct scan *)job;
    struct steering *steering = scan->steering;
    struct ticker *ticker = ran ? sampler_ticker(steering->tracker->sampler) : NULL;

    steering->is_scanning = false;
    if (ticker)
        conclude_scan(steering, ticker, scan);
    perf_cgroups_release(&scan->found);
    pid_list_release(&scan->processes);
}

static void list_target(void *context, const struct target *target)
{
    struct scan *scan = context;

    if (scan->error == 0 && verdict_needs_ticks(&target->verdict, scan->steering->is_host_wide))
        scan->error = pid_list_add(&scan->processes, (pid_t)target_id_pid(target->id));
}

static void start_scan(struct steering *steering, struct ticker *ticker, bool is_second)
{
    struct scan *scan = malloc(sizeof(*scan));

    if (!scan)
        return;
    *scan = (struct scan){
        .job = {.run = run_scan, .finish = finish_scan},
        .steering = steering,
        .max_cgroups = ticker_max_cgroups(ticker),
        .is_second = is_second,
    };
    steering->is_scanning = true;
    steering->saw_stray = false;
    sampler_list_targets(steering->tracker->sampler, list_target, scan);
    pool_submit(steering->tracker->pool, &scan->job, false);
}

/* Under a selector, a process that awaits its verdict may be anywhere, and its ticks count. */
static bool awaits_verdict(const struct steering *steering)
{
    idmap_for_each(entry, &steering->tracker->processes) {
        const struct tracked *process = entry->pointer;

        if (steering->is_host_wide && process->state == TARGET_UNEXAMINED && !process->ended)
            return true;
    }
    return false;
}

static void choose(struct steering *steering, struct ticker *ticker, bool is_calm)
{
    struct timer_choice *choice = &steering->choice;
    struct timer_reading reading = read_timers(ticker);
    uint64_t interval_ms = sampler_drain_interval_ns(steering->tracker->sampler) / NS_PER_MS;

    timer_choice_note(choice, ticker_status(ticker).is_narrow, reading.time_ns);
    if (!ticker_status(ticker).is_watching)
        return;

    bool wants_narrow = timer_choice_decide(choice, &reading);

    ticker_allow_cost(ticker, choice->allowance_ns * interval_ms / 1000);
    if (choice->is_measured)
        steering->wide_is_cheaper = !choice->narrow_is_cheaper;
    if (choice->is_measured && steering->wide_is_cheaper) {
        stop_watching(steering, ticker);
    } else if (wants_narrow && !choice->is_narrow && steering->is_trusted && is_calm &&
               !awaits_verdict(steering)) {
        int result = ticker_narrow(ticker);

        if (result < 0)
            give_up(steering, ticker, result);
        else
            steering->retry_ns = 0;
    }
    timer_choice_note(choice, ticker_status(ticker).is_narrow, reading.time_ns);
}

void steering_review(struct steering *steering)
{
    struct ticker *ticker = sampler_ticker(steering->tracker->sampler);

    if (!ticker || steering->is_off)
        return;

    /* A fork or a move that the kernel skipped has raised no alarm. */
    if (steering->lifecycle_missed != steering->tracker->lifecycle_missed)
        ticker_suspect_stray(ticker);
    steering->lifecycle_missed = steering->tracker->lifecycle_missed;

    uint32_t alarms = ticker_take_alarms(ticker);

    if (alarms >> ALARM_STRAY & 1) {
        steering->saw_stray = true;
        steering->is_trusted = false;
        steering->next_scan_ns = 0;
    }
    choose(steering, ticker, alarms == 0);
    if (!steering->is_scanning &&
        clock_now_ns() >= MAX(steering->next_scan_ns, steering->rest_until_ns))
        start_scan(steering, ticker, false);
}

static const char *reason_of(const struct steering *steering, bool is_narrow)
{
    if (steering->is_off)
        return "all";
    if (steering->obstacle == -EXDEV)
        return "root_cgroup";
    if (steering->obstacle)
        return steering->obstacle == -E2BIG ? "too_many" : "unavailable";
    return is_narrow || steering->wide_is_cheaper ? "cheaper" : "settling";
}

void steering_get_stats(const struct steering *steering, struct timer_stats *out)
{
    const struct ticker *ticker = sampler_ticker(steering->tracker->sampler);

    if (!ticker)
        return;

    struct ticker_status status = ticker_status(ticker);

    *out = (struct timer_stats){
        .is_narrow = status.is_narrow,
        .reason = reason_of(steering, status.is_narrow),
        .cgroups = status.is_narrow ? status.cgroup_count : 0,
        .narrow_ns = status.totals.narrow_ns,
        .changes = status.totals.changes,
        .gap_ns = status.totals.gap_ns,
    };
}

void steering_reset_stats(struct steering *steering)
{
    struct ticker *ticker = sampler_ticker(steering->tracker->sampler);

    if (ticker)
        ticker_reset_totals(ticker);
}

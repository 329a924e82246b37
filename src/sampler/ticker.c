/* Hands the ticks over between wide and narrow timers, so that none is lost or counted twice. */
#include "sampler/ticker.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "sampler/state.h"
#include "sampler/timers.h"

/* Timers take at most this many descriptors, and half of what the limit leaves over a reserve. */
#define MAX_DESCRIPTORS 2048
#define RESERVED_DESCRIPTORS 256
#define SETS_BESIDE_CGROUPS 3 /* wide timers, probes and lookouts */
/* A gap gets a warning if it is longer than both of these. */
#define NOTABLE_GAP_NS (100 * NS_PER_MS)
#define NOTABLE_GAP_PERIODS 2

struct ticker {
    struct sampler *sampler;
    volatile struct timer_scope *scope;
    struct timers *wide; /* paused while the scope is narrow */

    /* These exist while cgroups are watched. */
    struct bpf_link *moves;
    struct timers *probes; /* always run, so they take the wide timers' place in synchronising */
    int cgroup_fds[MAX_TIMER_CGROUPS];
    size_t cgroup_count;

    /* These exist while the scope is narrow. */
    struct timers *narrow[MAX_TIMER_CGROUPS];
    struct timers *lookouts; /* under a selector: slow, and on every CPU */

    uint64_t narrowed_ns;
    struct ticker_totals totals;
    bool warned_of_gap;
};

static bool is_narrow(const struct ticker *ticker)
{
    return ticker->sampler->control->timers_are_narrow;
}

static struct timers_config clock_config(const struct ticker *ticker, uint64_t periods)
{
    return (struct timers_config){
        .event = TIMER_ON_CLOCK,
        .period = periods * ticker->sampler->settings->tick_ns,
        .program_fd = bpf_program__fd(ticker->sampler->bpf->progs.on_tick),
        .cpu_count = ticker->sampler->cpu_count,
    };
}

int ticker_start(struct sampler *sampler, struct ticker **out)
{
    auto_free struct ticker *ticker = malloc(sizeof(*ticker));

    if (!ticker)
        return -ENOMEM;
    *ticker = (struct ticker){.sampler = sampler, .scope = &sampler->bpf->bss->timer_scope};

    struct timers_config config = clock_config(ticker, 1);
    int result = timers_start(&config, &ticker->wide);

    if (result == 0)
        *out = take_ptr(ticker);
    return result;
}

static void close_narrow(struct ticker *ticker)
{
    timers_free(take_ptr(ticker->lookouts));
    for (size_t i = 0; i < ticker->cgroup_count; i++)
        timers_free(take_ptr(ticker->narrow[i]));
}

static void close_cgroups(struct ticker *ticker)
{
    ticker->scope->watching = false;
    while (ticker->cgroup_count > 0) {
        closep(&ticker->cgroup_fds[--ticker->cgroup_count]);
        ticker->scope->cgroups[ticker->cgroup_count] = 0;
    }
}

void ticker_free(struct ticker *ticker)
{
    if (!ticker)
        return;
    close_narrow(ticker);
    close_cgroups(ticker);
    timers_free(ticker->probes);
    timers_free(ticker->wide);
    bpf_link__destroy(ticker->moves);
    free(ticker);
}

static void count_gap(struct ticker *ticker, uint64_t now_ns)
{
    uint64_t gap_ns = 0;

    for (enum scope_alarm alarm = ALARM_STRAY; alarm <= ALARM_CANDIDATE; alarm++) {
        uint64_t raised_ns = ticker->scope->alarms_ns[alarm];

        if (raised_ns && raised_ns < ticker->narrowed_ns)
            raised_ns = ticker->narrowed_ns;
        if (raised_ns && raised_ns + gap_ns < now_ns)
            gap_ns = now_ns - raised_ns;
    }
    ticker->totals.gap_ns += gap_ns;
    if (ticker->warned_of_gap || gap_ns < NOTABLE_GAP_NS ||
        gap_ns < NOTABLE_GAP_PERIODS * ticker->sampler->settings->tick_ns)
        return;
    ticker->warned_of_gap = true;
    log_warning("a process started in or moved to another cgroup while pyspybpf could not run, so "
                "up to %.1f s of its samples may be missing. With --all, none would be.",
                (double)gap_ns / NS_PER_SECOND);
}

static void ticker_widen(struct ticker *ticker)
{
    if (!is_narrow(ticker))
        return;
    timers_set_paused(ticker->wide, false);
    ticker->sampler->control->timers_are_narrow = false;

    uint64_t now_ns = clock_now_ns();

    close_narrow(ticker);
    count_gap(ticker, now_ns);
    ticker->totals.narrow_ns += now_ns - ticker->narrowed_ns;
    ticker->totals.changes++;
    log_debug("the timers run on every CPU");
}

int ticker_narrow(struct ticker *ticker)
{
    struct timers_config config = clock_config(ticker, LOOKOUT_PERIODS);
    int result = ticker->sampler->config.all ? timers_start(&config, &ticker->lookouts) : 0;

    config = clock_config(ticker, 1);
    config.period += NARROW_PERIOD_MARK_NS;
    config.in_cgroup = true;
    for (size_t i = 0; result == 0 && i < ticker->cgroup_count; i++) {
        config.cgroup_fd = ticker->cgroup_fds[i];
        result = timers_start(&config, &ticker->narrow[i]);
    }
    if (result < 0) {
        close_narrow(ticker);
        return result;
    }
    ticker->sampler->control->timers_are_narrow = true;
    ticker->narrowed_ns = clock_now_ns();
    timers_set_paused(ticker->wide, true);
    ticker->totals.changes++;
    log_debug("the timers run in the targets' cgroups (%zu)", ticker->cgroup_count);
    return 0;
}

/* A paused timer cannot tell that its CPU was offline, so the probes tell for both. */
void ticker_synchronise(struct ticker *ticker)
{
    if (!ticker->probes)
        timers_synchronise(ticker->wide, NULL);
    else if (timers_synchronise(ticker->probes, ticker->wide))
        ticker_widen(ticker);
}

static uint32_t widen_if_alarmed(struct ticker *ticker)
{
    uint32_t alarms = 0;

    for (enum scope_alarm alarm = 0; alarm < ALARM_COUNT; alarm++)
        alarms |= ticker->scope->alarms_ns[alarm] ? 1U << alarm : 0;
    if (alarms)
        ticker_widen(ticker);
    return alarms;
}

uint32_t ticker_take_alarms(struct ticker *ticker)
{
    uint32_t alarms = widen_if_alarmed(ticker);

    for (enum scope_alarm alarm = 0; alarm < ALARM_COUNT; alarm++) {
        if (alarms >> alarm & 1)
            ticker->scope->alarms_ns[alarm] = 0;
    }
    return alarms;
}

void ticker_suspect_stray(struct ticker *ticker)
{
    if (!ticker || !ticker->scope->watching)
        return;
    if (!ticker->scope->alarms_ns[ALARM_STRAY])
        ticker->scope->alarms_ns[ALARM_STRAY] = clock_now_ns();
    ticker_widen(ticker);
}

void ticker_handle(struct ticker *ticker, const struct scope_notice *notice)
{
    widen_if_alarmed(ticker);
    if (notice->cgroup < ticker->cgroup_count && ticker->narrow[notice->cgroup] &&
        timers_end_start(ticker->narrow[notice->cgroup], notice->cpu) < 0)
        ticker_suspect_stray(ticker); /* its cgroup may have been removed */
}

/* The kernel's id of a cgroup is its folder's inode number. */
static uint64_t id_of_cgroup(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

bool ticker_watches(const struct ticker *ticker, const int *cgroup_fds, size_t count)
{
    size_t matches = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t id = id_of_cgroup(cgroup_fds[i]);

        for (size_t j = 0; j < ticker->cgroup_count; j++)
            matches += ticker->scope->cgroups[j] == id;
    }
    return ticker->scope->watching && count == ticker->cgroup_count && matches == count;
}

static int start_watching(struct ticker *ticker)
{
    const struct sampler_bpf *bpf = ticker->sampler->bpf;
    const struct timers_config probes = {
        .event = TIMER_ON_SWITCHES,
        .period = SWITCHES_PER_PROBE,
        .program_fd = bpf_program__fd(bpf->progs.on_switch_probe),
        .cpu_count = ticker->sampler->cpu_count,
    };

    ticker->moves = bpf_program__attach_raw_tracepoint(bpf->progs.on_move, "cgroup_attach_task");

    int result = ticker->moves ? timers_start(&probes, &ticker->probes) : -errno;

    timers_synchronise(ticker->wide, NULL); /* a CPU may have come online before its probe */
    return result;
}

void ticker_unwatch(struct ticker *ticker)
{
    ticker_widen(ticker);
    close_cgroups(ticker);
    if (ticker->probes)
        ticker_synchronise(ticker);
    timers_free(take_ptr(ticker->probes));
    bpf_link__destroy(take_ptr(ticker->moves));
}

int ticker_watch(struct ticker *ticker, const int *cgroup_fds, size_t count)
{
    int result = ticker->probes ? 0 : start_watching(ticker);

    ticker_widen(ticker);
    close_cgroups(ticker);
    for (size_t i = 0; result == 0 && i < count; i++) {
        ticker->cgroup_fds[ticker->cgroup_count++] = fcntl(cgroup_fds[i], F_DUPFD_CLOEXEC, 0);
        result = ticker->cgroup_fds[i] < 0 ? -errno : 0;
        ticker->scope->cgroups[i] = id_of_cgroup(cgroup_fds[i]);
    }
    if (result < 0)
        ticker_unwatch(ticker);
    ticker->scope->watching = result == 0;
    return result;
}

size_t ticker_max_cgroups(const struct ticker *ticker)
{
    struct rlimit files = {0};

    getrlimit(RLIMIT_NOFILE, &files);

    size_t spare = files.rlim_cur - MIN(files.rlim_cur, RESERVED_DESCRIPTORS);
    size_t sets = MIN(spare / 2, MAX_DESCRIPTORS) / (size_t)ticker->sampler->cpu_count;

    return sets < SETS_BESIDE_CGROUPS ? 0 : MIN(sets - SETS_BESIDE_CGROUPS, MAX_TIMER_CGROUPS);
}

void ticker_allow_cost(struct ticker *ticker, uint64_t cost_ns)
{
    ticker->scope->cost_limit_ns = ticker->scope->switch_cost_ns + cost_ns;
}

struct ticker_status ticker_status(const struct ticker *ticker)
{
    const struct sampler_config *config = &ticker->sampler->config;
    uint64_t per_sample = ticker->sampler->settings->ticks_per_sample;
    uint64_t ticks_hz = per_sample * config->rate_hz * timers_count(ticker->wide);
    struct ticker_status status = {
        .is_narrow = is_narrow(ticker),
        .is_watching = ticker->scope->watching,
        .cgroup_count = ticker->cgroup_count,
        .avoidable_ticks_hz = ticks_hz - (config->all ? ticks_hz / LOOKOUT_PERIODS : 0),
        .switch_cost_ns = ticker->scope->switch_cost_ns,
        .ticks = per_sample * ticker->sampler->stats.ticks,
        .totals = ticker->totals,
    };

    if (status.is_narrow)
        status.totals.narrow_ns += clock_now_ns() - ticker->narrowed_ns;
    return status;
}

void ticker_reset_totals(struct ticker *ticker)
{
    ticker->totals = (struct ticker_totals){0};
    ticker->narrowed_ns = clock_now_ns();
}

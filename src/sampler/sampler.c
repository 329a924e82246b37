/* Starts and stops the sources, and reads what they send and count. */
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/limits.h"
#include "sampler/host.h"
#include "sampler/state.h"
#include "sampler/ticker.h"
#include "sampler/timers.h"

/* A ring is left after this many entries, so that a flood cannot starve the event loop. */
#define MAX_ENTRIES_PER_POLL 65536
#define LANE_WAIT_NS 50000
#define MAX_LANE_WAITS 10000
#define LOW_RATE_HZ 25
#define MAX_DRAIN_INTERVAL_NS (5 * NS_PER_SECOND)

static int take_notice(void *context, void *data, size_t bytes)
{
    struct sampler *sampler = context;

    sampler->config.on_record(sampler->config.context, data, bytes);
    return --sampler->poll_budget > 0 ? 0 : -EAGAIN;
}

static int take_record(void *context, void *data, size_t bytes)
{
    /* The fork that made the record's process may have come since the notices were read. */
    ring_buffer__consume(((struct sampler *)context)->notices);
    return take_notice(context, data, bytes);
}

static int take_scope_notice(void *context, void *data, size_t bytes)
{
    struct sampler *sampler = context;

    (void)bytes;
    if (sampler->ticker)
        ticker_handle(sampler->ticker, data);
    return 0;
}

/* Adds the ring to those of `*rings`, which are consumed in that order. */
static int open_ring(struct sampler *sampler, const struct bpf_map *map, ring_buffer_sample_fn take,
                     struct ring_buffer **rings)
{
    /* Edge-triggered, since entries that asked for no wake-up also make a ring readable. */
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    int fd = bpf_map__fd(map);
    bool opened = *rings ? ring_buffer__add(*rings, fd, take, sampler) == 0
                         : (*rings = ring_buffer__new(fd, take, sampler, NULL)) != NULL;

    if (!opened || epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, fd, &interest) < 0)
        return -errno;
    return 0;
}

static int map_outputs(struct sampler *sampler)
{
    void *tables = mmap(NULL, sampler->table_count * sizeof(*sampler->tables),
                        PROT_READ | PROT_WRITE, MAP_SHARED, MAP_FD(sampler, count_tables), 0);

    if (tables == MAP_FAILED)
        return -errno;
    sampler->tables = tables;
    sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (sampler->epoll_fd < 0)
        return -errno;

    int result =
        open_ring(sampler, sampler->bpf->maps.scope_notices, take_scope_notice, &sampler->notices);

    if (result == 0)
        result = open_ring(sampler, sampler->bpf->maps.notices, take_notice, &sampler->notices);
    if (result < 0)
        return result;
    return open_ring(sampler, sampler->bpf->maps.records, take_record, &sampler->records);
}

int sampler_open(const struct sampler_config *config, struct sampler **out, struct error *error)
{
    auto_with(sampler_freep) struct sampler *sampler = calloc(1, sizeof(*sampler));

    if (!sampler)
        return error_no_memory(error);
    sampler->config = *config;
    sampler->epoll_fd = -1;
    sampler->cpu_count = libbpf_num_possible_cpus();
    if (sampler->cpu_count < 0)
        return error_set(
            error, sampler->cpu_count, "cannot read /sys/devices/system/cpu/possible (%s). %s",
            strerror(-sampler->cpu_count), limits_remedy(sampler->cpu_count, "Mount /sys."));
    if (config->sources & SOURCE_BIT(HUGE_PAGES) && !host_has_huge_pages())
        sampler->config.sources &= ~SOURCE_BIT(HUGE_PAGES);

    int result = load_programs(sampler, error);

    if (result < 0 || (result = sampler_set_sources(sampler, sampler->config.sources, error)) < 0)
        return result;
    result = map_outputs(sampler);
    if (result < 0)
        return error_set(error, result, "cannot map the sampler's output (%s). %s",
                         strerror(-result), limits_start_remedy(result));
    *out = take_ptr(sampler);
    return 0;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    ring_buffer__free(sampler->notices);
    ring_buffer__free(sampler->records);
    closep(&sampler->epoll_fd);
    if (sampler->tables)
        munmap(sampler->tables, sampler->table_count * sizeof(*sampler->tables));
    sampler_bpf__destroy(sampler->bpf);
    free(sampler);
}

int sampler_start(struct sampler *sampler, struct error *error)
{
    const struct timers_config faults = {
        .event = TIMER_ON_FAULTS,
        .period = 1,
        .program_fd = bpf_program__fd(sampler->bpf->progs.on_fault),
        .cpu_count = sampler->cpu_count,
    };
    int result = ticker_start(sampler, &sampler->ticker);

    if (result == 0 && sampler->config.sources & SOURCE_BIT(HUGE_PAGES))
        result = timers_start(&faults, &sampler->faults);
    if (result < 0)
        return error_set(error, result, "cannot start the timers (%s). %s", strerror(-result),
                         limits_remedy(result, "Run `pyspybpf doctor`."));
    host_warn_of_throttling(sampler->config.rate_hz * sampler->settings->ticks_per_sample);
    sampler->control->drain_ns = clock_now_ns();
    return 0;
}

void sampler_stop(struct sampler *sampler)
{
    if (sampler->bpf)
        attach_programs(sampler, 0, &(struct error){0});
    timers_free(take_ptr(sampler->faults));
    ticker_free(take_ptr(sampler->ticker));
}

struct ticker *sampler_ticker(const struct sampler *sampler)
{
    return sampler->ticker;
}

int sampler_set_sources(struct sampler *sampler, uint32_t sources, struct error *error)
{
    bool ends_waits = sampler->control->sources & ~sources & SOURCE_BIT(WAITS);
    int result = attach_programs(sampler, sources, error);

    if (result < 0)
        return result;
    sampler->control->sources = sources;
    if (sampler->ticker)
        ticker_synchronise(sampler->ticker);
    if (ends_waits)
        clear_clocks(sampler);
    return 0;
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->epoll_fd;
}

void sampler_poll(struct sampler *sampler)
{
    struct epoll_event edges[3];

    epoll_wait(sampler->epoll_fd, edges, ARRAY_SIZE(edges), 0);
    sampler->poll_budget = MAX_ENTRIES_PER_POLL;
    ring_buffer__consume(sampler->notices);
    ring_buffer__consume(sampler->records);
}

/* The first source that uses the lane with this index. */
static enum source source_of_lane(const struct sampler *sampler, size_t walk_index)
{
    enum source source = 0;

    while (sampler->settings->lanes[source] != walk_index % sampler->settings->lane_count)
        source++;
    return source;
}

/* A program that runs with interrupts on may still hold the table that was just retired. */
static void wait_for_lane(const struct count_table *first)
{
    uint64_t sequence = __atomic_load_n(&first->sequence, __ATOMIC_ACQUIRE);

    for (int i = 0; i < MAX_LANE_WAITS && sequence % 2 &&
                    __atomic_load_n(&first->sequence, __ATOMIC_ACQUIRE) == sequence;
         i++)
        nanosleep(&(struct timespec){.tv_nsec = LANE_WAIT_NS}, NULL);
}

static void empty_table(struct sampler *sampler, struct count_table *table, enum source source)
{
    struct sampler_stats *stats = &sampler->stats;
    struct count_totals totals = table->totals;

    for (uint32_t i = 0; i < totals.used; i++) {
        struct count count = table->entries[i];

        count.source = source;
        sampler->config.on_count(sampler->config.context, &count);
    }
    if (totals.overflow.amount || totals.overflow.wall || totals.overflow.blame)
        sampler->config.on_count(sampler->config.context,
                                 &(struct count){.key.stack = LOSS_TABLE_FULL,
                                                 .weights = totals.overflow,
                                                 .source = source});
    stats->ticks += totals.ticks;
    stats->waits_walked += totals.waits_walked;
    stats->bpf_ns += totals.bpf_ns;
    if (totals.first_stack_ns &&
        (!stats->first_stack_ns || totals.first_stack_ns < stats->first_stack_ns))
        stats->first_stack_ns = totals.first_stack_ns;
    table->totals = (struct count_totals){0};
}

void sampler_drain(struct sampler *sampler, uint64_t now_ns)
{
    sampler->control->drain_ns = now_ns;
    uint32_t filled = __atomic_fetch_add(&sampler->control->generation, 1, __ATOMIC_SEQ_CST) % 2;

    if (sampler->ticker)
        ticker_synchronise(sampler->ticker);
    if (sampler->faults)
        timers_synchronise(sampler->faults, NULL);
    for (size_t i = 0; i < sampler->table_count; i += 2)
        wait_for_lane(&sampler->tables[i]);
    sampler_poll(sampler);
    for (size_t i = filled; i < sampler->table_count; i += 2)
        empty_table(sampler, &sampler->tables[i], source_of_lane(sampler, i / 2));
}

uint64_t sampler_drain_interval_ns(const struct sampler *sampler)
{
    uint64_t half_full_ns = NS_PER_SECOND * (COUNT_TABLE_ENTRIES / 2) / sampler->config.rate_hz;

    /* A drain interrupts every CPU, which at a low rate would cost as much as the samples. */
    bool rare =
        sampler->config.rate_hz <= LOW_RATE_HZ &&
        (sampler->control->sources & (SOURCE_BIT(TICKS) | SOURCE_BIT(WAITS))) == SOURCE_BIT(TICKS);
    uint64_t usual_ns = rare ? MAX_DRAIN_INTERVAL_NS : NS_PER_SECOND;

    return half_full_ns < usual_ns ? half_full_ns : usual_ns;
}

uint32_t sampler_next_epoch(struct sampler *sampler)
{
    return ++sampler->control->epoch;
}

void sampler_get_stats(const struct sampler *sampler, struct sampler_stats *out)
{
    *out = sampler->stats;
    out->counters = sampler->control->counters;
    count_missed_runs(sampler, out);
    out->runs_missed -= sampler->missed_before.runs_missed;
    out->counters.runs_skipped -= sampler->missed_before.counters.runs_skipped;
    out->bpf_ns += out->counters.hit_ns;
}

void sampler_reset_stats(struct sampler *sampler)
{
    sampler->stats = (struct sampler_stats){.map_bytes = sampler->stats.map_bytes};
    sampler->control->counters = (struct bpf_counters){0};
    sampler->missed_before = (struct sampler_stats){0};
    count_missed_runs(sampler, &sampler->missed_before);
}

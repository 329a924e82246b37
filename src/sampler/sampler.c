/* Reads the rings and the count tables, and writes the tables that steer the BPF program. */
#include "sampler/sampler.h"
#include "sampler/host.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "sampler.skel.h"
#include "sampler/load.h"
#include "sampler/timers.h"

/* A ring is left after this many entries, so that a flood cannot starve the event loop. */
#define MAX_ENTRIES_PER_POLL 65536
#define TURN_WAIT_NS 50000
#define MAX_TURN_WAITS 10000
#define LOW_RATE_HZ 25
#define MAX_DRAIN_INTERVAL_NS (5 * NS_PER_SECOND)

struct sampler {
    struct sampler_config config;
    struct sampler_bpf *bpf;
    volatile struct control *control;
    int cpu_count;
    int lane_count;
    struct timers *timers;
    struct timers *faults;

    struct ring_buffer *events;
    struct ring_buffer *records;
    int epoll_fd;
    int poll_budget;
    struct count_table *tables; /* two for each lane of each CPU */
    struct sampler_stats stats;

    struct build_layout layouts[MAX_LAYOUTS];
    uint32_t layout_count;
};

static size_t tables_bytes(const struct sampler *sampler)
{
    return 2 * (size_t)sampler->cpu_count * (size_t)sampler->lane_count *
           sizeof(struct count_table);
}

static int take_event(void *context, void *data, size_t bytes)
{
    struct sampler *sampler = context;

    if (bytes == sizeof(struct event))
        sampler->config.on_event(sampler->config.context, data);
    return --sampler->poll_budget > 0 ? 0 : -EAGAIN;
}

static int take_record(void *context, void *data, size_t bytes)
{
    struct sampler *sampler = context;

    /* The fork that made the record's process may have come since the events were read. */
    ring_buffer__consume(sampler->events);
    sampler->config.on_record(sampler->config.context, data, bytes);
    return --sampler->poll_budget > 0 ? 0 : -EAGAIN;
}

static int open_ring(struct sampler *sampler, const struct bpf_map *map, ring_buffer_sample_fn take,
                     struct ring_buffer **out)
{
    /* On the edge, since entries that asked for no wake-up also make a ring readable. */
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};

    *out = ring_buffer__new(bpf_map__fd(map), take, sampler, NULL);
    if (!*out || epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, bpf_map__fd(map), &interest) < 0)
        return -errno;
    return 0;
}

static int map_outputs(struct sampler *sampler)
{
    void *tables = mmap(NULL, tables_bytes(sampler), PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(sampler->bpf->maps.count_tables), 0);

    if (tables == MAP_FAILED)
        return -errno;
    sampler->tables = tables;
    sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (sampler->epoll_fd < 0)
        return -errno;

    int result = open_ring(sampler, sampler->bpf->maps.events, take_event, &sampler->events);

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
        return error_set(error, sampler->cpu_count,
                         "cannot read /sys/devices/system/cpu/possible (%s). Mount /sys.",
                         strerror(-sampler->cpu_count));

    int result = load_programs(config, sampler->cpu_count, &sampler->bpf, error);

    if (result < 0)
        return result;
    sampler->lane_count = sampler->bpf->rodata->settings.lane_count;
    sampler->control = &sampler->bpf->bss->control;
    sampler->stats.map_bytes = load_map_bytes(sampler->bpf);
    result = map_outputs(sampler);
    if (result < 0)
        return error_set(error, result, "cannot map the sampler's output (%s). Check `ulimit -a`.",
                         strerror(-result));
    *out = take_ptr(sampler);
    return 0;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    ring_buffer__free(sampler->events);
    ring_buffer__free(sampler->records);
    closep(&sampler->epoll_fd);
    if (sampler->tables)
        munmap(sampler->tables, tables_bytes(sampler));
    sampler_bpf__destroy(sampler->bpf);
    free(sampler);
}

int sampler_start(struct sampler *sampler, struct error *error)
{
    int result = timers_start(bpf_program__fd(sampler->bpf->progs.on_tick), sampler->cpu_count,
                              sampler->config.rate_hz, &sampler->timers);

    if (result == 0 && sampler->config.lanes[LANE_HUGE_PAGES])
        result = timers_start(bpf_program__fd(sampler->bpf->progs.on_fault), sampler->cpu_count, 0,
                              &sampler->faults);
    if (result < 0)
        return error_set(error, result, "cannot start the timers (%s). Run `pyspybpf doctor`.",
                         strerror(-result));
    host_warn_of_throttling(sampler->config.rate_hz);
    sampler->control->drain_ns = clock_now_ns();
    return 0;
}

void sampler_stop(struct sampler *sampler)
{
    if (sampler->bpf) {
        bpf_link__destroy(take_ptr(sampler->bpf->links.on_switch));
        bpf_link__destroy(take_ptr(sampler->bpf->links.on_wake));
        bpf_link__destroy(take_ptr(sampler->bpf->links.on_transfer));
        bpf_link__destroy(take_ptr(sampler->bpf->links.on_resident));
        bpf_link__destroy(take_ptr(sampler->bpf->links.on_request_call));
    }
    timers_free(take_ptr(sampler->faults));
    timers_free(take_ptr(sampler->timers));
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->epoll_fd;
}

void sampler_poll(struct sampler *sampler)
{
    struct epoll_event edges[2];

    epoll_wait(sampler->epoll_fd, edges, ARRAY_SIZE(edges), 0);
    sampler->poll_budget = MAX_ENTRIES_PER_POLL;
    ring_buffer__consume(sampler->events);
    ring_buffer__consume(sampler->records);
}

/* What the amounts in a lane are of. */
static enum activity activity_at(const struct sampler *sampler, int place)
{
    static const uint8_t activities[LANE_KINDS] = {[LANE_IO] = ACTIVITY_IO,
                                                   [LANE_MEMORY] = ACTIVITY_MEMORY,
                                                   [LANE_HUGE_PAGES] = ACTIVITY_MEMORY,
                                                   [LANE_CALLS] = ACTIVITY_CALL};
    enum lane lane = LANE_TIME;

    while (sampler->bpf->rodata->settings.lanes[lane] != place)
        lane++;
    return activities[lane];
}

/* A program that runs with interrupts on may still hold the table that was just retired. */
static void wait_for_turn(const struct count_table *first)
{
    uint64_t turn = __atomic_load_n(&first->turn, __ATOMIC_ACQUIRE);

    for (int i = 0;
         i < MAX_TURN_WAITS && turn % 2 && __atomic_load_n(&first->turn, __ATOMIC_ACQUIRE) == turn;
         i++)
        nanosleep(&(struct timespec){.tv_nsec = TURN_WAIT_NS}, NULL);
}

static void empty_table(struct sampler *sampler, struct count_table *table, enum activity activity)
{
    struct sampler_stats *stats = &sampler->stats;
    struct count_totals totals = table->totals;

    for (uint32_t i = 0; i < totals.used; i++)
        sampler->config.on_count(sampler->config.context, &table->entries[i]);
    if (totals.used == COUNT_TABLE_ENTRIES)
        sampler->config.on_count(sampler->config.context,
                                 &(struct count){.stack = LOSS_TABLE_FULL,
                                                 .weights = totals.overflow,
                                                 .activity = activity});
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

    if (sampler->timers)
        timers_synchronise(sampler->timers);
    if (sampler->faults)
        timers_synchronise(sampler->faults);
    for (int i = 0; i < sampler->cpu_count * sampler->lane_count; i++)
        wait_for_turn(&sampler->tables[2 * (size_t)i]);
    sampler_poll(sampler);
    for (int i = 0; i < sampler->cpu_count * sampler->lane_count; i++)
        empty_table(sampler, &sampler->tables[2 * (size_t)i + filled],
                    activity_at(sampler, i % sampler->lane_count));
}

uint64_t sampler_drain_interval_ns(const struct sampler *sampler)
{
    uint64_t half_full_ns = NS_PER_SECOND * (COUNT_TABLE_ENTRIES / 2) / sampler->config.rate_hz;

    /* A drain interrupts every CPU, which at a low rate would cost as much as the samples. */
    bool rare = sampler->config.rate_hz <= LOW_RATE_HZ && sampler->config.max_threads == 0 &&
                sampler->config.samples_ticks;
    uint64_t usual_ns = rare ? MAX_DRAIN_INTERVAL_NS : NS_PER_SECOND;

    return half_full_ns < usual_ns ? half_full_ns : usual_ns;
}

uint32_t sampler_next_epoch(struct sampler *sampler)
{
    return ++sampler->control->epoch;
}

/* A kernel that can preempt a program skips its other runs on that CPU meanwhile. */
static uint64_t count_skipped_runs(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t bytes = sizeof(info);

    if (!bpf_program__autoload(program) ||
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &bytes) < 0)
        return 0;
    return info.recursion_misses;
}

void sampler_get_stats(const struct sampler *sampler, struct sampler_stats *out)
{
    *out = sampler->stats;
    out->clocks_dropped = sampler->control->clocks_dropped;
    out->switches_unseen = sampler->control->switches_unseen;
    out->events_skipped = sampler->control->events_skipped +
                          count_skipped_runs(sampler->bpf->progs.on_transfer) +
                          count_skipped_runs(sampler->bpf->progs.on_request_call);
    out->requests_dropped = sampler->control->requests_dropped;
    out->hits = sampler->control->hits;
    out->stray_hits = sampler->control->stray_hits;
    out->hit_ns = sampler->control->hit_ns;
    out->bpf_ns += out->hit_ns;
    out->events_lost = sampler->control->events_lost;
    out->targets_dropped = sampler->control->targets_dropped;
}

int sampler_get_target(const struct sampler *sampler, pid_t pid, struct target *out)
{
    return bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.targets), &pid, out);
}

static int put_target(struct sampler *sampler, const struct target *target, uint64_t condition)
{
    uint32_t pid = target_id_pid(target->id);

    return bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.targets), &pid, target, condition);
}

int sampler_add_target(struct sampler *sampler, const struct target *target)
{
    int result = put_target(sampler, target, BPF_NOEXIST);

    if (result == -E2BIG)
        __atomic_fetch_add(&sampler->control->targets_dropped, 1, __ATOMIC_RELAXED);
    return result;
}

int sampler_update_target(struct sampler *sampler, const struct target *target)
{
    return put_target(sampler, target, BPF_EXIST);
}

void sampler_remove_target(struct sampler *sampler, pid_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.targets), &pid);
}

int sampler_intern_layout(struct sampler *sampler, const struct build_layout *layout)
{
    uint32_t index = 0;

    while (index < sampler->layout_count &&
           memcmp(&sampler->layouts[index], layout, sizeof(*layout)) != 0)
        index++;
    if (index < sampler->layout_count)
        return (int)index;
    if (index == MAX_LAYOUTS ||
        bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.layouts), &index, layout, BPF_ANY) < 0)
        return -ENOSPC;
    sampler->layouts[sampler->layout_count++] = *layout;
    return (int)index;
}

void sampler_remember_program(struct sampler *sampler, const struct program *program)
{
    volatile struct program *slot = &sampler->control->programs[program->key % PROGRAM_SLOTS];
    struct program unnamed = *program;

    /* Knowing a Python is worth more than knowing another program. */
    if (slot->is_python && !program->is_python && slot->key && slot->key != program->key)
        return;
    unnamed.key = 0;
    slot->key = 0;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    *slot = unnamed;
    __atomic_store_n(&slot->key, program->key, __ATOMIC_RELEASE);
}

void sampler_forget_program(struct sampler *sampler, uint64_t key)
{
    volatile struct program *slot = &sampler->control->programs[key % PROGRAM_SLOTS];

    if (slot->key == key)
        slot->key = 0;
}

int sampler_get_clock(const struct sampler *sampler, uint32_t tid, struct thread_clock *out)
{
    return bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.clocks), &tid, out);
}

int sampler_add_clock(struct sampler *sampler, uint32_t tid, const struct thread_clock *clock)
{
    struct thread_clock old;
    bool stale = sampler_get_clock(sampler, tid, &old) == 0 && old.process != clock->process;
    int result = bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.clocks), &tid, clock,
                                     stale ? BPF_ANY : BPF_NOEXIST);

    if (result == -E2BIG)
        __atomic_fetch_add(&sampler->control->clocks_dropped, 1, __ATOMIC_RELAXED);
    return result;
}

void sampler_remove_clock(struct sampler *sampler, uint32_t tid, uint64_t process)
{
    struct thread_clock clock;

    if (sampler_get_clock(sampler, tid, &clock) == 0 && clock.process == process)
        bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.clocks), &tid);
}

void sampler_list_clocks(const struct sampler *sampler,
                         void (*take)(void *context, uint32_t tid,
                                      const struct thread_clock *clock),
                         void *context)
{
    enum {
        BATCH = 256
    };
    struct thread_clock clocks[BATCH];
    uint32_t tids[BATCH], position = 0;

    for (int result = 0; result == 0;) {
        uint32_t count = BATCH;

        result = bpf_map_lookup_batch(bpf_map__fd(sampler->bpf->maps.clocks), &position, &position,
                                      tids, clocks, &count, NULL);
        for (uint32_t i = 0; i < count && (result == 0 || result == -ENOENT); i++)
            take(context, tids[i], &clocks[i]);
    }
}

int sampler_hit_program(const struct sampler *sampler)
{
    return bpf_program__fd(sampler->bpf->progs.on_hit);
}

size_t sampler_list_requests(const struct sampler *sampler,
                             struct request_record out[MAX_OPEN_REQUESTS])
{
    uint64_t ids[MAX_OPEN_REQUESTS];
    uint32_t count = MAX_OPEN_REQUESTS, position = 0;
    int result = bpf_map_lookup_batch(bpf_map__fd(sampler->bpf->maps.requests), NULL, &position,
                                      ids, out, &count, NULL);

    return result == 0 || result == -ENOENT ? count : 0;
}

bool sampler_end_request(struct sampler *sampler, uint64_t id)
{
    return bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.requests), &id) == 0;
}

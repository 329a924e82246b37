/* The inside of a sampler, which the files of this folder share. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "sampler/sampler.h"
#include "scope.h"
/* After the types that it names. */
#include "sampler.skel.h"

struct sampler {
    struct sampler_config config;
    struct sampler_bpf *bpf;
    const struct settings *settings;
    volatile struct control *control;
    int cpu_count;
    struct ticker *ticker;
    struct timers *faults;

    struct ring_buffer *notices;
    struct ring_buffer *records;
    int epoll_fd;
    int poll_budget;
    struct count_table *tables; /* two for each lane of each CPU */
    size_t table_count;
    struct sampler_stats stats;
    struct sampler_stats missed_before; /* the kernel's counts of missed runs at the last reset */

    struct build_layout layouts[MAX_LAYOUTS];
    uint32_t layout_count;
};

#define MAP_FD(sampler, name) bpf_map__fd((sampler)->bpf->maps.name)

/* Opens, sizes and loads the BPF object. Sets `bpf`, `settings`, `control` and the maps' size. */
int load_programs(struct sampler *sampler, struct error *error);
/* Leaves those programs attached that one of these sources needs, or that belong to no source. */
int attach_programs(struct sampler *sampler, uint32_t sources, struct error *error);
/* Adds how often the kernel has skipped the programs. */
void count_missed_runs(const struct sampler *sampler, struct sampler_stats *stats);

/* No program may be using the clocks. */
void clear_clocks(struct sampler *sampler);

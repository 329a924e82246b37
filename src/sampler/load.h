/* Sizing, loading and attaching the BPF object. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "sampler/sampler.h"

struct sampler_bpf;

int load_programs(const struct sampler_config *config, int cpu_count, struct sampler_bpf **out,
                  struct error *error);

/* The kernel memory that the maps take. */
uint64_t load_map_bytes(const struct sampler_bpf *bpf);

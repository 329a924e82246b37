/* One cpu-clock timer on each CPU, running one BPF program. */
#pragma once

#include <stdint.h>

struct timers;

/* Whether a timer may be opened at all: 0, or why not. */
int timers_probe(void);

/* Starts the timers of all online CPUs. */
/* With a rate of 0, the program runs after each page fault instead. */
int timers_start(int program_fd, int cpu_count, uint32_t rate_hz, struct timers **out);
void timers_free(struct timers *timers);

/*
 * Returns once every run of the program that began before the call has ended. It also starts a
 * timer on each CPU that has come online since the last call.
 */
void timers_synchronise(struct timers *timers);

/* Raises the limit on open files, as far as it may be. */
void timers_allow_descriptors(uint64_t count);

/*
 * The timers that make ticks, and the change between their two scopes (scope.h). The caller decides
 * when to narrow them. They widen by themselves at any alarm.
 */
#pragma once

#include <stddef.h>

#include "scope.h"

struct sampler;
struct ticker;

struct ticker_totals {
    uint64_t narrow_ns;
    uint64_t changes;
    uint64_t gap_ns; /* from each stray or candidate until the timers were wide */
};

struct ticker_status {
    bool is_narrow;
    bool is_watching;
    size_t cgroup_count;         /* of those that are watched */
    uint64_t avoidable_ticks_hz; /* what narrowing saves on all CPUs, if no target runs */
    uint64_t switch_cost_ns;     /* as in struct timer_scope */
    uint64_t ticks;              /* on Python, up to the last drain */
    struct ticker_totals totals;
};

/* Starts wide. */
int ticker_start(struct sampler *sampler, struct ticker **out);
void ticker_free(struct ticker *ticker);

/*
 * Returns once every tick and context switch that was under way has ended. It also brings timers to
 * the CPUs that have come online.
 */
void ticker_synchronise(struct ticker *ticker);

void ticker_handle(struct ticker *ticker, const struct scope_notice *notice);
/* Raises ALARM_STRAY, as for a process that needs ticks from now on. Accepts NULL. */
void ticker_suspect_stray(struct ticker *ticker);
/* Clears the alarms and returns a bit for each that was raised, in which case it has widened. */
uint32_t ticker_take_alarms(struct ticker *ticker);

/* How many cgroups there are descriptors for. */
size_t ticker_max_cgroups(const struct ticker *ticker);
/* Whether exactly these cgroups are watched. Each is given as a descriptor of its folder. */
bool ticker_watches(const struct ticker *ticker, const int *cgroup_fds, size_t count);
/* Widens, and from now on raises alarms for what is outside these cgroups. */
int ticker_watch(struct ticker *ticker, const int *cgroup_fds, size_t count);
/* Widens, and raises no more alarms. */
void ticker_unwatch(struct ticker *ticker);

/* Ties the timers to the watched cgroups. On failure they stay wide. */
int ticker_narrow(struct ticker *ticker);
/* Raises ALARM_COST once narrow timers have added this much more to context switches. */
void ticker_allow_cost(struct ticker *ticker, uint64_t cost_ns);

struct ticker_status ticker_status(const struct ticker *ticker);
void ticker_reset_totals(struct ticker *ticker);

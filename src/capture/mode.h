/* A mode is what a profile measures. Each is one row of the table in mode.c. */
#pragma once

#include "counts.h"
#include "sources.h"

#define MAX_MODES 16

/* Which of a count's weights is the mode's. */
enum mode_weight {
    WEIGHT_AMOUNT,
    WEIGHT_AMOUNT_WITH_GIL, /* only of samples that hold the GIL */
    WEIGHT_WALL,
    WEIGHT_BLAME,
};

struct mode {
    const char *name;       /* as in --mode: "gil-blame" */
    const char *value_type; /* as in a profile: "gil_blame" */
    const char *unit;       /* of an amount: "bytes"; NULL for time */
    const char *noun;       /* for one unit of weight in a message: "sample" */
    uint32_t sources;
    enum mode_weight weight;
    bool only_in_trace;    /* --mode does not offer it */
    const char *caveat;    /* said as a recording starts; may be NULL */
    const char *why_empty; /* the likely cause and remedy of no samples, to follow a colon */
};

/* Each mode at most once. An empty list stands for the default, `cpu`. */
struct modes {
    const struct mode *list[MAX_MODES];
    size_t count;
};

/* These two return NULL if there is no such mode. */
const struct mode *mode_at(size_t index);
const struct mode *mode_named(const char *name);

static inline bool mode_is_time(const struct mode *mode)
{
    return !mode->unit;
}

static inline bool mode_needs_gil(const struct mode *mode)
{
    return mode->weight == WEIGHT_AMOUNT_WITH_GIL || mode->weight == WEIGHT_BLAME;
}

/* Many tasks of one thread are suspended at once, so their samples are not its timeline. */
static inline bool mode_is_of_tasks(const struct mode *mode)
{
    return mode->sources & SOURCE_BIT(AWAITS);
}

/* Whether it also counts threads or tasks that only wait for work. */
static inline bool mode_has_idle(const struct mode *mode)
{
    return mode->weight == WEIGHT_WALL || mode_is_of_tasks(mode);
}

/* The next mode of time in the table, or after the last one the first. */
const struct mode *mode_next_of_time(const struct mode *mode);

/* The weight that a count has in this mode. */
uint64_t mode_weigh(const struct mode *mode, const struct count *count);

void modes_add(struct modes *modes, const struct mode *mode);
const struct mode *modes_first(const struct modes *modes);
uint32_t modes_sources(const struct modes *modes);

static inline bool modes_have_time(const struct modes *modes)
{
    return modes_sources(modes) & (SOURCE_BIT(TICKS) | SOURCE_BIT(AWAITS));
}

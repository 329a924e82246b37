/* What a profile measures. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "counts.h"

enum mode {
    MODE_CPU,
    MODE_WALL,
    MODE_GIL,
    MODE_GIL_BLAME,
    MODE_IO, /* from here on they count bytes or calls, not time */
    MODE_MEMORY,
    MODE_CALLS, /* only `trace` has it */
    MODE_COUNT,
};

#define MODE_TIME_COUNT MODE_IO

/* Each at most once. An empty list stands for MODE_CPU alone. */
struct modes {
    enum mode list[MODE_COUNT];
    size_t count;
};

/* As in --mode: "gil-blame". */
const char *mode_name(enum mode mode);
/* The name of a profile's last value type: "gil_blame". */
const char *mode_value_type(enum mode mode);
/* Its unit: "nanoseconds", "bytes" or "count". */
const char *mode_unit(enum mode mode);
/* What one of its samples is, in a message: "sample", "byte" or "call". */
const char *mode_noun(enum mode mode);

static inline bool mode_is_time(enum mode mode)
{
    return mode < MODE_TIME_COUNT;
}

bool modes_have_time(const struct modes *modes);
bool modes_have(const struct modes *modes, enum mode mode);
void modes_add(struct modes *modes, enum mode mode);

/* The number of samples that a count makes in this mode. */
uint64_t mode_weight(enum mode mode, const struct count *count);

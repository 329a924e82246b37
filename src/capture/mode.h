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
    MODE_COUNT,
};

/* Each at most once. An empty list stands for MODE_CPU alone. */
struct modes {
    enum mode list[MODE_COUNT];
    size_t count;
};

/* As in --mode: "gil-blame". */
const char *mode_name(enum mode mode);
/* The name of a profile's second value type, which is in nanoseconds: "gil_blame". */
const char *mode_value_type(enum mode mode);

bool modes_have(const struct modes *modes, enum mode mode);
void modes_add(struct modes *modes, enum mode mode);

/* The number of samples that a count makes in this mode. */
uint32_t mode_weight(enum mode mode, const struct count *count);

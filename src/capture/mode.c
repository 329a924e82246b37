/* The table of modes. */
#include "capture/mode.h"

static const struct {
    const char *name;
    const char *value_type;
    const char *unit;
    const char *noun;
    enum activity first, last; /* that its amounts are of */
} table[MODE_COUNT] = {
    [MODE_CPU] = {"cpu", "cpu", "nanoseconds", .noun = "sample"},
    [MODE_WALL] = {"wall", "wall", "nanoseconds", .noun = "sample"},
    [MODE_GIL] = {"gil", "gil", "nanoseconds", .noun = "sample"},
    [MODE_GIL_BLAME] = {"gil-blame", "gil_blame", "nanoseconds", .noun = "sample"},
    [MODE_IO] = {"io", "io", "bytes", "byte", ACTIVITY_IO, ACTIVITY_OTHER_WRITTEN},
    [MODE_MEMORY] = {"memory", "memory", "bytes", "byte", ACTIVITY_MEMORY, ACTIVITY_MAPPED_FILE},
    [MODE_CALLS] = {"calls", "calls", "count", "call", ACTIVITY_CALL, ACTIVITY_CALL},
};

const char *mode_name(enum mode mode)
{
    return table[mode].name;
}

const char *mode_value_type(enum mode mode)
{
    return table[mode].value_type;
}

const char *mode_unit(enum mode mode)
{
    return table[mode].unit;
}

const char *mode_noun(enum mode mode)
{
    return table[mode].noun;
}

bool modes_have_time(const struct modes *modes)
{
    for (size_t i = 0; i < modes->count; i++) {
        if (mode_is_time(modes->list[i]))
            return true;
    }
    return modes->count == 0;
}

bool modes_have(const struct modes *modes, enum mode mode)
{
    for (size_t i = 0; i < modes->count; i++) {
        if (modes->list[i] == mode)
            return true;
    }
    return false;
}

void modes_add(struct modes *modes, enum mode mode)
{
    if (!modes_have(modes, mode))
        modes->list[modes->count++] = mode;
}

uint64_t mode_weight(enum mode mode, const struct count *count)
{
    /* Of a sample without a stack it is not known whether it held the GIL. */
    bool lost = count->stack != LOSS_NONE && count->stack < FIRST_STACK_ID;

    switch (mode) {
    case MODE_WALL:
        return count->weights.wall;
    case MODE_GIL:
        return count->flags & SAMPLE_HOLDS_GIL || lost ? count->weights.cpu : 0;
    case MODE_GIL_BLAME:
        return count->weights.blame;
    case MODE_CPU:
        return count->weights.cpu;
    default:
        return count->activity >= table[mode].first && count->activity <= table[mode].last
                   ? count->weights.amount
                   : 0;
    }
}

/* The table of modes. */
#include "capture/mode.h"

static const struct {
    const char *name;
    const char *value_type;
} table[MODE_COUNT] = {
    [MODE_CPU] = {"cpu", "cpu"},
    [MODE_WALL] = {"wall", "wall"},
    [MODE_GIL] = {"gil", "gil"},
    [MODE_GIL_BLAME] = {"gil-blame", "gil_blame"},
};

const char *mode_name(enum mode mode)
{
    return table[mode].name;
}

const char *mode_value_type(enum mode mode)
{
    return table[mode].value_type;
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

uint32_t mode_weight(enum mode mode, const struct count *count)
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
    default:
        return count->weights.cpu;
    }
}

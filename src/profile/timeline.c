/* The ring of ticks. */
#include "profile/timeline.h"

#include "base/array.h"

void profile_timeline_add(struct profile_timeline *timeline, const struct profile_tick *tick)
{
    if (timeline->limit == 0)
        return;
    if (timeline->count == timeline->limit) {
        timeline->dropped += timeline->ticks[timeline->oldest].count;
        timeline->ticks[timeline->oldest] = *tick;
        timeline->oldest = (timeline->oldest + 1) % timeline->limit;
    } else if (array_reserve(timeline->ticks, timeline->capacity, timeline->count + 1) == 0) {
        timeline->ticks[timeline->count++] = *tick;
    } else {
        timeline->dropped += tick->count;
    }
}

void profile_timeline_copy(const struct profile *from, const uint32_t *copies, struct profile *to)
{
    const struct profile_timeline *source = profile_get_timeline(from);
    struct profile_timeline *timeline = profile_timeline(to);

    timeline->limit = source->limit;
    timeline->dropped = source->dropped;
    for (size_t i = 0; i < source->count; i++) {
        struct profile_tick tick = source->ticks[i];

        tick.sample = copies[tick.sample];
        if (tick.sample != PROFILE_LEFT_OUT)
            profile_timeline_add(timeline, &tick);
    }
}

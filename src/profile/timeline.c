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

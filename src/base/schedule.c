/* Timers by id, in a hash map. Few are set at once, so each firing looks through them all. */
#include "base/schedule.h"

#include "base/clock.h"

static void fire_due(void *context)
{
    struct schedule *schedule = context;
    struct idmap all = schedule->due_ns;
    uint64_t now_ns = clock_now_ns();

    schedule->due_ns = (struct idmap){0};
    idmap_for_each(entry, &all) {
        if (entry->number <= now_ns)
            schedule->fire(schedule->context, entry->id);
        else
            schedule_set(schedule, entry->id, entry->number);
    }
    idmap_release(&all);
}

int schedule_init(struct schedule *schedule, struct loop *loop,
                  void (*fire)(void *context, uint64_t id), void *context)
{
    int timer = loop_timer_add(loop, fire_due, schedule);

    if (timer < 0)
        return timer;
    *schedule = (struct schedule){.loop = loop, .timer = timer, .fire = fire, .context = context};
    return 0;
}

void schedule_release(struct schedule *schedule)
{
    if (schedule->loop)
        loop_timer_remove(schedule->loop, schedule->timer);
    idmap_release(&schedule->due_ns);
}

void schedule_set(struct schedule *schedule, uint64_t id, uint64_t due_ns)
{
    struct idmap_entry *entry = idmap_insert(&schedule->due_ns, id);

    if (entry && (entry->number == 0 || due_ns < entry->number))
        entry->number = due_ns;
    loop_timer_advance(schedule->loop, schedule->timer, due_ns);
}

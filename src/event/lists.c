/* A sink that offers each event to the list of every kind. */
#include "event/lists.h"

void event_lists_release(struct event_lists *lists)
{
    stall_list_release(&lists->stalls);
    death_list_release(&lists->deaths);
}

static void take(void *context, json_t *event)
{
    struct event_lists *lists = context;

    stall_collect(&lists->stalls, event);
    death_collect(&lists->deaths, event);
}

struct event_sink event_lists_sink(struct event_lists *lists)
{
    return (struct event_sink){take, lists};
}

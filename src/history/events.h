/* Reads the events of a history folder, also while an agent writes to it. */
#pragma once

#include "event/event.h"

/* Gives the sink the chosen events in the order written. A damaged one is skipped and logged. */
int history_read_events(const char *path, uint32_t kinds, const struct profile_filter *filter,
                        struct event_sink sink, struct error *error);

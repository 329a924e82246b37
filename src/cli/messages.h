/* What a recording tells the user as it starts and ends. */
#pragma once

#include "cli/options.h"

void messages_announce(const struct options *options);

/* The count of samples and losses, after warnings of whatever makes the profile less than whole. */
void messages_conclude(const struct options *options, const struct capture_stats *stats);

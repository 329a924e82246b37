/* What a recording tells the user as it starts and ends. */
#pragma once

#include "cli/args/options.h"

void messages_announce(const struct options *options);

/* The cause and the remedy, as sentences that follow a colon. */
const char *messages_why_no_samples(const struct options *options,
                                    const struct capture_stats *stats);

/* Warns of whatever is missing from the profile, and then counts the samples and losses. */
void messages_conclude(const struct options *options, const struct capture_stats *stats,
                       bool inexact);
/* Only the warnings, for a command that shows no samples. */
void messages_warn_of_gaps(const struct options *options, const struct capture_stats *stats);
/* Those and a count, for `events`, which printed `count` of them. */
void messages_conclude_events(const struct options *options, const struct capture_stats *stats,
                              size_t count);

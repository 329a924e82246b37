/* The two halves of the `trace` command. Each returns the exit status. */
#pragma once

#include "cli/options.h"

int trace_calls_run(const struct options *options);
int trace_requests_run(const struct options *options);

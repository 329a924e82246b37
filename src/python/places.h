/* Where the GIL and the collector lie, in the form that the BPF program takes. */
#pragma once

#include "activity.h"
#include "python/runtime.h"

/* The result is the same for every process of a build. */
struct activity_places python_activity_places(const struct python_runtime *runtime);

/* Builds profiles from short descriptions, and gives what the formats make of them. */
#pragma once

#include "base/buffer.h"
#include "profile/view.h"

#define SKETCH_PERIOD_NS 10000000

#define auto_profile auto_with(profile_freep)

/* An empty CPU profile at 100 Hz. */
struct profile *sketch_new(size_t limit_bytes);

/*
 * Adds samples. In `stack`, "main:3|work:12|[gc]" stands for two functions of the module shop.cart
 * and a marker; each function starts at line 1. `labels` reads "service=shop|pid=7".
 */
void sketch_add(struct profile *profile, const char *stack, const char *labels, int64_t count);

/* Replaces `out` with a view of the profile in the named format, and returns its data. */
const char *sketch_write(const struct profile *profile, const struct profile_view *view,
                         const char *format, struct buffer *out);

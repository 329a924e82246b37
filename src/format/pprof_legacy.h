/*
 * The CPU profiles of gperftools and early Go, which pprof's tools also read: machine words that
 * list stacks of addresses, then the text of /proc/PID/maps.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

bool pprof_is_legacy(const struct buffer *bytes);

/* Replaces `out` with the same as pprof. An error continues a sentence that has named the file. */
int pprof_convert_legacy(const struct buffer *bytes, struct buffer *out, struct error *error);

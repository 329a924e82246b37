/* Compresses a stream of small pieces into a file. */
#pragma once

#include <stdio.h>

#include "base/cleanup.h"

struct gzip;

int gzip_new(FILE *file, struct gzip **out);
void gzip_free(struct gzip *gzip);
DEFINE_CLEANUP(struct gzip, gzip_free)

/* Has the form of a protobuf sink. A failure to write shows in the file's error flag. */
void gzip_write(void *context, const void *data, size_t size);

/* Writes what is held back, and the trailer. */
void gzip_finish(struct gzip *gzip);

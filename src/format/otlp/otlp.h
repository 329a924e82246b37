/* Encodes a profile as OTLP's ExportProfilesServiceRequest, which is also a ProfilesData. */
#pragma once

#include <stdbool.h>

#include "format/chunk_sink.h"
#include "profile/profile.h"

struct otlp_options {
    /* Without it each sample is one total, which Pyroscope needs for all but CPU profiles. */
    bool with_times;
    /* Optional. Whether a user's label is the same for a whole process, and so of its resource. */
    bool (*is_of_process)(const void *context, const char *key);
    const void *context;
};

/* Each chunk is a whole request with its own dictionary; an empty profile gives none. */
int otlp_encode(const struct profile *profile, const struct otlp_options *options,
                const struct chunk_sink *sink);

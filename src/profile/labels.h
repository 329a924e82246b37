/*
 * A label is a key=value pair on a sample. This table describes the labels that pyspybpf itself
 * sets, so that no consumer keeps a list of them. A key without a row, from --label or
 * --context-var, forms no group, and keeps its own name in OTLP, on the sample. One from --label is
 * lasting. One from --context-var varies within a process, and only the options can tell it apart.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "profile/profile.h"

#define LABEL_MAX_KNOWN 32

/* How long a value stays in use. */
enum label_lifetime {
    LABEL_LASTING,
    LABEL_PER_DEPLOYMENT, /* identifies a series; the agent's replies drop it from long spans */
    LABEL_FLEETING,       /* changes with each thread, process or restart: in no series either */
    LABEL_PER_SPAN, /* nearly each sample has its own, so it is kept only where it is of use */
};

/* Whether a label is named in a heading above the samples, as in `top`. */
enum label_heading {
    LABEL_IN_NO_HEADING,
    LABEL_HEADS_SERVICE, /* and each of the service's processes */
    LABEL_HEADS_PROCESS, /* only, since a service may have several values */
};

struct known_label {
    const char *key;
    const char *otlp_name;     /* from OpenTelemetry's semantic conventions, or NULL */
    const char *otlp_pod_name; /* a second such name, for a process in a pod; or NULL */
    const char *group;         /* its name in --group-by and in group frames, or NULL */
    const char *group_detail;  /* the key of a second value to show: [thread 4212 worker-1] */
    const char *otlp_prefix;   /* only values that start with this have the OTLP name; or NULL */
    const char *source;        /* what sets it, for a user who misses it; or NULL */
    enum label_lifetime lifetime;
    enum label_heading heading;
    bool is_number;
    bool varies_in_process; /* OTLP then puts it on the sample, not on the resource */
    bool needs_where;       /* a URL selects by it only as where=KEY=VALUE, not as KEY=VALUE */
};

/* Returns NULL past the last row. Headings and lists of groups follow this order. */
const struct known_label *label_at(size_t index);
/* Returns NULL for a key without a row. */
const struct known_label *label_find(const char *key);

/* Whether a format would take a label with this key for one of the table's, or for its own. */
bool label_key_is_taken(const char *key);

/* Trace and span ids are fleeting too. */
bool label_is_fleeting(const char *key);
bool label_is_span_id(const char *key);
/* Whether a long span keeps this label: it is built in, and outlives a process. */
bool label_suits_long_spans(const char *key);
/* Whether only filters use the key, and no view shows it: a span's ids, or a key without a row. */
bool label_is_unshown(const char *key);

/* Interns a key and a value from outside `profile`. Returns 0 or fails as interning does. */
int label_intern(struct profile *profile, const char *key, const char *value,
                 struct profile_label *out);

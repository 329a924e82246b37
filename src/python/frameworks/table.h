/* The frameworks whose frames tell a thread's endpoint, and the rules for reading it from them. */
#pragma once

#include "labels/rules.h"

/* A step before it is compiled. A list of them ends with zeroes. */
struct written_step {
    enum step_kind kind;
    const char *name;    /* "" if it takes none; with a final * it matches the start of a key */
    bool is_alternative; /* tried on the same object if the step before it fails */
};

/* A function whose frames have rules. These are tried in order, until one reaches its end. */
struct framework_site {
    const char *framework; /* on the one site that `ps` looks for; else NULL */
    const char *module;
    const char *function; /* qualified, though frames are matched by its bare name only */
    const struct written_step *rules;
    enum site_kind kind;
};

/* Returns NULL past the last. */
const struct framework_site *framework_site_at(size_t index);

/* OpenTelemetry's context variable, and the rule from its value to the current span. */
#define SPAN_VARIABLE "current_context"
extern const struct written_step span_rule[];

#define RUNNING_LOOP_KEY "__asyncio_running_event_loop__"

/* The variables in which the closures of asyncio's callbacks keep the future that they complete. */
extern const char *const future_names[2];

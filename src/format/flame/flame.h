/* What the HTML and SVG flame graphs both show of a profile: its measures and its heading. */
#pragma once

#include "base/buffer.h"
#include "profile/reader.h"

enum flame_shape {
    FLAME_PLAIN,
    FLAME_DELTA, /* some values are below zero: those count as old, and the others as new */
    FLAME_PAIR,  /* a comparison */
};

/* A value type that a graph can show. */
struct flame_measure {
    const char *type, *unit;
    const char *note; /* a caveat for the reader, or "" */
    double scale;     /* with `decimals` above 0, a value reads as this multiple of itself */
    int decimals;
    size_t index;
    enum flame_shape shape;
};

/* Neither is below zero. `before` is zero in a plain measure. */
struct flame_values {
    int64_t before, after;
};

/* Returns the number of measures. The first is the one to show. */
size_t flame_measures(const struct profile *profile,
                      struct flame_measure measures[PROFILE_MAX_VALUES]);
struct flame_values flame_values(const struct flame_measure *measure,
                                 const struct profile_sample *sample);

/* Appends the values that a label takes, as in "shop, mail and 3 more", safe to show. */
void flame_list_label(const struct profile *profile, const char *key, struct buffer *out);
/* Appends the profile's title, else its services' names, else a general title; safe to show. */
void flame_title(const struct profile *profile, struct buffer *out);

/* The part of Python's `marshal` format that profilers use: dicts, tuples, strings, numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MARSHAL_MAX_VALUES ((size_t)1 << 24)

enum marshal_kind {
    MARSHAL_NOTHING,
    MARSHAL_NUMBER, /* also True, False and None, as 1, 0 and 0 */
    MARSHAL_TEXT,
    MARSHAL_TUPLE,
    MARSHAL_DICT, /* its items are keys and values in turn */
};

struct marshal_value {
    enum marshal_kind kind;
    uint32_t size;        /* the bytes of a text, or the number of items */
    uint32_t first, next; /* the indexes of its first item and of the item after it; 0 for none */
    union {
        double number;
        const char *text; /* in the parsed data */
    };
};

/* All zeroes is ready for use. Value 0 is nothing, and value 1 the outermost. */
struct marshal {
    struct marshal_value *values;
    size_t count, capacity;
};

void marshal_release(struct marshal *marshal);

/* Returns -EBADMSG for anything else or a part of it, -EFBIG for too many values, or -ENOMEM. */
int marshal_parse(struct marshal *marshal, const void *data, size_t size);

/* These two give value 0 past the end, so calls can be chained. */
static inline const struct marshal_value *marshal_first(const struct marshal *marshal,
                                                        const struct marshal_value *value)
{
    return &marshal->values[value->first];
}

static inline const struct marshal_value *marshal_next(const struct marshal *marshal,
                                                       const struct marshal_value *item)
{
    return &marshal->values[item->next];
}

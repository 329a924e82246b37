/* Arrays kept as a pointer and a capacity: growth, iteration and binary search. */
#pragma once

#include <stddef.h>

/* Makes room for `needed` elements. Returns 0, or -ENOMEM with the array as it was. */
#define array_reserve(items, capacity, needed)                                                     \
    ((size_t)(needed) <= (capacity)                                                                \
         ? 0                                                                                       \
         : array_grow(&(items), &(capacity), (needed), sizeof(__typeof__(*(items)))))

int array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_bytes);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* Points `at` to each element. Tests `count` first, since arithmetic on NULL is undefined. */
#define array_for_each(at, items, count)                                                           \
    for (__typeof__(&*(items)) at = (items); (count) > 0 && at < (items) + (count); at++)

/* The index of the first element whose `key`, such as `.end`, is above `value`; else `count`. */
#define array_first_above(items, count, key, value)                                                \
    ({                                                                                             \
        size_t low_ = 0, high_ = (count);                                                          \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((items)[middle_] key <= (value))                                                   \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

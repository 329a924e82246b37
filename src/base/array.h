/* Growth for arrays kept as a pointer and a capacity. */
#pragma once

#include <stddef.h>

/* Makes room for `needed` elements. Returns 0, or -ENOMEM with the array as it was. */
#define array_reserve(items, capacity, needed)                                                     \
    ((size_t)(needed) <= (capacity)                                                                \
         ? 0                                                                                       \
         : array_grow(&(items), &(capacity), (needed), sizeof(__typeof__(*(items)))))

int array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_bytes);

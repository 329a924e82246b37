/* Growth for arrays kept as a pointer and a capacity. */
#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_bytes)
{
    size_t wanted = *capacity + *capacity / 2 + 8;
    void *items;

    if (wanted < needed)
        wanted = needed;
    memcpy(&items, items_address, sizeof(items));
    items = reallocarray(items, wanted, item_bytes);
    if (!items)
        return -ENOMEM;
    memcpy(items_address, &items, sizeof(items));
    *capacity = wanted;
    return 0;
}

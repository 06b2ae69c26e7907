#include "format/support/vec.h"

#include <assert.h>

bool pk_grow(void *items_variable, size_t *capacity, size_t needed, size_t item_size)
{
    assert(needed > *capacity && item_size);
    size_t grown = PK_MAX(PK_MAX(needed, *capacity * 2), 8U);
    void *items;
    memcpy(&items, items_variable, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!items)
        return false;
    memcpy(items_variable, &items, sizeof items);
    *capacity = grown;
    return true;
}

void pk_vec_free(void *vec)
{
    pk_u8_vec any;
    memcpy(&any, vec, sizeof any);
    free(any.items);
    memset(vec, 0, sizeof any);
}

/* Growable arrays. A zeroed one is empty. Macros may evaluate `vec` more than once. */
#pragma once

#include <string.h>

#include "format/support/memory.h"

#define PK_VEC(type)            \
    struct {                    \
        typeof(type) *items;    \
        size_t count, capacity; \
    }

typedef PK_VEC(uint8_t) pk_u8_vec;
typedef PK_VEC(uint32_t) pk_u32_vec;
typedef PK_VEC(uint64_t) pk_u64_vec;
typedef PK_VEC(const char *) pk_text_vec;

bool pk_grow(void *items_variable, size_t *capacity, size_t needed, size_t item_size);

/* Frees any vector, and leaves it empty. Also serves as a PK_CLEANUP. */
void pk_vec_free(void *vec);

/* Makes room for `needed` items in all. */
#define pk_vec_try_reserve(vec, needed) \
    ((needed) <= (vec)->capacity ||     \
     pk_grow(&(vec)->items, &(vec)->capacity, needed, sizeof *(vec)->items))
#define pk_vec_reserve(vec, needed) pk_must(pk_vec_try_reserve(vec, needed))

#define pk_vec_try_push(vec, ...)                           \
    ({                                                      \
        typeof(*(vec)->items) pushed_ = __VA_ARGS__;        \
        pk_vec_try_reserve(vec, (vec)->count + 1) &&        \
            ((vec)->items[(vec)->count++] = pushed_, true); \
    })
#define pk_vec_push(vec, ...) pk_must(pk_vec_try_push(vec, __VA_ARGS__))

/* Lengthens to at least `length` items; the new ones are zero. */
#define pk_vec_try_extend(vec, length)                                                             \
    ({                                                                                             \
        size_t length_ = (length);                                                                 \
        bool room_ = pk_vec_try_reserve(vec, length_);                                             \
        if (room_ && length_ > (vec)->count) {                                                     \
            pk_zero((vec)->items + (vec)->count, (length_ - (vec)->count) * sizeof *(vec)->items); \
            (vec)->count = length_;                                                                \
        }                                                                                          \
        room_;                                                                                     \
    })
#define pk_vec_extend(vec, length) pk_must(pk_vec_try_extend(vec, length))

#define pk_vec_try_append(vec, source, number)                                           \
    ({                                                                                   \
        size_t number_ = (number);                                                       \
        bool room_ = pk_vec_try_reserve(vec, (vec)->count + number_);                    \
        if (room_ && number_) {                                                          \
            memcpy((vec)->items + (vec)->count, source, number_ * sizeof *(vec)->items); \
            (vec)->count += number_;                                                     \
        }                                                                                \
        room_;                                                                           \
    })
#define pk_vec_append(vec, source, number) pk_must(pk_vec_try_append(vec, source, number))

#define pk_vec_sort(vec, compare)                                             \
    do {                                                                      \
        if ((vec)->count > 1)                                                 \
            qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare); \
    } while (0)

/* Whether all of an array's items, of which there is at least one, have the same bytes. */
#define PK_ALL_EQUAL(array, count) (memcmp(array, (array) + 1, ((count)-1) * sizeof *(array)) == 0)

/* `item` points at each item in turn. */
#define pk_vec_each(item, vec) \
    for (__auto_type(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)

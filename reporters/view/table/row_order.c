/* A merge sort. Each core sorts some of the pieces that halving gives, and then merges some. */
#include "reporters/view/table/row_order.h"

#include "format/command/jobs.h"

enum {
    FEW_ROWS = 2048 /* do not repay a job */
};

struct item {
    struct pk_row_key key;
    struct pk_row *row;
};

struct sort {
    const struct pk_row_order *order;
    struct pk_row **rows;
    size_t count;
    struct item *items;
    struct item *spare; /* half as many */
    unsigned halvings;  /* that give the pieces in hand */
};

static inline bool precedes(const struct pk_row_order *order, const struct item *one,
                            const struct item *other)
{
    if (one->key.major != other->key.major)
        return one->key.major < other->key.major;
    if (one->key.minor != other->key.minor)
        return one->key.minor < other->key.minor;
    return order->compare(one->row, other->row, order->context) < 0;
}

/* Of `count` items whose two halves are sorted. */
static void merge(const struct pk_row_order *order, struct item *items, size_t count,
                  struct item *spare)
{
    struct item *right = items + count / 2, *end = items + count;
    if (count > 2 && !precedes(order, right, right - 1))
        return;
    const struct item *left = spare, *left_end = mempcpy(spare, items, count / 2 * sizeof *items);
    while (left < left_end && right < end)
        *items++ = precedes(order, right, left) ? *right++ : *left++;
    while (left < left_end)
        *items++ = *left++;
}

static void sort_items(const struct pk_row_order *order, struct item *items, size_t count,
                       struct item *spare)
{
    if (count < 2)
        return;
    sort_items(order, items, count / 2, spare);
    sort_items(order, items + count / 2, count - count / 2, spare);
    merge(order, items, count, spare);
}

/* Returns where the piece begins. */
static size_t find_piece(const struct sort *sort, size_t index, size_t *count)
{
    size_t first = 0;
    *count = sort->count;
    for (unsigned bit = sort->halvings; bit--;) {
        size_t half = *count / 2;
        first += index >> bit & 1 ? half : 0;
        *count = index >> bit & 1 ? *count - half : half;
    }
    return first;
}

static void sort_piece(void *context, size_t index, size_t core)
{
    (void)core;
    const struct sort *sort = context;
    const struct pk_row_order *order = sort->order;
    size_t count, first = find_piece(sort, index, &count);
    pk_prefault(sort->items + first, count * sizeof *sort->items);
    for (size_t i = first; i < first + count; i++)
        sort->items[i] = (struct item){order->key ? order->key(sort->rows[i], order->context)
                                                  : (struct pk_row_key){0},
                                       sort->rows[i]};
    sort_items(order, sort->items + first, count, sort->spare + first / 2);
}

static void merge_piece(void *context, size_t index, size_t core)
{
    (void)core;
    const struct sort *sort = context;
    size_t count, first = find_piece(sort, index, &count);
    merge(sort->order, sort->items + first, count, sort->spare + first / 2);
}

void pk_section_sort(struct pk_section *section, const struct pk_row_order *order)
{
    size_t count = section->rows.count;
    PK_AUTO_FREE struct item *items = pk_alloc(count + count / 2, sizeof *items);
    struct sort sort = {order, section->rows.items, count, items, items + count, 0};
    while (count >> sort.halvings > FEW_ROWS && (size_t)1 << sort.halvings < 2 * pk_cores())
        sort.halvings++;
    pk_for_each((size_t)1 << sort.halvings, sort_piece, &sort);
    while (sort.halvings--)
        pk_for_each((size_t)1 << sort.halvings, merge_piece, &sort);
    for (size_t i = 0; i < count; i++)
        section->rows.items[i] = items[i].row;
}

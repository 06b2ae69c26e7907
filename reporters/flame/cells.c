#include "reporters/flame/cells.h"

#include "format/support/map.h"

enum {
    NARROWEST_SLICE_NS = 1000,
    MOST_SLICES = 10000,
    FEWEST_SLICES = 200, /* crowding widens slices only while there are more */
    CROWDED_COUNT = 2 << 20,
    RECENT_COUNT = 1 << 13,
};

void pk_flame_cells_init(struct pk_flame_cells *cells)
{
    *cells = (struct pk_flame_cells){.slice_ns = NARROWEST_SLICE_NS,
                                     .first_ns = UINT64_MAX,
                                     .crowded_count = CROWDED_COUNT,
                                     .recent = pk_alloc(RECENT_COUNT, sizeof *cells->recent)};
}

void pk_flame_cells_deinit(struct pk_flame_cells *cells)
{
    pk_vec_free(&cells->list);
    free(cells->recent);
}

/* Records come in time order, so a small cache of the latest slice finds nearly every match. */
static inline void merge(struct pk_flame_cells *cells, struct pk_flame_cell cell)
{
    struct pk_flame_cell *list = cells->list.items;
    size_t count = cells->list.count;
    if (!count || list[count - 1].slice != cell.slice)
        cells->slice_start = count;
    uint32_t *recent = &cells->recent[pk_hash_u64(pk_pair(cell.lane, cell.node)) % RECENT_COUNT];
    if (*recent >= cells->slice_start && *recent < count && list[*recent].node == cell.node &&
        list[*recent].lane == cell.lane && list[*recent].samples <= UINT32_MAX - cell.samples) {
        list[*recent].samples += cell.samples;
        list[*recent].period += cell.period;
    } else {
        *recent = (uint32_t)count;
        pk_vec_push(&cells->list, cell);
    }
}

/* Widths go 1, 2, 10, 20, 100..., so that each slice falls wholly within a wider one. */
static void widen(struct pk_flame_cells *cells)
{
    uint64_t leading_digit = cells->slice_ns;
    while (leading_digit >= 10)
        leading_digit /= 10;
    uint32_t factor = leading_digit == 1 ? 2 : 5;
    cells->slice_ns *= factor;

    size_t count = cells->list.count;
    cells->list.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct pk_flame_cell cell = cells->list.items[i];
        cell.slice /= factor;
        merge(cells, cell);
    }
}

static bool spans_over(const struct pk_flame_cells *cells, uint64_t slices)
{
    return (cells->last_ns - cells->first_ns) / slices > cells->slice_ns;
}

void pk_flame_cells_add(struct pk_flame_cells *cells, uint64_t elapsed_ns, uint32_t lane,
                        uint32_t node, uint64_t period)
{
    cells->first_ns = PK_MIN(cells->first_ns, elapsed_ns);
    cells->last_ns = PK_MAX(cells->last_ns, elapsed_ns);
    while (spans_over(cells, MOST_SLICES) || cells->last_ns >> 32 >= cells->slice_ns)
        widen(cells);
    if (cells->list.count >= cells->crowded_count) {
        if (spans_over(cells, FEWEST_SLICES))
            widen(cells);
        cells->crowded_count = PK_MAX(cells->crowded_count, cells->list.count / 4 * 5);
    }
    merge(cells, (struct pk_flame_cell){.period = period,
                                        .slice = (uint32_t)(elapsed_ns / cells->slice_ns),
                                        .lane = lane,
                                        .node = node,
                                        .samples = 1});
}

void pk_flame_cells_align(struct pk_flame_cells *one, struct pk_flame_cells *other)
{
    while (one->slice_ns != other->slice_ns)
        widen(one->slice_ns < other->slice_ns ? one : other);
}

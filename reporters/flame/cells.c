#include "reporters/flame/cells.h"

#include "format/support/map.h"

enum {
    NARROWEST_SLICE_NS = 1000,
    MOST_SLICES = 10000,
    FEWEST_SLICES = 200, /* crowding widens slices only while there are more */
    CROWDED_COUNT = 2 << 20,
    RECENT_COUNT = 1 << 15,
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

/* Records come in time order, so a small cache finds nearly all that a full index would. */
static inline void merge(struct pk_flame_cells *cells, struct pk_flame_cell cell)
{
    uint64_t hash = pk_hash_u64(pk_pair(cell.lane, cell.node));
    uint32_t *recent = &cells->recent[hash % RECENT_COUNT];
    struct pk_flame_cell *known = *recent < cells->list.count ? &cells->list.items[*recent] : NULL;
    if (known && known->slice == cell.slice && known->node == cell.node &&
        known->lane == cell.lane && known->samples <= UINT32_MAX - cell.samples) {
        known->samples += cell.samples;
        known->period += cell.period;
    } else {
        *recent = (uint32_t)cells->list.count;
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

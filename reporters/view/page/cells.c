#include "reporters/view/page/cells.h"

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

static void wait_cells_deinit(struct pk_flame_wait_cells *waits)
{
    pk_rows_deinit(&waits->keys);
    pk_vec_free(&waits->list);
}

void pk_flame_cells_deinit(struct pk_flame_cells *cells)
{
    wait_cells_deinit(&cells->waits);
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
    uint32_t *recent = &cells->recent[pk_hash_u64(pk_pair(cell.track, cell.node)) % RECENT_COUNT];
    if (*recent >= cells->slice_start && *recent < count && list[*recent].node == cell.node &&
        list[*recent].track == cell.track && list[*recent].samples <= UINT32_MAX - cell.samples) {
        list[*recent].samples += cell.samples;
        list[*recent].period += cell.period;
    } else {
        *recent = (uint32_t)count;
        pk_vec_push(&cells->list, cell);
    }
}

static void merge_wait(struct pk_flame_wait_cells *waits, struct pk_flame_wait_cell cell)
{
    const uint32_t key[] = {cell.slice, cell.span, cell.track, cell.node};
    uint32_t id = pk_rows_intern(&waits->keys, key, sizeof key);
    if (id > waits->list.count) {
        pk_vec_push(&waits->list, cell);
        return;
    }
    struct pk_flame_wait_cell *known = &waits->list.items[id - 1];
    known->period += cell.period;
    known->begun += cell.begun;
    known->entering += cell.entering;
}

/*
 * Adds the waits that `cell` counts, which all last from `start_ns` to `end_ns`, as at most three
 * cells: their first slice, the slices that they fill, and their last one.
 */
static void spread(struct pk_flame_cells *cells, struct pk_flame_wait_cell cell, uint64_t start_ns,
                   uint64_t end_ns)
{
    uint64_t count = cell.begun + cell.entering, slice_ns = cells->slice_ns;
    while (start_ns < end_ns) {
        uint64_t offset_ns = start_ns % slice_ns;
        uint64_t filled = offset_ns || cell.begun ? 0 : (end_ns - start_ns) / slice_ns;
        uint64_t length_ns =
            filled ? filled * slice_ns : PK_MIN(slice_ns - offset_ns, end_ns - start_ns);
        cell.slice = (uint32_t)(start_ns / slice_ns);
        cell.span = (uint32_t)PK_MAX(filled, 1U);
        cell.period = length_ns * count;
        cell.entering = offset_ns || cell.begun ? 0 : count;
        merge_wait(&cells->waits, cell);
        cell.begun = 0;
        start_ns += length_ns;
    }
}

static void widen_waits(struct pk_flame_cells *cells, uint32_t factor)
{
    PK_CLEANUP(wait_cells_deinit) struct pk_flame_wait_cells narrow = cells->waits;
    cells->waits = (struct pk_flame_wait_cells){0};
    uint64_t narrow_ns = cells->slice_ns / factor;
    pk_vec_each(cell, &narrow.list) {
        if (cell->span > 1) {
            spread(cells, *cell, cell->slice * narrow_ns,
                   ((uint64_t)cell->slice + cell->span) * narrow_ns);
            continue;
        }
        if (cell->slice % factor)
            cell->entering = 0;
        cell->slice /= factor;
        merge_wait(&cells->waits, *cell);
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
    widen_waits(cells, factor);
}

static bool spans_over(const struct pk_flame_cells *cells, uint64_t slices)
{
    return (cells->last_ns - cells->first_ns) / slices > cells->slice_ns;
}

static size_t count_cells(const struct pk_flame_cells *cells)
{
    return cells->list.count + cells->waits.list.count;
}

/* Widens the slices as far as it takes to hold another stretch of time. */
static inline void make_room(struct pk_flame_cells *cells, uint64_t start_ns, uint64_t end_ns)
{
    cells->first_ns = PK_MIN(cells->first_ns, start_ns);
    cells->last_ns = PK_MAX(cells->last_ns, end_ns);
    while (spans_over(cells, MOST_SLICES) || cells->last_ns >> 32 >= cells->slice_ns)
        widen(cells);
    if (count_cells(cells) >= cells->crowded_count) {
        if (spans_over(cells, FEWEST_SLICES))
            widen(cells);
        cells->crowded_count = PK_MAX(cells->crowded_count, count_cells(cells) / 4 * 5);
    }
}

void pk_flame_cells_add(struct pk_flame_cells *cells, uint64_t elapsed_ns, uint32_t track,
                        uint32_t node, struct pk_cost cost)
{
    make_room(cells, elapsed_ns, elapsed_ns);
    merge(cells, (struct pk_flame_cell){.period = cost.period,
                                        .slice = (uint32_t)(elapsed_ns / cells->slice_ns),
                                        .track = track,
                                        .node = node,
                                        .samples = (uint32_t)cost.samples});
}

void pk_flame_cells_add_wait(struct pk_flame_cells *cells, uint64_t elapsed_ns, uint32_t track,
                             uint32_t node, uint64_t length_ns)
{
    struct pk_flame_wait_cell cell = {.span = 1, .track = track, .node = node, .begun = 1};
    uint64_t start_ns = elapsed_ns - PK_MIN(length_ns, elapsed_ns);
    make_room(cells, start_ns, elapsed_ns);
    spread(cells, cell, start_ns, elapsed_ns);
    /* The first slice also holds whatever came before the run's start. */
    if (length_ns > elapsed_ns) {
        cell.period = length_ns - elapsed_ns;
        cell.begun = !elapsed_ns;
        merge_wait(&cells->waits, cell);
    }
}

void pk_flame_cells_align(struct pk_flame_cells *one, struct pk_flame_cells *other)
{
    while (one->slice_ns != other->slice_ns)
        widen(one->slice_ns < other->slice_ns ? one : other);
}

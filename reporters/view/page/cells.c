#include "reporters/view/page/cells.h"

#include <assert.h>

#include "format/support/map.h"
#include "reporters/model/timeline/timeline.h"

enum {
    NARROWEST_SLICE_NS = 1000,
    MOST_SLICES = 10000,
    MOST_CROWDED_SLICES = 100 * MOST_SLICES, /* of fine ones, once they are crowded */
    FEWEST_SLICES = 200,                     /* crowding widens slices only while there are more */
    CROWDED_COUNT = 2 << 20,
    RECENT_COUNT = 1 << 13,
    MOST_SAMPLES = (1 << (64 - PK_SLICE_BITS)) - 1, /* in a cell */
};

#define LAST_SLICE ((UINT64_C(1) << PK_SLICE_BITS) - 1)

void pk_flame_cells_init(struct pk_flame_cells *cells)
{
    *cells = (struct pk_flame_cells){.slice_ns = NARROWEST_SLICE_NS,
                                     .most_slices = MOST_SLICES,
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
    pk_vec_free(&cells->latest_of_track);
    free(cells->recent);
}

/* Records come in time order, so a small cache of the latest slice finds nearly every match. */
static inline __attribute__((always_inline)) void merge(struct pk_flame_cells *cells,
                                                        struct pk_flame_cell cell)
{
    struct pk_flame_cell *list = cells->list.items;
    size_t count = cells->list.count;
    if (!count || list[count - 1].slice != cell.slice)
        cells->slice_start = count;
    uint32_t *recent = &cells->recent[pk_hash_u64(pk_pair(cell.track, cell.node)) % RECENT_COUNT];
    if (*recent >= cells->slice_start && *recent < count && list[*recent].node == cell.node &&
        list[*recent].track == cell.track && list[*recent].samples <= MOST_SAMPLES - cell.samples) {
        list[*recent].samples += cell.samples;
        list[*recent].period += cell.period;
    } else {
        *recent = (uint32_t)count;
        pk_vec_push(&cells->list, cell);
    }
}

static void merge_wait(struct pk_flame_wait_cells *waits, struct pk_flame_wait_cell cell)
{
    const uint64_t key[] = {cell.slice, cell.span, pk_pair(cell.track, cell.node)};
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
        uint64_t filled = offset_ns ? 0 : (end_ns - start_ns) / slice_ns;
        uint64_t length_ns =
            filled ? filled * slice_ns : PK_MIN(slice_ns - offset_ns, end_ns - start_ns);
        cell.slice = start_ns / slice_ns;
        cell.span = PK_MAX(filled, 1U);
        cell.period = length_ns * count;
        cell.entering = offset_ns ? 0 : count - cell.begun;
        merge_wait(&cells->waits, cell);
        cell.begun = 0;
        start_ns += length_ns;
    }
}

static void widen_waits(struct pk_flame_cells *cells, uint64_t factor)
{
    PK_CLEANUP(wait_cells_deinit) struct pk_flame_wait_cells narrow = cells->waits;
    cells->waits = (struct pk_flame_wait_cells){0};
    uint64_t narrow_ns = cells->slice_ns / factor;
    pk_vec_each(cell, &narrow.list) {
        if (cell->span > 1) {
            spread(cells, *cell, cell->slice * narrow_ns, (cell->slice + cell->span) * narrow_ns);
            continue;
        }
        if (cell->slice % factor)
            cell->entering = 0;
        cell->slice /= factor;
        merge_wait(&cells->waits, *cell);
    }
}

/* Widths are round, so that each slice falls wholly within a wider one. */
static void widen(struct pk_flame_cells *cells, uint64_t slice_ns)
{
    uint64_t factor = slice_ns / cells->slice_ns;
    assert(factor * cells->slice_ns == slice_ns);
    if (factor == 1)
        return;
    cells->slice_ns = slice_ns;
    cells->current.length_ns = 0;

    size_t count = cells->list.count;
    cells->list.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct pk_flame_cell cell = cells->list.items[i];
        cell.slice = cell.slice / factor & LAST_SLICE;
        merge(cells, cell);
    }
    widen_waits(cells, factor);
}

static void fit(struct pk_flame_cells *cells)
{
    uint64_t slice_ns = cells->slice_ns;
    uint64_t least_ns = PK_MAX((cells->last_ns - cells->first_ns) / cells->most_slices,
                               (cells->last_ns >> PK_SLICE_BITS) + 1);
    while (slice_ns < least_ns)
        slice_ns = pk_next_round_ns(slice_ns);
    widen(cells, slice_ns);
}

static size_t count_cells(const struct pk_flame_cells *cells)
{
    return cells->list.count + cells->waits.list.count;
}

static void relieve(struct pk_flame_cells *cells)
{
    size_t wanted = cells->crowded_count / 4 * 3;
    if (cells->most_slices == MOST_SLICES &&
        (cells->last_ns - cells->first_ns) / FEWEST_SLICES > cells->slice_ns)
        widen(cells, pk_next_round_ns(cells->slice_ns));
    while (cells->most_slices > MOST_SLICES && count_cells(cells) > wanted) {
        cells->most_slices = PK_MIN(cells->most_slices / 10, (uint64_t)MOST_CROWDED_SLICES);
        fit(cells);
    }
    cells->crowded_count = PK_MAX(cells->crowded_count, count_cells(cells) / 4 * 5);
}

/* Widens the slices as far as it takes to hold another stretch of time. */
static void make_room(struct pk_flame_cells *cells, uint64_t start_ns, uint64_t end_ns)
{
    cells->first_ns = PK_MIN(cells->first_ns, start_ns);
    cells->last_ns = PK_MAX(cells->last_ns, end_ns);
    fit(cells);
    if (count_cells(cells) >= cells->crowded_count)
        relieve(cells);
}

void pk_flame_cells_refine(struct pk_flame_cells *cells)
{
    if (cells->is_refined)
        return;
    cells->is_refined = true;
    cells->most_slices = UINT64_MAX;
    if (!count_cells(cells))
        cells->slice_ns = 1;
}

void pk_flame_cells_add(struct pk_flame_cells *cells, uint64_t elapsed_ns, uint32_t track,
                        uint32_t node, struct pk_cost cost)
{
    if (elapsed_ns - cells->current.start_ns >= cells->current.length_ns) {
        make_room(cells, elapsed_ns, elapsed_ns);
        cells->current.slice = elapsed_ns / cells->slice_ns;
        cells->current.start_ns = cells->current.slice * cells->slice_ns;
        cells->current.length_ns = PK_MIN(cells->slice_ns, UINT64_MAX - cells->current.start_ns);
    }
    merge(cells, (struct pk_flame_cell){.period = cost.period,
                                        .slice = cells->current.slice & LAST_SLICE,
                                        .samples = cost.samples & MOST_SAMPLES,
                                        .track = track,
                                        .node = node});
}

static void place_stretch(struct pk_flame_cells *cells, uint32_t track,
                          struct pk_flame_stretch stretch)
{
    if (!stretch.length_ns)
        return;
    struct pk_flame_wait_cell cell = {.span = 1,
                                      .track = track,
                                      .node = stretch.node,
                                      .begun = stretch.begins,
                                      .entering = !stretch.begins};
    uint64_t start_ns = stretch.end_ns - PK_MIN(stretch.length_ns, stretch.end_ns);
    make_room(cells, start_ns, stretch.end_ns);
    spread(cells, cell, start_ns, stretch.end_ns);
    /* The first slice also holds whatever came before the run's start. */
    if (stretch.length_ns > stretch.end_ns) {
        cell.period = stretch.length_ns - stretch.end_ns;
        cell.begun = stretch.begins && !stretch.end_ns;
        cell.entering = 0;
        merge_wait(&cells->waits, cell);
    }
}

/* A long wait comes in pieces, which would otherwise take cells of their own. */
void pk_flame_cells_add_stretch(struct pk_flame_cells *cells, uint32_t track,
                                struct pk_flame_stretch stretch)
{
    pk_vec_extend(&cells->latest_of_track, (size_t)track + 1);
    struct pk_flame_stretch *latest = &cells->latest_of_track.items[track];
    if (!stretch.begins && latest->node == stretch.node &&
        latest->end_ns == stretch.end_ns - stretch.length_ns) {
        latest->end_ns = stretch.end_ns;
        latest->length_ns += stretch.length_ns;
    } else {
        place_stretch(cells, track, *latest);
        *latest = stretch;
    }
}

void pk_flame_cells_finish(struct pk_flame_cells *cells, bool stays_fine)
{
    for (uint32_t track = 0; track < cells->latest_of_track.count; track++)
        place_stretch(cells, track, cells->latest_of_track.items[track]);
    cells->latest_of_track.count = 0;
    if (stays_fine || !count_cells(cells))
        return;
    cells->most_slices = MOST_SLICES;
    fit(cells);
    widen(cells, PK_MAX(cells->slice_ns, (uint64_t)NARROWEST_SLICE_NS));
}

void pk_flame_cells_align(struct pk_flame_cells *one, struct pk_flame_cells *other)
{
    uint64_t slice_ns = PK_MAX(one->slice_ns, other->slice_ns);
    widen(one, slice_ns);
    widen(other, slice_ns);
}

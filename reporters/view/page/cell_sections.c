/* A side's cells, as tables of the page. web/cells.js reads them. */
#include "reporters/view/page/flame.h"
#include "reporters/view/page/sections.h"

static inline uint64_t each(const struct pk_flame_cell *cell)
{
    return cell->samples > 1 ? cell->period / cell->samples : cell->period * cell->samples;
}

static void write_cells(struct pk_output *out, const struct pk_flame_side *side, size_t index)
{
    const struct pk_flame_cell *cells = side->cells.list.items;
    size_t count = side->cells.list.count;
    pk_section_begin_table(out, "cells", index, count);
    PK_SECTION_COLUMN(out, "slice", PK_SECTION_STEPS, count, i, cells[i].slice);
    PK_SECTION_COLUMN(out, "track", PK_SECTION_PLAIN, count, i, cells[i].track);
    PK_SECTION_COLUMN(out, "node", PK_SECTION_PLAIN, count, i, cells[i].node - side->timeline.root);
    PK_SECTION_COLUMN(out, "samples", PK_SECTION_PLAIN, count, i, cells[i].samples);
    PK_SECTION_COLUMN(out, "each", PK_SECTION_PLAIN, count, i, each(&cells[i]));
    PK_SECTION_COLUMN(out, "rest", PK_SECTION_PLAIN, count, i,
                      cells[i].period - each(&cells[i]) * cells[i].samples);
    pk_section_end(out);
}

/* A call is counted once, where it returns, and not for each stretch of its self time. */
static bool is_counted(const struct pk_flame_side *side, const struct pk_flame_wait_cell *cell)
{
    return pk_timeline_track(&side->timeline, cell->track).event != PK_TIMED_CALLS;
}

static void write_wait_cells(struct pk_output *out, const struct pk_flame_side *side, size_t index)
{
    const struct pk_flame_wait_cell *cells = side->cells.waits.list.items;
    size_t count = side->cells.waits.list.count;
    pk_section_begin_table(out, "waitCells", index, count);
    PK_SECTION_COLUMN(out, "slice", PK_SECTION_STEPS, count, i, cells[i].slice + cells[i].span - 1);
    PK_SECTION_COLUMN(out, "earlier", PK_SECTION_PLAIN, count, i, cells[i].span - 1);
    PK_SECTION_COLUMN(out, "track", PK_SECTION_PLAIN, count, i, cells[i].track);
    PK_SECTION_COLUMN(out, "node", PK_SECTION_PLAIN, count, i, cells[i].node - side->timeline.root);
    PK_SECTION_COLUMN(out, "samples", PK_SECTION_PLAIN, count, i,
                      is_counted(side, &cells[i]) ? cells[i].begun : 0);
    PK_SECTION_COLUMN(out, "entering", PK_SECTION_PLAIN, count, i,
                      is_counted(side, &cells[i]) ? cells[i].entering : 0);
    PK_SECTION_COLUMN(out, "each", PK_SECTION_PLAIN, count, i, cells[i].period / cells[i].span);
    pk_section_end(out);
}

void pk_flame_write_cells(const struct pk_flame *flame, struct pk_output *out)
{
    for (size_t i = 0; i < flame->side_count; i++) {
        write_cells(out, &flame->sides[i], i);
        write_wait_cells(out, &flame->sides[i], i);
    }
}

/* Aligned text. Every line but the rows starts with #, as in perf's reports. */
#include "format/command/escape.h"
#include "reporters/view/table/cell.h"
#include "reporters/view/table/formats.h"
#include "reporters/view/table/header.h"
#include "reporters/view/table/split.h"

enum {
    GAP = 2,
    MAX_PADDED_WIDTH = 64, /* a longer cell pushes the rest of its own line along */
    MEASURED_TOGETHER = 2048,
};

/* A column that is shown, and the cell that it rendered last. */
struct lane {
    const struct pk_column *column;
    size_t width;
    const struct pk_row *row; /* NULL for the title, or for none */
    struct pk_output cell;
    size_t cell_width;
};

/* One core's means of laying out a section. */
struct layout {
    PK_THREAD_ALIGNED const struct pk_table *table;
    const struct pk_section *section;
    const struct pk_short_names *names;
    PK_VEC(struct lane) lanes;
    bool color;
};

static void layout_deinit(struct layout *layout)
{
    pk_vec_each(lane, &layout->lanes)
        pk_output_deinit(&lane->cell);
    pk_vec_free(&layout->lanes);
}

/* A NULL row gives the title. Sorted rows mostly repeat the cell above, which is then kept. */
static void render(const struct layout *layout, struct lane *lane, const struct pk_row *row)
{
    const struct pk_section *section = layout->section;
    if (row && lane->row && row != section->total && lane->row != section->total &&
        pk_cell_is_same(lane->column, lane->row, row))
        return;
    lane->row = row;
    lane->cell.text.count = 0;
    if (row)
        pk_cell_show(&lane->cell, section, lane->column, row);
    else
        pk_escape_plain(&lane->cell, lane->column->title, strlen(lane->column->title));
    if (row)
        pk_short_names_apply(layout->names, row, &lane->cell);
    lane->cell_width = pk_text_width(lane->cell.text.items, lane->cell.text.count);
}

static void measure(struct layout *layout, const struct pk_row *row)
{
    pk_vec_each(lane, &layout->lanes) {
        bool ends_line = lane == layout->lanes.items + layout->lanes.count - 1;
        if (lane->width == MAX_PADDED_WIDTH || (ends_line && pk_column_is_text(lane->column)))
            continue;
        render(layout, lane, row);
        lane->width = PK_MIN(PK_MAX(lane->cell_width, lane->width), (size_t)MAX_PADDED_WIDTH);
    }
}

static void write_line(struct pk_output *out, struct layout *layout, const struct pk_row *row)
{
    static const char *const colors[] = {[PK_TONE_BAD] = "\33[31m", [PK_TONE_GOOD] = "\33[32m"};
    const char *color = row && layout->color ? colors[row->tone] : NULL;
    if (color)
        pk_output_text(out, color);
    pk_output_char(out, row ? ' ' : '#');
    size_t owed = 1; /* blanks are written only before more text */
    pk_vec_each(lane, &layout->lanes) {
        render(layout, lane, row);
        size_t padding = lane->width - PK_MIN(lane->cell_width, lane->width);
        size_t before = pk_column_is_text(lane->column) ? 0 : padding;
        owed += before;
        if (lane->cell.text.count) {
            pk_output_repeat(out, ' ', owed);
            pk_output_bytes(out, lane->cell.text.items, lane->cell.text.count);
            owed = 0;
        }
        owed += padding - before + GAP;
    }
    if (color)
        pk_output_text(out, "\33[m");
    pk_output_char(out, '\n');
}

static void write_comments(struct pk_output *out, const pk_text_vec *lines)
{
    pk_vec_each(line, lines) {
        pk_output_text(out, "# ");
        pk_escape_plain(out, *line, strlen(*line));
        pk_output_char(out, '\n');
    }
}

static void write_details(struct pk_output *out, const char *const *lines)
{
    for (; *lines; lines++) {
        pk_output_text(out, "#     ");
        pk_escape_plain(out, *lines, strlen(*lines));
        pk_output_text(out, lines[1] ? "\n" : "\n#\n");
    }
}

static void write_row(struct pk_output *out, struct layout *layout, const struct pk_row *row)
{
    write_line(out, layout, row);
    write_details(out, pk_row_details(layout->table, row));
}

static void measure_rows(void *layouts, size_t index, size_t core)
{
    struct layout *layout = (struct layout *)layouts + core;
    size_t end = PK_MIN((index + 1) * MEASURED_TOGETHER, layout->section->rows.count);
    for (size_t i = index * MEASURED_TOGETHER; i < end; i++)
        if (pk_table_shows(layout->table, pk_section_row(layout->section, i)))
            measure(layout, layout->section->rows.items[i]);
}

static size_t write_rows(void *layouts, size_t core, const struct pk_share *share)
{
    struct layout *layout = (struct layout *)layouts + core;
    size_t i = share->first;
    for (; i < share->end && !pk_share_is_full(share); i++)
        if (pk_table_shows(layout->table, pk_section_row(layout->section, i)))
            write_row(share->out, layout, layout->section->rows.items[i]);
    return i;
}

static void measure_section(struct layout *layouts)
{
    const struct pk_section *section = layouts->section;
    measure(layouts, NULL);
    if (section->total)
        measure(layouts, section->total);
    pk_for_each((section->rows.count + MEASURED_TOGETHER - 1) / MEASURED_TOGETHER, measure_rows,
                layouts);
    for (size_t i = 0; i < layouts->lanes.count; i++) {
        size_t width = 0;
        for (size_t core = 0; core < pk_cores(); core++)
            width = PK_MAX(width, layouts[core].lanes.items[i].width);
        for (size_t core = 0; core < pk_cores(); core++)
            layouts[core].lanes.items[i].width = width;
    }
}

static void write_section(struct pk_output *out, const struct pk_table *table,
                          const struct pk_section *section, const struct pk_short_names *names,
                          bool color)
{
    PK_AUTO_FREE struct layout *layouts = pk_alloc_for_cores(sizeof *layouts);
    for (size_t core = 0; core < pk_cores(); core++)
        layouts[core] = (struct layout){table, section, names, .color = color};
    pk_vec_each(column, &table->columns) {
        bool is_shown = pk_section_shows(section, column);
        for (size_t core = 0; is_shown && core < pk_cores(); core++)
            pk_vec_push(&layouts[core].lanes, {.column = column, .cell = PK_OUTPUT_IN_MEMORY});
    }
    measure_section(layouts);

    write_comments(out, &section->notes);
    pk_output_text(out, section->notes.count ? "#\n" : "");
    write_line(out, layouts, NULL);
    if (section->total)
        write_row(out, layouts, section->total);
    PK_CLEANUP(pk_split_deinit) struct pk_split split = {write_rows, .context = layouts};
    pk_split_print(&split, section->rows.count, out);
    for (size_t core = 0; core < pk_cores(); core++)
        layout_deinit(&layouts[core]);
}

void pk_table_write_text(struct pk_output *out, const struct pk_table *table,
                         const struct pk_short_names *names, bool color)
{
    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    pk_header_add_table(&header, table);
    write_comments(out, &header.lines);
    pk_vec_each(section, &table->sections) {
        pk_output_text(out, section == table->sections.items ? "#\n" : "\n");
        write_section(out, table, *section, names, color);
    }
}

/* Aligned text. Every line but the rows starts with #, as in perf's reports. */
#include "format/support/escape.h"
#include "reporters/table/cell.h"
#include "reporters/table/formats.h"
#include "reporters/table/header.h"

enum {
    GAP = 2,
    MAX_PADDED_WIDTH = 64, /* a longer cell pushes the rest of its own line along */
};

struct layout {
    const struct pk_table *table;
    const struct pk_section *section;
    size_t *widths;
    struct pk_output cell;
    bool color;
};

/* Leaves the cell's text in layout->cell and returns its width. A NULL row gives the title. */
static size_t render(struct layout *layout, const struct pk_column *column,
                     const struct pk_row *row)
{
    layout->cell.text.count = 0;
    if (row)
        pk_cell_show(&layout->cell, layout->section, column, row);
    else
        pk_escape_plain(&layout->cell, column->title, strlen(column->title));
    return pk_text_width(layout->cell.text.items, layout->cell.text.count);
}

static void measure(struct layout *layout, const struct pk_row *row)
{
    for (size_t i = 0; i < layout->table->columns.count; i++) {
        const struct pk_column *column = &layout->table->columns.items[i];
        if (!column->title || layout->widths[i] == MAX_PADDED_WIDTH)
            continue;
        size_t width = render(layout, column, row);
        layout->widths[i] = PK_MIN(PK_MAX(width, layout->widths[i]), (size_t)MAX_PADDED_WIDTH);
    }
}

static void write_line(struct pk_output *out, struct layout *layout, const struct pk_row *row)
{
    static const char *const colors[] = {[PK_TONE_BAD] = "\33[31m", [PK_TONE_GOOD] = "\33[32m"};
    const char *color = row && layout->color ? colors[row->tone] : NULL;
    pk_output_text(out, color ? color : "");
    pk_output_char(out, row ? ' ' : '#');
    size_t owed = 1; /* blanks are written only before more text */
    for (size_t i = 0; i < layout->table->columns.count; i++) {
        const struct pk_column *column = &layout->table->columns.items[i];
        if (!column->title)
            continue;
        size_t width = render(layout, column, row);
        size_t padding = layout->widths[i] - PK_MIN(width, layout->widths[i]);
        size_t before = column->type == PK_CELL_TEXT ? 0 : padding;
        owed += before;
        if (layout->cell.text.count) {
            pk_output_repeat(out, ' ', owed);
            pk_output_bytes(out, layout->cell.text.items, layout->cell.text.count);
            owed = 0;
        }
        owed += padding - before + GAP;
    }
    pk_output_text(out, color ? "\33[m\n" : "\n");
}

static void write_comments(struct pk_output *out, const pk_text_vec *lines)
{
    pk_vec_each(line, lines) {
        pk_output_text(out, "# ");
        pk_escape_plain(out, *line, strlen(*line));
        pk_output_char(out, '\n');
    }
}

static void write_section(struct pk_output *out, const struct pk_table *table,
                          const struct pk_section *section, bool color)
{
    PK_AUTO_FREE size_t *widths = pk_alloc(table->columns.count, sizeof *widths);
    struct layout layout = {table, section, widths, PK_OUTPUT_IN_MEMORY, color};
    measure(&layout, NULL);
    if (section->total)
        measure(&layout, section->total);
    pk_vec_each(row, &section->rows)
        if (pk_table_shows(table, *row))
            measure(&layout, *row);

    write_comments(out, &section->notes);
    pk_output_text(out, section->notes.count ? "#\n" : "");
    write_line(out, &layout, NULL);
    if (section->total)
        write_line(out, &layout, section->total);
    pk_vec_each(row, &section->rows)
        if (pk_table_shows(table, *row))
            write_line(out, &layout, *row);
    pk_output_deinit(&layout.cell);
}

void pk_table_write_text(struct pk_output *out, const struct pk_table *table, bool color)
{
    PK_CLEANUP(pk_header_deinit) struct pk_header header = {0};
    pk_header_add_table(&header, table);
    write_comments(out, &header.lines);
    pk_vec_each(section, &table->sections) {
        pk_output_text(out, section == table->sections.items ? "#\n" : "\n");
        write_section(out, table, *section, color);
    }
}

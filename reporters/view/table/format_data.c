/* The formats that programs read: CSV and JSON. */
#include "format/command/escape.h"
#include "reporters/view/json/json.h"
#include "reporters/view/json/summary_json.h"
#include "reporters/view/table/cell.h"
#include "reporters/view/table/formats.h"
#include "reporters/view/table/split.h"

/* The rows of a section, on their way out. */
struct listed_rows {
    const struct pk_table *table;
    void (*write)(struct pk_output *out, const struct listed_rows *list, const struct pk_row *row);
    bool raw;
    const struct pk_row *first; /* of the table's that are shown */
    const struct pk_section *section;
};

static size_t write_some_rows(void *context, size_t core, const struct pk_share *share)
{
    (void)core;
    const struct listed_rows *list = context;
    size_t i = share->first;
    for (; i < share->end && !pk_share_is_full(share); i++)
        if (pk_table_shows(list->table, pk_section_row(list->section, i)))
            list->write(share->out, list, list->section->rows.items[i]);
    return i;
}

static void write_rows(struct pk_output *out, struct listed_rows list)
{
    PK_CLEANUP(pk_split_deinit) struct pk_split split = {write_some_rows, .context = &list};
    pk_vec_each(section, &list.table->sections) {
        list.section = *section;
        for (size_t i = 0; !list.first && i < list.section->rows.count; i++)
            if (pk_table_shows(list.table, list.section->rows.items[i]))
                list.first = list.section->rows.items[i];
        pk_split_print(&split, list.section->rows.count, out);
    }
}

static void write_csv_cell(struct pk_output *out, const struct pk_column *column,
                           const struct pk_row *row, bool raw)
{
    if (!pk_cell_is_known(column, row))
        return;
    if (pk_cell_is_text(column, row))
        pk_escape_csv(out, pk_cell_text(column, row), strlen(pk_cell_text(column, row)), raw);
    else
        pk_cell_write_value(out, column, row);
}

/* A NULL row gives the fields' names. */
static void write_csv_line(struct pk_output *out, const struct listed_rows *list,
                           const struct pk_row *row)
{
    const char *separator = "";
    pk_vec_each(column, &list->table->columns) {
        if (!column->field || (column->flags & PK_COLUMN_OF_TOTAL))
            continue;
        pk_output_text(out, separator);
        if (row)
            write_csv_cell(out, column, row, list->raw);
        else
            pk_output_text(out, column->field);
        separator = ",";
    }
    pk_output_char(out, '\n');
}

void pk_table_write_csv(struct pk_output *out, const struct pk_table *table, bool raw)
{
    struct listed_rows list = {table, write_csv_line, .raw = raw};
    write_csv_line(out, &list, NULL);
    write_rows(out, list);
}

static void write_json_cell(struct pk_output *out, const struct pk_column *column,
                            const struct pk_row *row)
{
    if (!pk_cell_is_known(column, row)) {
        pk_json_null(out);
    } else if (column->flags & PK_COLUMN_JSON) {
        pk_output_text(out, pk_cell_text(column, row));
    } else if (pk_cell_is_text(column, row)) {
        pk_json_text(out, pk_cell_text(column, row));
    } else if (column->style == PK_STYLE_HEX) {
        pk_output_char(out, '"');
        pk_cell_write_value(out, column, row);
        pk_output_char(out, '"');
    } else {
        pk_cell_write_value(out, column, row);
    }
}

static void write_json_row(struct pk_output *out, const struct pk_table *table,
                           const struct pk_row *row, bool is_total)
{
    bool is_first = true;
    pk_vec_each(column, &table->columns) {
        if (!column->field || (!is_total && (column->flags & PK_COLUMN_OF_TOTAL)))
            continue;
        if (is_first)
            pk_json_begin_item(out, true, column->field);
        else
            pk_json_key(out, column->field);
        write_json_cell(out, column, row);
        is_first = false;
    }
    pk_output_char(out, '}');
}

/* "total" is the first section's, and "totals" has every section's. */
static void write_json_totals(struct pk_output *out, const struct pk_table *table)
{
    if (!table->sections.count || !table->sections.items[0]->total)
        return;
    pk_json_line_key(out, "total");
    write_json_row(out, table, table->sections.items[0]->total, true);
    pk_json_line_key(out, "totals");
    const char *separator = "[";
    pk_vec_each(section, &table->sections) {
        if (!(*section)->total)
            continue;
        pk_output_text(out, separator);
        write_json_row(out, table, (*section)->total, true);
        separator = ", ";
    }
    pk_output_char(out, ']');
}

static void write_json_line(struct pk_output *out, const struct listed_rows *list,
                            const struct pk_row *row)
{
    pk_output_text(out, row == list->first ? "\n" : ",\n");
    write_json_row(out, list->table, row, false);
}

void pk_table_write_json(struct pk_output *out, const struct pk_table *table)
{
    pk_output_char(pk_json_begin_item(out, true, "inputs"), '[');
    pk_vec_each(input, &table->inputs) {
        pk_output_text(out, input == table->inputs.items ? "" : ",\n");
        pk_summary_write_json(out, input->summary, false);
        pk_output_char(out, '}');
    }
    pk_output_char(out, ']');
    pk_json_texts_member(out, "notes", &table->notes);
    write_json_totals(out, table);
    pk_output_char(pk_json_line_key(out, "rows"), '[');
    write_rows(out, (struct listed_rows){table, .write = write_json_line});
    pk_output_text(out, "\n]}\n");
}

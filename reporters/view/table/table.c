#include "reporters/view/table/table.h"

#include <stdarg.h>
#include <stdio.h>

#include "reporters/view/table/cell.h"
#include "reporters/view/table/row_order.h"

void pk_table_deinit(struct pk_table *table)
{
    pk_vec_each(section, &table->sections) {
        pk_vec_free(&(*section)->notes);
        pk_vec_free(&(*section)->rows);
    }
    pk_vec_each(kept, &table->kept)
        kept->destroy(kept->object);
    pk_vec_free(&table->kept);
    pk_vec_free(&table->inputs);
    pk_vec_free(&table->notes);
    pk_vec_free(&table->columns);
    pk_vec_free(&table->sections);
    pk_arena_deinit(&table->arena);
    *table = (struct pk_table){0};
}

void pk_table_keep(struct pk_table *table, void *object, void (*destroy)(void *object))
{
    pk_vec_push(&table->kept, (struct pk_kept){object, destroy});
}

void pk_table_add_input(struct pk_table *table, const char *role, const struct pk_summary *summary)
{
    pk_vec_push(&table->inputs, (struct pk_table_input){role, summary});
}

void pk_table_add_columns(struct pk_table *table, const struct pk_column *columns, size_t count)
{
    pk_vec_append(&table->columns, columns, count);
}

struct pk_section *pk_table_add_section(struct pk_table *table, const char *event, const char *unit)
{
    struct pk_section *section = pk_arena_alloc(&table->arena, sizeof *section);
    *section = (struct pk_section){
        .event = event ? pk_arena_strdup(&table->arena, event) : NULL,
        .unit = unit ? pk_arena_strdup(&table->arena, unit) : NULL,
    };
    pk_vec_push(&table->sections, section);
    return section;
}

static struct pk_row *copy_row(struct pk_table *table, const struct pk_section *section,
                               const void *row, size_t size)
{
    struct pk_row *copy = memcpy(pk_arena_alloc(&table->arena, size), row, size);
    copy->event = section->event;
    return copy;
}

void *pk_section_add(struct pk_table *table, struct pk_section *section, const void *row,
                     size_t size)
{
    struct pk_row *copy = copy_row(table, section, row, size);
    pk_vec_push(&section->rows, copy);
    return copy;
}

void pk_section_set_total(struct pk_table *table, struct pk_section *section, const void *row,
                          size_t size)
{
    section->total = copy_row(table, section, row, size);
}

const char *pk_table_text(struct pk_table *table, const char *format, ...)
{
    PK_AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    pk_must(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    return pk_arena_strdup(&table->arena, text);
}

void pk_table_note_once(struct pk_table *table, const char *note)
{
    pk_vec_each(known, &table->notes)
        if (strcmp(*known, note) == 0)
            return;
    pk_vec_push(&table->notes, note);
}

bool pk_section_shows(const struct pk_section *section, const struct pk_column *column)
{
    if (!column->title || !(column->flags & PK_COLUMN_OPTIONAL))
        return column->title;
    pk_vec_each(row, &section->rows)
        if (pk_cell_is_known(column, *row))
            return true;
    return false;
}

const struct pk_column *pk_table_column(const struct pk_table *table, const char *field)
{
    pk_vec_each(column, &table->columns)
        if (column->field && strcmp(column->field, field) == 0)
            return column;
    return NULL;
}

struct ordering {
    const struct pk_column *column;
    int direction;
};

static int compare_cells(const struct pk_row *a, const struct pk_row *b, const void *context)
{
    const struct ordering *by = context;
    bool a_known = pk_cell_is_known(by->column, a);
    int order = pk_cell_is_known(by->column, b) - a_known;
    if (order || !a_known)
        return order;
    if (by->column->type == PK_CELL_KEY)
        order = pk_key_value_compare(pk_cell_key(by->column, a), pk_cell_key(by->column, b)) *
                (pk_column_is_text(by->column) ? 1 : -1);
    else if (by->column->type == PK_CELL_TEXT)
        order = strcmp(pk_cell_text(by->column, a), pk_cell_text(by->column, b));
    else
        order = PK_COMPARE(pk_cell_number(by->column, b), pk_cell_number(by->column, a));
    return order * by->direction;
}

void pk_table_sort(struct pk_table *table, const struct pk_column *column, bool reversed)
{
    if (table->is_tree)
        return;
    struct ordering by = {column, reversed ? -1 : 1};
    pk_vec_each(section, &table->sections)
        pk_section_sort(*section, &(struct pk_row_order){NULL, compare_cells, &by});
}

static struct pk_error *no_such_field(const struct pk_table *table, const char *field)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output fields = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(column, &table->columns)
        if (column->field)
            pk_output_printf(&fields, "%s%s", fields.text.count ? ", " : "", column->field);
    return pk_fail_usage("--sort: there is no field '%s'; use one of %s", field,
                         pk_output_string(&fields));
}

struct pk_error *pk_table_sort_by(struct pk_table *table, const char *fields)
{
    if (!fields)
        return NULL;
    /* Each sort is stable, so the last field goes first. */
    PK_AUTO_FREE char *list = pk_strdup(fields);
    for (;;) {
        char *comma = strrchr(list, ',');
        const char *field = comma ? comma + 1 : list;
        const struct pk_column *column =
            pk_table_column(table, strcmp(field, "sym") == 0 ? "symbol" : field);
        if (!column)
            return no_such_field(table, field);
        pk_table_sort(table, column, false);
        if (!comma)
            return NULL;
        *comma = '\0';
    }
}

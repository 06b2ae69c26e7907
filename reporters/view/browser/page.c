#include "reporters/view/browser/page.h"

#include "reporters/view/table/cell.h"

enum {
    MAX_COLUMN_WIDTH = 1 << 16
};

struct pk_page *pk_page_create(enum pk_page_kind kind)
{
    struct pk_page *page = PK_NEW(struct pk_page);
    page->kind = kind;
    page->table = &page->own_table;
    return page;
}

void pk_page_destroy(struct pk_page *page)
{
    if (!page)
        return;
    pk_table_deinit(&page->own_table);
    pk_report_destroy(page->report);
    free(page->dso);
    free(page->search);
    pk_map_deinit(&page->folded);
    pk_vec_free(&page->rows);
    pk_vec_free(&page->columns);
    free(page);
}

const struct pk_section *pk_page_section(const struct pk_page *page)
{
    static const struct pk_section empty;
    return page->section < page->table->sections.count ? page->table->sections.items[page->section]
                                                       : &empty;
}

const struct pk_row *pk_page_row(const struct pk_page *page)
{
    return page->cursor < page->rows.count ? page->rows.items[page->cursor] : NULL;
}

const struct pk_column *pk_page_order(const struct pk_page *page)
{
    bool is_sorted = page->sort_column && page->sort_column <= page->columns.count;
    return is_sorted ? page->columns.items[page->sort_column - 1].column : NULL;
}

bool pk_page_is_list(const struct pk_page *page)
{
    return page->kind & (PK_PAGE_REPORT | PK_PAGE_THREADS | PK_PAGE_LATENCY | PK_PAGE_SPANS);
}

static bool holds(const char *text, const char *wanted)
{
    return text && strcasestr(text, wanted);
}

static bool holds_search(const struct pk_page *page, const struct pk_row *row)
{
    pk_vec_each(column, &page->table->columns)
        if (column->title && pk_column_is_text(column) &&
            holds(pk_cell_text(column, row), page->search))
            return true;
    return pk_page_is_list(page) && holds(row->symbol, page->search);
}

static bool is_shown(const struct pk_page *page, const struct pk_row *row)
{
    if (row->share < page->percent_limit)
        return false;
    if (page->dso && !(row->dso && strcmp(row->dso, page->dso) == 0))
        return false;
    return !page->search || !pk_page_is_list(page) || holds_search(page, row);
}

static void pick_rows(struct pk_page *page)
{
    const struct pk_section *section = pk_page_section(page);
    page->rows.count = 0;
    if (section->total)
        pk_vec_push(&page->rows, section->total);
    uint32_t folded_depth = UINT32_MAX;
    pk_vec_each(row, &section->rows) {
        if ((*row)->depth > folded_depth || !is_shown(page, *row))
            continue;
        folded_depth = pk_map_get(&page->folded, (uintptr_t)*row) ? (*row)->depth : UINT32_MAX;
        pk_vec_push(&page->rows, *row);
    }
}

static void measure_columns(struct pk_page *page)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output cell = PK_OUTPUT_IN_MEMORY;
    page->columns.count = 0;
    pk_vec_each(column, &page->table->columns) {
        if (!pk_section_shows(pk_page_section(page), column))
            continue;
        size_t width = 0;
        pk_vec_each(row, &page->rows) {
            cell.text.count = 0;
            pk_cell_show(&cell, pk_page_section(page), column, *row);
            if (cell.text.count > width)
                width = PK_MAX(width, pk_text_width(cell.text.items, cell.text.count));
        }
        pk_vec_push(&page->columns, {column, (int)PK_MIN(width, (size_t)MAX_COLUMN_WIDTH)});
    }
}

/* Sorts the page's own list of rows, by lending it to a table of one section. */
static void sort_rows(struct pk_page *page)
{
    size_t fixed = pk_page_section(page)->total != NULL;
    if (!pk_page_order(page) || page->rows.count <= fixed)
        return;
    struct pk_section section = {
        .rows = {page->rows.items + fixed, .count = page->rows.count - fixed}};
    struct pk_table table = {.sections = {&(struct pk_section *){&section}, .count = 1}};
    pk_table_sort(&table, pk_page_order(page), page->reversed);
}

void pk_page_arrange(struct pk_page *page)
{
    const struct pk_row *current = pk_page_row(page);
    pick_rows(page);
    measure_columns(page);
    sort_rows(page);
    page->cursor = 0;
    for (size_t i = 0; i < page->rows.count; i++)
        if (page->rows.items[i] == current)
            page->cursor = i;
}

void pk_page_fold_from(struct pk_page *page, uint32_t depth)
{
    const struct pk_section *section = pk_page_section(page);
    for (size_t i = 1; i < section->rows.count; i++) {
        const struct pk_row *above = section->rows.items[i - 1];
        if (above->depth >= depth && section->rows.items[i]->depth > above->depth)
            pk_map_put(&page->folded, (uintptr_t)above, true);
    }
}

void pk_page_replace_table(struct pk_page *page, const struct pk_table *table)
{
    size_t cursor = page->cursor;
    page->table = table;
    if (page->kind != PK_PAGE_LATENCY)
        page->kind = table->is_tree          ? PK_PAGE_TREE
                     : table->details_offset ? PK_PAGE_SPANS
                                             : PK_PAGE_REPORT;
    page->section = page->section < table->sections.count ? page->section : 0;
    page->rows.count = 0;
    pk_map_clear(&page->folded);
    pk_page_arrange(page);
    pk_page_move(page, (ptrdiff_t)cursor);
}

void pk_page_move(struct pk_page *page, ptrdiff_t rows)
{
    ptrdiff_t cursor = PK_MIN((ptrdiff_t)page->cursor + rows, (ptrdiff_t)page->rows.count - 1);
    page->cursor = (size_t)PK_MAX(cursor, 0);
}

void pk_page_focus(struct pk_page *page, size_t row)
{
    page->cursor = row;
    page->top = row - PK_MIN(row, page->height / 3);
}

bool pk_page_find(struct pk_page *page, int step)
{
    size_t count = page->rows.count;
    for (size_t distance = 1; page->search && distance <= count; distance++) {
        size_t at = (page->cursor + (step > 0 ? distance : count - distance)) % count;
        if (holds_search(page, page->rows.items[at])) {
            pk_page_focus(page, at);
            return true;
        }
    }
    return false;
}

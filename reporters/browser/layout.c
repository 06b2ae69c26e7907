#include "reporters/browser/layout.h"

#include "reporters/table/cell.h"

enum {
    MARGIN = 1, /* holds a row's mark */
    GAP = 2,
    MIN_TEXT_WIDTH = 13,
    NAME_WIDTH = 24, /* what the last column should have before a spare one is kept */
};

static int title_width(const struct pk_placed_column *placed)
{
    const char *title = placed->column->title;
    size_t split = placed->title_split;
    const char *last_line = split ? title + split + 1 : title;
    size_t width = pk_text_width(last_line, strlen(last_line));
    return (int)PK_MAX(pk_text_width(title, split), width);
}

/* Places the columns, with texts no wider than `text_limit`, and returns their width. */
static int place(struct pk_layout *layout, int text_limit)
{
    int x = MARGIN;
    pk_vec_each(placed, &layout->columns) {
        int width = placed->column->type == PK_CELL_TEXT ? PK_MIN(placed->cell_width, text_limit)
                                                         : placed->cell_width;
        placed->x = x;
        placed->width = PK_MAX(width, title_width(placed));
        x += placed->width + GAP;
    }
    layout->width = x - GAP;
    return layout->width;
}

static void drop_empty_columns(struct pk_layout *layout)
{
    size_t kept = 0;
    pk_vec_each(placed, &layout->columns)
        if (placed->cell_width)
            layout->columns.items[kept++] = *placed;
    /* With no rows, all are empty. */
    if (kept)
        layout->columns.count = kept;
}

static void split_titles(struct pk_layout *layout)
{
    pk_vec_each(placed, &layout->columns) {
        const char *blank = strrchr(placed->column->title, ' ');
        if (placed->column->type != PK_CELL_TEXT && blank &&
            title_width(placed) > placed->cell_width) {
            placed->title_split = (size_t)(blank - placed->column->title);
            layout->title_lines = 2;
        }
    }
}

/* Drops the leftmost spare column that the rows are not sorted by. False when there is none. */
static bool drop_spare_column(struct pk_layout *layout, const struct pk_page *page, bool text)
{
    pk_vec_each(placed, &layout->columns) {
        if (!(placed->column->flags & PK_COLUMN_SPARE) || placed->column == pk_page_order(page) ||
            (placed->column->type == PK_CELL_TEXT) != text)
            continue;
        size_t after = --layout->columns.count - (size_t)(placed - layout->columns.items);
        memmove(placed, placed + 1, after * sizeof *placed);
        return true;
    }
    return false;
}

static bool crowds_out_names(struct pk_layout *layout, int width)
{
    place(layout, MIN_TEXT_WIDTH);
    const struct pk_placed_column *last = &layout->columns.items[layout->columns.count - 1];
    return last->x + PK_MIN(last->cell_width, NAME_WIDTH) > width;
}

void pk_layout_init(struct pk_layout *layout, const struct pk_page *page, int width)
{
    *layout = (struct pk_layout){.title_lines = page->kind != PK_PAGE_TEXT};
    pk_vec_each(shown, &page->columns)
        pk_vec_push(&layout->columns, {.column = shown->column, .cell_width = shown->width});
    if (place(layout, INT32_MAX) > width)
        drop_empty_columns(layout);
    if (place(layout, INT32_MAX) > width)
        split_titles(layout);
    if (place(layout, INT32_MAX) <= width || page->left)
        return;
    while (place(layout, INT32_MAX) > width && drop_spare_column(layout, page, true))
        continue;
    while (layout->columns.count && crowds_out_names(layout, width) &&
           drop_spare_column(layout, page, false))
        continue;
    int text_limit = PK_MAX(width, MIN_TEXT_WIDTH);
    while (place(layout, text_limit) > width && text_limit > MIN_TEXT_WIDTH)
        text_limit--;
}

void pk_layout_deinit(struct pk_layout *layout)
{
    pk_vec_free(&layout->columns);
}

#include "reporters/view/browser/layout.h"

#include "reporters/view/table/cell.h"

enum {
    MARGIN = 1, /* holds a row's mark */
    NARROW_SCREEN = 100,
    MIN_TEXT_WIDTH = 10,
    OBJECT_SHARE = 8, /* an object's name keeps one column in this many */
    NAME_WIDTH = 32,  /* what the last column must have before a spare number is shown */
};

/* What is being tried. */
struct squeeze {
    int gap;
    int object_limit, text_limit;
};

static const struct squeeze loose = {2, INT32_MAX, INT32_MAX};

static bool is_object(const struct pk_column *column)
{
    return column->offset == offsetof(struct pk_row, dso);
}

static int title_width(const struct pk_placed_column *placed)
{
    const char *title = placed->column->title;
    size_t split = placed->title_split;
    const char *last_line = split ? title + split + 1 : title;
    size_t width = pk_text_width(last_line, strlen(last_line));
    return (int)PK_MAX(pk_text_width(title, split), width);
}

/* Places the columns, and returns their width. */
static int named_frame(struct pk_layout *layout, struct squeeze squeeze)
{
    int x = MARGIN;
    pk_vec_each(placed, &layout->columns) {
        int limit = is_object(placed->column) ? squeeze.object_limit : squeeze.text_limit;
        int width = pk_column_is_text(placed->column) ? PK_MIN(placed->cell_width, limit)
                                                      : placed->cell_width;
        placed->x = x;
        placed->width = PK_MAX(width, title_width(placed));
        x += placed->width + squeeze.gap;
    }
    layout->width = x - squeeze.gap;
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

static void split_title(struct pk_layout *layout, struct pk_placed_column *placed)
{
    const char *blank = strrchr(placed->column->title, ' ');
    if (blank) {
        placed->title_split = (size_t)(blank - placed->column->title);
        layout->title_lines = 2;
    }
}

static void split_titles_of_numbers(struct pk_layout *layout)
{
    pk_vec_each(placed, &layout->columns)
        if (!pk_column_is_text(placed->column) && title_width(placed) > placed->cell_width)
            split_title(layout, placed);
}

/* Drops the leftmost spare text or number that the rows are not sorted by, if there is one. */
static bool drop_spare_column(struct pk_layout *layout, const struct pk_page *page, bool text)
{
    pk_vec_each(placed, &layout->columns) {
        if (!(placed->column->flags & PK_COLUMN_SPARE) || placed->column == pk_page_order(page) ||
            pk_column_is_text(placed->column) != text)
            continue;
        size_t after = --layout->columns.count - (size_t)(placed - layout->columns.items);
        memmove(placed, placed + 1, after * sizeof *placed);
        return true;
    }
    return false;
}

static void cut_to_fit(struct pk_layout *layout, const struct pk_page *page, int width)
{
    while (named_frame(layout, loose) > width && drop_spare_column(layout, page, true))
        continue;
    if (layout->width <= width)
        return;
    int least_object = PK_MAX(width / OBJECT_SHARE, MIN_TEXT_WIDTH);
    struct squeeze squeeze = {width < NARROW_SCREEN ? 1 : 2, least_object, NAME_WIDTH};
    while (named_frame(layout, squeeze) > width && drop_spare_column(layout, page, false))
        continue;
    squeeze.object_limit = squeeze.text_limit = PK_MAX(width, MIN_TEXT_WIDTH);
    while (named_frame(layout, squeeze) > width && squeeze.object_limit > least_object)
        squeeze.object_limit--;
    pk_vec_each(placed, &layout->columns)
        if (layout->width > width && layout->title_lines == 2 && is_object(placed->column))
            split_title(layout, placed);
    while (named_frame(layout, squeeze) > width && squeeze.text_limit > MIN_TEXT_WIDTH)
        squeeze.text_limit--;
}

void pk_layout_init(struct pk_layout *layout, const struct pk_page *page, int width)
{
    *layout = (struct pk_layout){.title_lines = page->kind != PK_PAGE_TEXT};
    pk_vec_each(shown, &page->columns)
        pk_vec_push(&layout->columns, {.column = shown->column, .cell_width = shown->width});
    if (named_frame(layout, loose) > width)
        drop_empty_columns(layout);
    if (named_frame(layout, loose) > width)
        split_titles_of_numbers(layout);
    if (named_frame(layout, loose) > width && !page->left)
        cut_to_fit(layout, page, width);
}

void pk_layout_deinit(struct pk_layout *layout)
{
    pk_vec_free(&layout->columns);
}

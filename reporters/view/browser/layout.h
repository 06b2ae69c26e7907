/* Fitting a page's columns to the width of the screen. */
#pragma once

#include "reporters/view/browser/page.h"

struct pk_placed_column {
    const struct pk_column *column;
    int x, width;
    int cell_width;     /* of its widest cell */
    size_t title_split; /* the blank at which its title takes a second line, or 0 */
};

struct pk_layout {
    PK_VEC(struct pk_placed_column) columns;
    int title_lines;
    int width; /* of all, which may still exceed the screen's */
};

/*
 * Gives up as little as it takes to fit in `width`, in this order: empty columns, one-line titles,
 * spare columns, the ends of objects' names, and those of the longest texts. A page that is
 * scrolled sideways gives up only the first two.
 */
void pk_layout_init(struct pk_layout *layout, const struct pk_page *page, int width);
void pk_layout_deinit(struct pk_layout *layout);

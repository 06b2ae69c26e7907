/* A table as the user has arranged it: one section, narrowed and sorted, with a cursor. */
#pragma once

#include "format/support/map.h"
#include "reporters/view/report/report.h"

/* Bits, so that a key can name the pages that it serves. */
enum pk_page_kind {
    PK_PAGE_REPORT = 1U << 0,     /* the command's table */
    PK_PAGE_TREE = 1U << 1,       /* the same, where its rows form a tree */
    PK_PAGE_FUNCTIONS = 1U << 2,  /* a tree of callers or callees */
    PK_PAGE_THREADS = 1U << 3,    /* to pick one */
    PK_PAGE_ANNOTATION = 1U << 4, /* rows are struct pk_annotation_row */
    PK_PAGE_TEXT = 1U << 5,       /* help, the header or a row's details */
    PK_PAGE_LATENCY = 1U << 6,    /* the command's table, where its rows sum up spans */
    PK_PAGE_SPANS = 1U << 7,      /* rows that have details */
};

/* A column that people see. */
struct pk_page_column {
    const struct pk_column *column;
    int width; /* of its widest cell */
};

struct pk_page {
    enum pk_page_kind kind;
    const struct pk_table *table;
    struct pk_table own_table; /* what `table` points to, unless that is the command's */

    /* The user's choices. Call pk_page_arrange() after a change. */
    size_t section;
    double percent_limit;
    char *dso;          /* zoomed to, or NULL */
    char *search;       /* or NULL; narrows a list, and is only looked for elsewhere */
    size_t sort_column; /* in `columns`, from 1; 0 keeps the table's order */
    bool reversed;
    struct pk_map folded;     /* rows of a tree whose children are hidden */
    struct pk_report *report; /* of callers or callees, from which deeper levels are made */

    PK_VEC(struct pk_row *) rows; /* those shown, the total first */
    PK_VEC(struct pk_page_column) columns;
    size_t cursor, top;               /* in `rows` */
    int left;                         /* columns scrolled out of sight */
    size_t height;                    /* rows that the screen last had room for */
    uint64_t block_start, block_size; /* of an annotation: the offsets to mark */
};

/* With an empty table of its own. */
struct pk_page *pk_page_create(enum pk_page_kind kind);
void pk_page_destroy(struct pk_page *page);
PK_DEFINE_CLEANUP(struct pk_page, pk_page_destroy)

/* An empty one when the table has none. */
const struct pk_section *pk_page_section(const struct pk_page *page);

/* The row under the cursor, or NULL. */
const struct pk_row *pk_page_row(const struct pk_page *page);

/* The column that the user has sorted by, or NULL. */
const struct pk_column *pk_page_order(const struct pk_page *page);

/* Whether the rows may be sorted and narrowed by a search. */
bool pk_page_is_list(const struct pk_page *page);

/* Works out the rows and columns. The cursor stays on its row if that is still shown. */
void pk_page_arrange(struct pk_page *page);

/* Folds each row that has children, from this depth down. */
void pk_page_fold_from(struct pk_page *page, uint32_t depth);

/* Shows another table, with the same choices. The old one is not touched. */
void pk_page_replace_table(struct pk_page *page, const struct pk_table *table);

void pk_page_move(struct pk_page *page, ptrdiff_t rows);

/* Puts the cursor on a row, and that row a third of the way down the screen. */
void pk_page_focus(struct pk_page *page, size_t row);

/* Moves to the next row that holds the search, `step` being 1 or -1. False when there is none. */
bool pk_page_find(struct pk_page *page, int step);

/* Folding trees, and the trees of a function's callers and callees, which grow as they unfold. */
#include <assert.h>

#include "reporters/view/browser/session.h"

enum {
    FIRST_LEVELS = 4 /* a whole tree of callers can be many times the size of the profile */
};

static const char *title_of(enum pk_report_view view)
{
    return view == PK_VIEW_CALLERS ? "Callers" : "Callees";
}

static bool is_folded(const struct pk_page *page, const struct pk_row *row)
{
    return pk_map_get(&page->folded, (uintptr_t)row);
}

/* Makes the tree again with more levels, or all for 0. What the user sees stays as it is. */
static void deepen(struct pk_page *page, uint64_t levels)
{
    struct pk_report_options *options = &page->report->options;
    uint64_t old_levels = options->max_depth;
    const struct pk_section *old = pk_page_section(page);
    const struct pk_row *current = pk_page_row(page);
    PK_CLEANUP(pk_table_deinit) __attribute__((unused)) struct pk_table old_table = page->own_table;
    PK_CLEANUP(pk_map_deinit) struct pk_map old_folded = page->folded;
    page->own_table = (struct pk_table){0};
    page->folded = (struct pk_map){0};
    options->max_depth = levels;
    pk_browser_tabulate(page->report, title_of(options->view), &page->own_table);
    pk_page_fold_from(page, (uint32_t)old_levels);

    /* The old rows come in their old order, with the deeper ones between them. */
    size_t next = 0;
    pk_vec_each(row, &pk_page_section(page)->rows) {
        if ((*row)->depth > old_levels)
            continue;
        assert(next < old->rows.count && old->rows.items[next]->depth == (*row)->depth);
        if (pk_map_get(&old_folded, (uintptr_t)old->rows.items[next]))
            pk_map_put(&page->folded, (uintptr_t)*row, true);
        if (old->rows.items[next++] == current)
            page->rows.items[page->cursor] = *row;
    }
    pk_page_arrange(page);
}

/* A row that is shown has its children in the table, so that it is marked when it has any. */
static void unfold(struct pk_page *page)
{
    uint64_t levels = page->report ? page->report->options.max_depth : 0;
    if (levels && pk_page_row(page)->depth + 2 > levels)
        deepen(page, 2 * levels);
    pk_map_remove(&page->folded, (uintptr_t)pk_page_row(page));
    pk_page_arrange(page);
}

static bool shows_children(const struct pk_page *page)
{
    size_t next = page->cursor + 1;
    return next < page->rows.count && page->rows.items[next]->depth > pk_page_row(page)->depth;
}

struct pk_error *pk_browser_fold(struct pk_browser *browser, int key)
{
    (void)key;
    struct pk_page *page = pk_browser_page(browser);
    if (is_folded(page, pk_page_row(page))) {
        unfold(page);
    } else if (shows_children(page) && (!page->report || pk_page_row(page)->depth)) {
        pk_map_put(&page->folded, (uintptr_t)pk_page_row(page), true);
        pk_page_arrange(page);
    }
    return NULL;
}

struct pk_error *pk_browser_fold_all(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    if (key == 'E' && page->report && page->report->options.max_depth)
        deepen(page, 0);
    pk_map_clear(&page->folded);
    if (key != 'E')
        pk_page_fold_from(page, page->report ? 1 : 0);
    pk_page_arrange(page);
    return NULL;
}

/* Unfolds the row, and moves to the dearest row below it. */
static struct pk_error *follow(struct pk_page *page, enum pk_report_view view)
{
    if (is_folded(page, pk_page_row(page)))
        unfold(page);
    if (!shows_children(page))
        return pk_fail("This row has no %s", view == PK_VIEW_CALLERS ? "callers" : "callees");
    pk_page_move(page, 1);
    return NULL;
}

struct pk_error *pk_browser_neighbours(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    const struct pk_row *row = pk_page_row(page);
    enum pk_report_view view = key == 'c' ? PK_VIEW_CALLERS : PK_VIEW_CALLEES;
    if (row && page->report && page->report->options.view == view)
        return follow(page, view);
    if (!row || !row->symbol)
        return pk_fail("This row names no function");
    struct pk_report_options options = {
        .view = view, .symbol = row->symbol, .dso = row->dso, .max_depth = FIRST_LEVELS};
    PK_TRY(pk_browser_open_report(browser, PK_PAGE_FUNCTIONS, &options, title_of(view)));
    page = pk_browser_page(browser);
    pk_page_fold_from(page, 1);
    pk_page_arrange(page);
    /* The function itself comes first; pressing the key again should go one step further. */
    pk_page_move(page, 1);
    return NULL;
}

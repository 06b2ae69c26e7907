#include "reporters/view/browser/session.h"

#define KERNEL_DSO "[kernel.kallsyms]"

struct pk_error *pk_browser_move(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    bool up = key == PK_KEY(KEY_UP) || key == PK_KEY(KEY_PPAGE) || key == PK_KEY(KEY_HOME);
    size_t rows = page->height;
    if (key == PK_KEY(KEY_UP) || key == PK_KEY(KEY_DOWN))
        rows = 1;
    else if (key == PK_KEY(KEY_HOME) || key == PK_KEY(KEY_END))
        rows = page->rows.count;
    else
        page->top = up ? page->top - PK_MIN(page->top, rows) : page->top + rows;
    pk_page_move(page, up ? -(ptrdiff_t)rows : (ptrdiff_t)rows);
    return NULL;
}

struct pk_error *pk_browser_scroll(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    int step = COLS / 4 + 1;
    page->left = PK_MAX(page->left + (key == PK_KEY(KEY_LEFT) ? -step : step), 0);
    return NULL;
}

struct pk_error *pk_browser_switch_section(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    size_t count = page->table->sections.count;
    if (count < 2)
        return pk_fail("There is no other event");
    page->section = (page->section + (key == '\t' ? 1 : count - 1)) % count;
    pk_page_arrange(page);
    return NULL;
}

/* The number of the next column that has any cell, `step` columns on. */
static size_t next_filled_column(const struct pk_page *page, size_t step)
{
    size_t count = page->columns.count;
    size_t index = page->sort_column ? page->sort_column - 1 : 0;
    for (size_t tries = 0; tries < count; tries++) {
        index = (index + step) % count;
        if (page->columns.items[index].width)
            break;
    }
    return index + 1;
}

struct pk_error *pk_browser_sort(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    size_t number = (size_t)key - '0';
    if (key == 'r')
        number = PK_MAX(page->sort_column, 1U);
    else if (number > 9)
        number = next_filled_column(page, key == '<' ? page->columns.count - 1 : 1);
    if (number > page->columns.count)
        return pk_fail("There are %zu columns", page->columns.count);
    page->reversed = key == 'r' && !page->reversed;
    page->sort_column = number;
    pk_page_arrange(page);
    pk_page_focus(page, 0);
    return NULL;
}

static void accept_search(struct pk_browser *browser, const char *answer)
{
    struct pk_page *page = pk_browser_page(browser);
    free(page->search);
    page->search = *answer ? pk_strdup(answer) : NULL;
    pk_page_arrange(page);
    if (page->search && !pk_page_is_list(page) && !pk_page_find(page, 1))
        pk_browser_say(browser, "No row has %s", answer);
}

struct pk_error *pk_browser_search(struct pk_browser *browser, int key)
{
    (void)key;
    browser->prompt.label = "Search for";
    browser->prompt.accept = accept_search;
    return NULL;
}

struct pk_error *pk_browser_find(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    if (!page->search)
        return pk_fail("Press / to search first");
    return pk_page_find(page, key == 'n' ? 1 : -1) ? NULL : pk_fail("No row has %s", page->search);
}

static void accept_limit(struct pk_browser *browser, const char *answer)
{
    struct pk_page *page = pk_browser_page(browser);
    double limit;
    struct pk_error *error = pk_parse_percent(*answer ? answer : "0", &limit);
    if (error)
        pk_browser_say(browser, "%s", error->message);
    else
        page->percent_limit = limit;
    pk_error_free(error);
    pk_page_arrange(page);
}

struct pk_error *pk_browser_limit(struct pk_browser *browser, int key)
{
    (void)key;
    browser->prompt.label = "Percent limit";
    browser->prompt.accept = accept_limit;
    return NULL;
}

struct pk_error *pk_browser_zoom_dso(struct pk_browser *browser, int key)
{
    struct pk_page *page = pk_browser_page(browser);
    const struct pk_row *row = pk_page_row(page);
    if (page->dso)
        free(PK_TAKE(page->dso));
    else if (key == 'k')
        page->dso = pk_strdup(KERNEL_DSO);
    else if (row && row->dso)
        page->dso = pk_strdup(row->dso);
    else
        return pk_fail("This row has no object");
    pk_page_arrange(page);
    return NULL;
}

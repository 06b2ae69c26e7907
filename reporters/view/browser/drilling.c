#include <inttypes.h>

#include "reporters/view/browser/session.h"
#include "reporters/view/report/report.h"
#include "reporters/view/table/cell.h"

struct pk_error *pk_browser_begin_scan(struct pk_browser *browser, struct pk_scan_options *options)
{
    if (!browser->options.scan)
        return pk_fail("A live stream cannot be read again; save it, and browse the file");
    *options = *browser->options.scan;
    options->want = 0;
    if (browser->zoom)
        options->selection = &browser->zoom->selection;
    pk_browser_say(browser, "Reading...");
    pk_browser_draw(browser);
    free(PK_TAKE(browser->message));
    /* A scan may write to the terminal. */
    clearok(curscr, TRUE);
    return NULL;
}

bool pk_browser_tabulate(struct pk_report *report, const char *title, struct pk_table *table)
{
    bool found = pk_report_tabulate(report, table);
    pk_vec_each(section, &table->sections)
        (*section)->notes.items[0] =
            pk_table_text(table, "%s; %s", title, (*section)->notes.items[0]);
    return found;
}

struct pk_error *pk_browser_open_report(struct pk_browser *browser, enum pk_page_kind kind,
                                        const struct pk_report_options *options, const char *title)
{
    struct pk_scan_options scan;
    PK_TRY(pk_browser_begin_scan(browser, &scan));
    PK_CLEANUP(pk_page_destroy_at) struct pk_page *page = pk_page_create(kind);
    PK_TRY(pk_report_create(&scan, options, &page->report));
    PK_TRY(pk_profile_read(&page->report->profile, page->report->scan));
    if (!pk_browser_tabulate(page->report, title, &page->own_table))
        return pk_fail("No selected sample has %s in its stack", options->symbol);
    const char *event = pk_page_section(pk_browser_page(browser))->event;
    for (size_t i = 0; event && i < page->table->sections.count; i++)
        if (strcmp(page->table->sections.items[i]->event, event) == 0)
            page->section = i;
    pk_browser_push(browser, PK_TAKE(page));
    return NULL;
}

void pk_thread_zoom_destroy(struct pk_thread_zoom *zoom)
{
    if (!zoom)
        return;
    pk_table_deinit(&zoom->table);
    free(zoom->label);
    free(zoom->comm);
    free(zoom);
}
PK_DEFINE_CLEANUP(struct pk_thread_zoom, pk_thread_zoom_destroy)

/* The runs of a diff have different thread ids, so there a thread is known by its name. */
static bool narrow(struct pk_thread_zoom *zoom, const struct pk_page *page, bool by_name)
{
    const struct pk_row *row = pk_page_row(page);
    const struct pk_column *tids = pk_table_column(page->table, "tid");
    const struct pk_column *comms = pk_table_column(page->table, "comm");
    const char *comm = row && comms ? pk_cell_text(comms, row) : NULL;
    if (row && tids && !by_name && pk_cell_is_known(tids, row)) {
        zoom->tid = (uint32_t)(int64_t)pk_cell_number(tids, row);
        zoom->label = pk_format("%s%s%" PRIu32, comm ? comm : "", comm ? " " : "", zoom->tid);
        zoom->selection.tids = (pk_u32_vec){&zoom->tid, 1, 1};
    } else if (comm) {
        zoom->comm = pk_strdup(comm);
        zoom->label = pk_strdup(comm);
        zoom->selection.comms = (pk_text_vec){(const char **)&zoom->comm, 1, 1};
    }
    return zoom->label != NULL;
}

static bool is_diff(const struct pk_browser *browser)
{
    return browser->table->inputs.count > 1;
}

static void show_in_report(struct pk_browser *browser, const struct pk_table *table)
{
    struct pk_page *report = browser->pages.items[0];
    const char *event = pk_page_section(report)->event;
    while (browser->pages.count > 1)
        pk_browser_pop(browser);
    for (size_t i = table->sections.count; event && i-- > 0;)
        if (table->sections.items[i]->event && strcmp(table->sections.items[i]->event, event) == 0)
            report->section = i;
    report->cursor = 0;
    pk_page_replace_table(report, table);
}

struct pk_error *pk_browser_pick_thread(struct pk_browser *browser, int key)
{
    (void)key;
    struct pk_scan_options scan = {0};
    PK_TRY(pk_browser_begin_scan(browser, &scan));
    PK_CLEANUP(pk_thread_zoom_destroy_at)
    struct pk_thread_zoom *zoom = PK_NEW(struct pk_thread_zoom);
    if (scan.selection)
        zoom->selection = *scan.selection;
    if (!narrow(zoom, pk_browser_page(browser), is_diff(browser)))
        return pk_fail("This row names no thread");
    PK_TRY(browser->options.rebuild(browser->options.context, &zoom->selection, &zoom->table));
    browser->zoom = PK_TAKE(zoom);
    show_in_report(browser, &browser->zoom->table);
    return NULL;
}

struct pk_error *pk_browser_zoom_thread(struct pk_browser *browser, int key)
{
    if (browser->zoom) {
        show_in_report(browser, browser->table);
        pk_thread_zoom_destroy(PK_TAKE(browser->zoom));
        return NULL;
    }
    if (pk_table_column(browser->table, "tid") || pk_table_column(browser->table, "comm"))
        return pk_browser_pick_thread(browser, key);
    struct pk_report_options options = {.sort = is_diff(browser) ? "comm" : "comm,pid,tid"};
    return pk_browser_open_report(browser, PK_PAGE_THREADS, &options, "Pick a thread with Enter");
}

static bool is_same_text(const char *first, const char *second)
{
    return strcmp(first ? first : "", second ? second : "") == 0;
}

/* Puts the cursor on the first block that ends where `block`, of an earlier table, does. */
static void focus_block(struct pk_page *page, const struct pk_row *block)
{
    const struct pk_column *ends = pk_table_column(page->table, "end_offset");
    for (size_t i = 0; block && i < page->rows.count; i++) {
        const struct pk_row *row = page->rows.items[i];
        if (pk_cell_number(ends, row) == pk_cell_number(ends, block) &&
            is_same_text(row->symbol, block->symbol) && is_same_text(row->dso, block->dso)) {
            pk_page_focus(page, i);
            return;
        }
    }
}

static void trade_tables(struct pk_table *one, struct pk_table *other)
{
    struct pk_table first = *one;
    *one = *other;
    *other = first;
}

struct pk_error *pk_browser_split_blocks(struct pk_browser *browser, int key)
{
    (void)key;
    const struct pk_browser_options *options = &browser->options;
    struct pk_scan_options scan = {0};
    PK_TRY(pk_browser_begin_scan(browser, &scan));
    PK_CLEANUP(pk_table_deinit) struct pk_table whole = {0};
    PK_CLEANUP(pk_table_deinit) struct pk_table zoomed = {0};
    *options->by_start = !*options->by_start;
    struct pk_error *error = options->rebuild(options->context, options->scan->selection, &whole);
    if (!error && browser->zoom)
        error = options->rebuild(options->context, scan.selection, &zoomed);
    if (error) {
        *options->by_start = !*options->by_start;
        return error;
    }
    struct pk_page *report = pk_browser_page(browser);
    const struct pk_row *block = pk_page_row(report);
    trade_tables(&browser->remade, &whole);
    browser->table = &browser->remade;
    if (browser->zoom)
        trade_tables(&browser->zoom->table, &zoomed);
    show_in_report(browser, browser->zoom ? &browser->zoom->table : browser->table);
    focus_block(report, block);
    return NULL;
}

struct pk_error *pk_browser_list_spans(struct pk_browser *browser, int key)
{
    (void)key;
    const struct pk_row *row = pk_page_row(pk_browser_page(browser));
    if (!row)
        return pk_fail("There is no row");
    struct pk_page *page = pk_page_create(PK_PAGE_SPANS);
    browser->options.list_spans(row, &page->own_table);
    pk_browser_push(browser, page);
    return NULL;
}

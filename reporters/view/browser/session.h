/* What the browser's files share. Private to this folder. */
#pragma once

#include "format/command/output.h"
#include "reporters/view/browser/browser.h"
#include "reporters/view/browser/page.h"
#include "reporters/view/browser/terminal.h"

/* A question on the bottom line. */
struct pk_prompt {
    const char *label; /* NULL when none is open */
    struct pk_output answer;
    void (*accept)(struct pk_browser *browser, const char *answer);
};

/* The thread that the report is zoomed to. */
struct pk_thread_zoom {
    char *label;
    struct pk_selection selection; /* borrows from the user's, and from the next two */
    uint32_t tid;
    char *comm;
    struct pk_table table;
};

struct pk_browser {
    struct pk_browser_options options;
    struct pk_terminal *terminal;
    const struct pk_table *table; /* the command's, or `remade` */
    struct pk_table remade;
    PK_VEC(struct pk_page *) pages; /* the report, then what was opened from it */
    struct pk_thread_zoom *zoom;    /* or NULL */
    struct pk_prompt prompt;
    char *message; /* on the bottom line until the next key, or NULL */
    bool leaving;
};

static inline struct pk_page *pk_browser_page(const struct pk_browser *browser)
{
    return browser->pages.items[browser->pages.count - 1];
}

/* ---- browser.c ---- */

/* Takes the page, arranges it and puts it on top. */
void pk_browser_push(struct pk_browser *browser, struct pk_page *page);

/* Closes the top page; closing the report leaves the browser. */
void pk_browser_pop(struct pk_browser *browser);

PK_PRINTF(2, 3) void pk_browser_say(struct pk_browser *browser, const char *format, ...);

/* ---- draw.c ---- */

void pk_browser_draw(struct pk_browser *browser);

/* ---- keys.c ---- */

void pk_browser_press(struct pk_browser *browser, int key);

/* What a key does. An error goes on the bottom line. */
typedef struct pk_error *pk_browser_action(struct pk_browser *browser, int key);

/* ---- arranging.c: actions on the rows that a page has ---- */

pk_browser_action pk_browser_move, pk_browser_scroll, pk_browser_switch_section, pk_browser_sort;
pk_browser_action pk_browser_search, pk_browser_find, pk_browser_limit, pk_browser_zoom_dso;

/* ---- trees.c ---- */

pk_browser_action pk_browser_fold, pk_browser_fold_all, pk_browser_neighbours;

/* ---- drilling.c: actions that look into a row, mostly by reading the recording again ---- */

pk_browser_action pk_browser_zoom_thread, pk_browser_pick_thread;
pk_browser_action pk_browser_split_blocks, pk_browser_list_spans;

void pk_thread_zoom_destroy(struct pk_thread_zoom *zoom);

/* Says that the browser is busy, and gives the options that scan what the user is looking at. */
struct pk_error *pk_browser_begin_scan(struct pk_browser *browser, struct pk_scan_options *options);

/* Fills a zeroed table from the report, with `title` before each section's own. */
bool pk_browser_tabulate(struct pk_report *report, const char *title, struct pk_table *table);

/* Makes a page of one of pkreport's tables, at the event that the user is looking at. */
struct pk_error *pk_browser_open_report(struct pk_browser *browser, enum pk_page_kind kind,
                                        const struct pk_report_options *options, const char *title);

/* ---- annotating.c ---- */

pk_browser_action pk_browser_annotate, pk_browser_follow, pk_browser_toggle_source;
pk_browser_action pk_browser_hottest, pk_browser_next_function;

/* ---- text_pages.c ---- */

pk_browser_action pk_browser_show_header, pk_browser_show_details;

/* Opens an empty page of text. Arrange it once its lines are added. */
struct pk_page *pk_browser_push_text(struct pk_browser *browser, const char *title);

/* `label` may be NULL. Both texts are copied. */
void pk_text_page_add(struct pk_page *page, const char *label, const char *text);

/* The terminal browser of the reporters. spec/browser.md describes its keys. */
#pragma once

#include "filters/select/scan.h"
#include "reporters/view/table/table.h"

/*
 * The browser reads the recording again for what a table does not hold: threads, callers, callees
 * and annotation. It knows a row by its struct pk_row, and by its field `tid` if it has one.
 */
struct pk_browser_options {
    /* A pinned input, and the user's selection; in a diff, the new side. NULL when live. */
    const struct pk_scan_options *scan;
    double percent_limit; /* at first; tables come with all their rows */

    /* Makes the command's table again, in a zeroed `table`, under a narrower selection. */
    struct pk_error *(*rebuild)(void *context, const struct pk_selection *selection,
                                struct pk_table *table);
    void *context;
    bool *by_start; /* in a table of blocks, the choice that `rebuild` follows; else NULL */

    /*
     * For a table of spans; else NULL. Fills a zeroed `table` with a row's worst spans, which must
     * outlast the row. Such a table is never read again, so its input need not be pinned.
     */
    void (*list_spans)(const struct pk_row *row, struct pk_table *table);
};

/*
 * Shows `table`, which stays the caller's, on /dev/tty until the user leaves. The terminal is
 * restored before it returns, and before a signal ends or stops the process.
 */
struct pk_error *pk_browse(const struct pk_browser_options *options, const struct pk_table *table);

/* ---- In steps, for a table that changes. ---- */

struct pk_browser;

struct pk_error *pk_browser_open(const struct pk_browser_options *options,
                                 struct pk_browser **browser);
void pk_browser_close(struct pk_browser *browser);
PK_DEFINE_CLEANUP(struct pk_browser, pk_browser_close)

/* Draws `table`, keeping the user's order and search. It must last until the next call. */
void pk_browser_show(struct pk_browser *browser, const struct pk_table *table);

/*
 * Serves keys until `fd` is readable or `timeout_ms` have passed; either may be -1. When the user
 * leaves, the result is an error with errnum EPIPE, which pk_command_status() takes as success.
 */
struct pk_error *pk_browser_serve(struct pk_browser *browser, int fd, int timeout_ms);

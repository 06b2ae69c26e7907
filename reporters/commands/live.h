/* --live: a table of the latest records of a stream, redrawn as they come. */
#pragma once

#include "reporters/view/browser/browser.h"
#include "reporters/view/table/print.h"

struct pk_live_options {
    bool is_on;
    uint64_t interval_ms; /* between tables */
    uint64_t window_ms;   /* how long a record counts after it came; 0 for ever */
};

#define PK_LIVE_DEFAULTS ((struct pk_live_options){.interval_ms = 1000, .window_ms = 30000})

/* --live, --interval and --window, for a group whose target is a struct pk_live_options. */
extern const struct pk_option pk_live_option_table[];

/* What is on show. Time passes in epochs, which count from 1. */
struct pk_live_source {
    struct pk_scan *scan; /* with PK_WANT_SETTLED */
    const char *noun;     /* of what counts: "samples" */
    struct pk_browser_options browser;
    void *context;

    /* Takes every step. */
    struct pk_error *(*add)(void *context, const struct pk_step *step, uint32_t epoch);
    /* Drops what came before this epoch, and returns whether it held anything. Until the next
     * call, it keeps what the latest table points to. */
    bool (*forget)(void *context, uint32_t epoch);
    void (*tabulate)(void *context, struct pk_table *table);
};

/* Runs until the input ends, or in the browser until the user leaves. */
struct pk_error *pk_live_show(const struct pk_live_source *source,
                              const struct pk_live_options *options,
                              const struct pk_table_options *table_options,
                              struct pk_destination *destination);

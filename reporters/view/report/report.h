/* pkreport's tables, which the browser also uses for threads, callers and callees. */
#pragma once

#include "reporters/view/table/keyed_row.h"

enum pk_report_view {
    PK_VIEW_FLAT,
    PK_VIEW_CHILDREN, /* flat, with totals */
    PK_VIEW_TREE,
    PK_VIEW_CALLERS, /* a tree from a function outwards */
    PK_VIEW_CALLEES, /* a tree from a function inwards */
};

struct pk_report_options {
    enum pk_report_view view;
    const char *sort;     /* or NULL */
    const char *symbol;   /* for callers and callees, as pk_name_matches() takes it */
    const char *dso;      /* of that symbol; NULL for any */
    uint64_t max_depth;   /* of a tree's rows, which start at 0; 0 for no limit */
    uint64_t max_rows;    /* for each event; 0 for no limit */
    double percent_limit; /* a tree does not even have the rows below it */
    bool show_samples;    /* which a flat view does anyway */
    bool no_inline;
    bool absolute; /* shares count the samples that --comm, --dso and --symbol left out */
};

/*
 * Reads an input and fills a zeroed table, which owns the scan. `scan` may be NULL; else it is set
 * for pk_scan_finish().
 */
struct pk_error *pk_report_make(const struct pk_scan_options *scan_options,
                                const struct pk_report_options *options, struct pk_table *table,
                                struct pk_scan **scan);

/* ---- In steps ---- */

struct pk_report {
    struct pk_report_options options;
    struct pk_keys keys;
    struct pk_profile profile;
    struct pk_scan *scan;
};

/* Opens the scan with what the options need, besides scan_options->want. */
struct pk_error *pk_report_create(const struct pk_scan_options *scan_options,
                                  const struct pk_report_options *options,
                                  struct pk_report **report);
void pk_report_destroy(struct pk_report *report);
PK_DEFINE_CLEANUP(struct pk_report, pk_report_destroy)

/*
 * Fills a zeroed table from the profile. Its rows point into the profile. False when
 * no stack has the function of `options.symbol`.
 */
bool pk_report_tabulate(struct pk_report *report, struct pk_table *table);

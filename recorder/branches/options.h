/* Where -b and -j get their branch records. */
#pragma once

#include "recorder/events/options.h"

enum pk_branch_source {
    PK_BRANCHES_UNCHOSEN,
    PK_BRANCHES_HARDWARE,
    PK_BRANCHES_SOFTWARE,
};

struct pk_branch_options {
    enum pk_branch_source source;
    uint64_t rate;   /* branches a second, or 0 for the default */
    uint64_t filter; /* PERF_SAMPLE_BRANCH_*, once they are to be taken in software; else 0 */
};

/* For a group whose target is a struct pk_branch_options. */
extern const struct pk_option pk_branch_option_table[];

/*
 * Settles the source. If that is software, the filter moves from `events` to `options`. A dry run
 * shows the hardware's events unless software was asked for.
 */
struct pk_error *pk_branch_source_choose(struct pk_branch_options *options,
                                         struct pk_event_options *events, bool cpu_wide,
                                         bool dry_run);

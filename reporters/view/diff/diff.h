/* pkdiff's table: each new input against the baseline. */
#pragma once

#include "reporters/view/table/keyed_row.h"

enum pk_diff_compute {
    PK_COMPUTE_CHANGE, /* of the mean cost of a run */
    PK_COMPUTE_DELTA,
    PK_COMPUTE_DELTA_ABS,
    PK_COMPUTE_RATIO,
    PK_COMPUTE_WDIFF,
    PK_COMPUTE_CYCLES,
};

struct pk_diff_formula {
    enum pk_diff_compute compute;
    uint64_t base_weight, new_weight; /* for wdiff */
};

struct pk_diff_options {
    struct pk_diff_formula formula;
    const char *sort;   /* or NULL */
    const char *weight; /* a field, or NULL */
    double percent_limit;
    double fail_above; /* percent, or NAN */
    bool children, no_inline;
    bool absolute; /* shares count the samples that --comm, --dso and --symbol left out */
    bool calls;    /* compare traced calls rather than samples */
    const struct pk_span_choice *spans; /* compare these spans rather than samples; or NULL */
};

typedef PK_VEC(struct pk_input_options) pk_input_options_vec;

typedef PK_VEC(struct pk_diff_row *) pk_diff_row_vec;

struct pk_diff {
    const struct pk_diff_options *options;
    const pk_input_options_vec *inputs; /* the baseline first */
    const struct pk_selection *selection;

    struct pk_table *table; /* zeroed; it comes to own the scans */
    enum pk_trace_counting traces;
    PK_VEC(struct pk_scan *) scans; /* one for each input */
    pk_diff_row_vec walls;          /* the wall times that get verdicts; the table owns them */
    const char *incomparable;       /* why some totals cannot be compared, or NULL */
};

void pk_diff_deinit(struct pk_diff *diff);

/* By enum pk_verdict. */
extern const struct pk_verdict_style {
    const char *name;
    enum pk_tone tone;
} pk_verdict_styles[];

/* Asks for repeats, if an input of the table has only one run. */
void pk_diff_note_single_runs(struct pk_table *table);

/* Reads the inputs and fills the table. The first four members must be set, the rest zero. */
struct pk_error *pk_diff_make(struct pk_diff *diff);

enum {
    PK_REGRESSED = 4
};

static inline struct pk_error *pk_regressed(struct pk_error *error)
{
    error->status = (enum pk_status)PK_REGRESSED;
    return error;
}

/* A change that is so many points above the limit must not pass for noise, however unsure. */
#define PK_SUSPECT_POINTS 20.0

/*
 * An error of status PK_REGRESSED when something is surely slower by over `fail_above`, and a
 * plain one when the inputs cannot show whether it is.
 */
struct pk_error *pk_diff_gate(const struct pk_diff *diff);

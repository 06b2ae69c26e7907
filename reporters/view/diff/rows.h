/* What the diffs of samples, calls and blocks share: the row, and how it is worked out. */
#pragma once

#include "reporters/model/diff/comparison.h"
#include "reporters/model/diff/gaps.h"
#include "reporters/model/diff/per_span.h"
#include "reporters/view/diff/diff.h"

enum pk_side {
    PK_BASE,
    PK_NEW,
    PK_SIDES,
};

/* The first member of every row of a diff. */
struct pk_diff_row {
    struct pk_keyed_row keyed;
    const char *input; /* the new side's name */
    struct pk_estimate cost[PK_SIDES];
    double percent[PK_SIDES];
    double delta, ratio, wdiff, change, change_percent;
    double margin_percent, low, high; /* the interval of the change */
    double margin;                    /* the noise in the change, with the jitter */
    double jitter;                    /* a change that means nothing, however steady the runs are */
    struct pk_gap gaps[PK_SIDES];
    struct pk_gap unjudged;  /* the part of the new side's gap that no other row is judged for */
    const char *withheld_by; /* the cause of the gap that took its verdict, or NULL */
    double rank;
    const char *verdict_name;
    enum pk_verdict verdict;
    bool has_interval;

    /* Of a total. */
    double wall_ns[PK_SIDES];
    double span_counts[PK_SIDES];   /* NAN unless costs are those of a span */
    const struct pk_diff_row *wall; /* NULL unless commands set the runs' lengths */
    const char *wall_verdict;       /* every row of the section has it */
    uint64_t fewest_samples;        /* on a side; 0 when the total was measured, not sampled */
};

/* One event of one new input against the baseline: a section of the table. */
struct pk_comparison {
    struct pk_diff *diff;
    struct pk_section *section;
    const struct pk_summary *summaries[PK_SIDES];
    size_t run_counts[PK_SIDES]; /* that the means are over: all, unless the caller knows better */
    bool is_per_span;            /* both sides went through --during: means are over its spans */

    /* The caller sets these before it fills a row. */
    bool is_comparable;
    double periods[PK_SIDES];      /* of a sample; 0 when the cost is measured */
    double span_squares[PK_SIDES]; /* of the total in each span, if known */
    struct pk_series whole[PK_SIDES];
    double share_basis[PK_SIDES]; /* the sum that is 100% */
    struct pk_gap gaps[PK_SIDES]; /* what the total, and so any row, may lack */
};

struct pk_error *pk_diff_open_scan(struct pk_diff *diff, size_t input, uint32_t want);

/* The events to compare, with a note on those that only one side has. */
struct pk_error *pk_diff_pair_events(struct pk_diff *diff, size_t input, pk_event_pair_vec *pairs);

/* Fails if the costs of spans are to be compared, and a side has none. */
struct pk_error *pk_diff_check_spans(struct pk_diff *diff, size_t input);

/* Whether the input's totals can be compared with the baseline's; if not, a note says why. */
bool pk_diff_check_totals(struct pk_diff *diff, size_t input);

struct pk_comparison pk_comparison_begin(struct pk_diff *diff, size_t input, const char *event,
                                         const char *unit);

/* Works out all of a row but its keys, and its interval and verdict, which come last. */
void pk_comparison_fill(const struct pk_comparison *comparison, struct pk_diff_row *row,
                        const struct pk_series series[PK_SIDES]);

/* Adds to what a row may lack. The gate minds the new side's, once it is as large as a tested row.
 */
void pk_comparison_add_gap(const struct pk_comparison *comparison, struct pk_diff_row *row,
                           enum pk_side side, struct pk_gap gap);

/* The row for the whole, with the wall times. */
struct pk_diff_row pk_comparison_total(const struct pk_comparison *comparison);

/* Works out what follows from the row's costs and percentages. */
void pk_comparison_derive(const struct pk_comparison *comparison, struct pk_diff_row *row);

/* The columns of figures, from `event` to `verdict`. */
void pk_diff_add_columns(struct pk_diff *diff);

/* Each section's total, then its rows; and last the wall times. */
void pk_diff_list_rows(const struct pk_diff *diff, pk_diff_row_vec *rows);

bool pk_diff_row_is_tested(const struct pk_diff_row *row);

/* What a sentence calls the row. */
const char *pk_diff_row_name(const struct pk_diff *diff, const struct pk_diff_row *row);

/* Puts the wall times, once they are judged, in the sections' notes and rows. */
void pk_diff_show_wall_times(struct pk_diff *diff);

/* Each reads the inputs and adds columns, sections and rows. */
struct pk_error *pk_diff_samples(struct pk_diff *diff, const struct pk_keys *keys);
struct pk_error *pk_diff_calls(struct pk_diff *diff);
struct pk_error *pk_diff_blocks(struct pk_diff *diff);

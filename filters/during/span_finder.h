/* Pairs a recording's spans, and gives the windows those that --during and --outside name. */
#pragma once

#include "filters/during/span_rules.h"

struct pk_span_finder;

/* The rules must outlive it. */
struct pk_span_finder *pk_span_finder_create(const pk_span_rule_vec *rules);
void pk_span_finder_destroy(struct pk_span_finder *finder);

const struct pk_spans *pk_span_finder_spans(const struct pk_span_finder *finder);

/* The enum pk_want bits for the reader and its batches. */
uint32_t pk_span_finder_wants(const struct pk_span_finder *finder);

/* Call it with each description of a run. */
void pk_span_finder_describe(struct pk_span_finder *finder, const struct pk_run *run,
                             uint64_t run_number, struct pk_windows *windows);

/* Returns a time such that the windows have every span of the run that starts before it. */
uint64_t pk_span_finder_add(struct pk_span_finder *finder, const struct pk_item *item,
                            const struct pk_gaps *gaps, const struct pk_batch *batch);
void pk_span_finder_end_segment(struct pk_span_finder *finder);
void pk_span_finder_end_run(struct pk_span_finder *finder);

/* At the input's end: fails for an expression that names what the spans lack. */
struct pk_error *pk_span_finder_check(const struct pk_span_finder *finder, const char *input);

/* Says which rules matched no span, and why. Returns whether that leaves nothing selected. */
bool pk_span_finder_remark(const struct pk_span_finder *finder, const char *input);

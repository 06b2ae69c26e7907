/* perf report's ways to ask for what pkreport does. */
#pragma once

#include "format/command/options.h"

/*
 * A copy of --sort without perf's names for figures, or NULL when nothing is left. The first of
 * them sets `figure`, which must be NULL, to our field.
 */
char *pk_sort_without_perf_figures(const char *sort, const char **figure);

struct pk_call_graph {
    bool wants_tree;
    bool lacks_value;     /* it may be among the operands */
    double percent_limit; /* or NAN */
};

pk_option_parser pk_parse_call_graph; /* struct pk_call_graph */

/* perf takes the value of -g as a word of its own, which getopt leaves among the operands. */
struct pk_error *pk_call_graph_take_operand(struct pk_call_graph *graph,
                                            struct pk_operands *operands);

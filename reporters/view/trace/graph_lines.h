/*
 * Prints raw records as function_graph does. A function's entry folds with its exit when that is
 * the next record of its CPU, so lines are held back, for a bounded stretch, until that is known.
 */
#pragma once

#include "readers/ftrace/events/decoder.h"

struct pk_graph_lines;

struct pk_graph_lines *pk_graph_lines_create(struct pk_trace_decoder *decoder,
                                             struct pk_output *out);
void pk_graph_lines_destroy(struct pk_graph_lines *lines);

void pk_graph_lines_add(struct pk_graph_lines *lines, const struct pk_trace_event *event);

/* Writes the lines that nothing can change any more. */
void pk_graph_lines_write_finished(struct pk_graph_lines *lines);

/* Writes every line, and pairs nothing across this point. Call it before the decoder forgets. */
void pk_graph_lines_write_all(struct pk_graph_lines *lines);

/* Notices the lines of a text that were records until they were retyped, coloured or cut. */
#pragma once

#include "readers/ftrace/text/text_records.h"

/* Zeroed but for `in_graph`, it is ready. */
struct pk_text_doubts {
    bool in_graph; /* the text is function_graph's */
    uint64_t lines_seen;
    uint64_t count, first_line;
};

/* Give it every piece, in order. */
void pk_text_doubts_add(struct pk_text_doubts *doubts, const struct pk_text_piece *piece);

/* Says that the run's times are the ticks of a clock whose rate is unknown. */
void pk_warn_of_ticks(struct pk_writer *writer);

/* Adds a warning to the run if there were such lines. */
void pk_text_doubts_report(const struct pk_text_doubts *doubts, struct pk_writer *writer);

/* Cuts ftrace text into records and comments whose payloads, in order, are the text itself. */
#pragma once

#include "format/support/intern.h"
#include "format/support/source.h"
#include "readers/ftrace/text/text_line.h"

/* A record with the lines that lead and continue it, or one line that is no record. */
struct pk_text_piece {
    struct pk_bytes text;
    struct pk_text_line line; /* the record's own */
};

/* The first piece of `input`. False when that takes more input, or at the end when there is none.
 */
bool pk_text_cut(struct pk_bytes input, bool at_end, struct pk_text_piece *piece);

/* Writes the pieces of one run. Zeroed, it is ready. */
struct pk_text_sink {
    struct pk_strings event_names;
    pk_u32_vec events; /* the run's index for each name, by its id less one */
    PK_VEC(char) name;
    uint64_t last_ns;
    bool has_time;
};

void pk_text_sink_deinit(struct pk_text_sink *sink);

/* `thread` is the writer's id for a record's task. */
struct pk_error *pk_text_sink_write(struct pk_text_sink *sink, struct pk_writer *writer,
                                    const struct pk_text_piece *piece, uint32_t thread);

/* Describes a run for the text that `source` has left, and writes it. */
struct pk_error *pk_text_convert(struct pk_source *source, struct pk_writer *writer,
                                 struct pk_run run);

/*
 * The reader's side of trace events: prints them; values.h reads their fields. The dictionary must
 * have been read with PK_TRACE_DECODER_WANTS. What comes of a raw event is safe on a terminal.
 */
#pragma once

#include "format/command/output.h"
#include "readers/ftrace/events/event.h"
#include "readers/ftrace/raw/function_event.h"

#define PK_TRACE_DECODER_WANTS (PK_WANT_NAMES | PK_WANT_FORMATS)

struct pk_trace_decoder;

struct pk_trace_decoder *pk_trace_decoder_create(void);
void pk_trace_decoder_destroy(struct pk_trace_decoder *decoder);
PK_DEFINE_CLEANUP(struct pk_trace_decoder, pk_trace_decoder_destroy)

struct pk_wall_clock;

/* Times have nine decimals or six, and are by `wall_clock`, which is the caller's, unless NULL. */
void pk_trace_decoder_show_times(struct pk_trace_decoder *decoder, bool nanoseconds,
                                 struct pk_wall_clock *wall_clock);

/* Call with each batch, before the functions below. */
void pk_trace_decoder_update(struct pk_trace_decoder *decoder,
                             const struct pk_dictionary *dictionary);

/* Call at each SEGMENT_END. */
void pk_trace_decoder_forget(struct pk_trace_decoder *decoder);

/* The fields of a sample or a raw record: "comm=sh pid=7". No line ending. */
void pk_trace_print_fields(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                           struct pk_output *out);

/*
 * A whole record as the kernel's trace file has it, without the last line ending. A line of text
 * comes as it was stored, unescaped. An event without a payload says "[stripped]".
 */
void pk_trace_print_record(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                           struct pk_output *out);

/* The same without the task, CPU, flags and time: "sched_wakeup: comm=sh pid=7". */
void pk_trace_print_message(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                            struct pk_output *out);

/* What a record, raw or text, says of a function; PK_FUNCTION_NONE when it is of another sort. */
struct pk_function_event pk_trace_function(struct pk_trace_decoder *decoder,
                                           const struct pk_trace_event *event);

/* The name of the kernel function at `address`, or NULL. */
const char *pk_trace_symbol(struct pk_trace_decoder *decoder, uint64_t address);

/*
 * A raw record as a line of function_graph output, without its ending. `call` is the record's own,
 * perhaps folded into a leaf; for any other event it gives only the depth of the comment.
 */
void pk_trace_print_graph_line(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                               const struct pk_function_event *call, struct pk_output *out);

/* False for a raw event whose format the recording lacks. */
bool pk_trace_is_printable(struct pk_trace_decoder *decoder, const struct pk_trace_event *event);

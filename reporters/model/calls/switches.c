#include "reporters/model/calls/switches.h"

#include "readers/ftrace/text/text_line.h"

enum {
    /* Higher bits of prev_state say that the thread was preempted, in every kernel's numbering. */
    SLEEPING_STATES = 0xff
};

static bool is_runnable(struct pk_trace_decoder *decoder, const struct pk_trace *trace)
{
    int64_t state;
    struct pk_bytes letters;
    if (pk_trace_number(decoder, trace, "prev_state", &state))
        return !(state & SLEEPING_STATES);
    return pk_trace_text(decoder, trace, "prev_state", &letters) && letters.size &&
           letters.data[0] == 'R';
}

static bool read_fields(struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                        struct pk_switch *change)
{
    int64_t previous, next;
    if (!pk_trace_number(decoder, trace, "prev_pid", &previous) ||
        !pk_trace_number(decoder, trace, "next_pid", &next) ||
        !pk_trace_text(decoder, trace, "prev_comm", &change->previous_comm) ||
        !pk_trace_text(decoder, trace, "next_comm", &change->next_comm))
        return false;
    change->previous_tid = (int32_t)previous;
    change->next_tid = (int32_t)next;
    change->still_runnable = is_runnable(decoder, trace);
    return true;
}

/* "kworker/0:1:25 [120]", and perhaps a state, which is left in `text`. */
static bool take_brief_task(struct pk_scanner *text, struct pk_bytes *comm, int32_t *tid)
{
    const char *priority = memrchr(text->at, '[', pk_scanner_rest(text).size);
    const char *colon = priority ? memrchr(text->at, ':', (size_t)(priority - text->at)) : NULL;
    if (!colon)
        return false;
    *comm = pk_text_between(text->at, colon);
    text->at = colon + 1;
    int64_t number;
    if (!pk_scanner_integer(text, &number))
        return false;
    *tid = (int32_t)number;
    return pk_scanner_find(text, "]");
}

/* trace-cmd's own form: "sh:7 [120] S ==> swapper/0:0 [120]". */
static bool read_brief_text(const struct pk_trace *trace, struct pk_switch *change)
{
    struct pk_text_line line;
    pk_text_record_parse(trace->payload, &line);
    struct pk_scanner lines = pk_scanner_over(line.message);
    struct pk_scanner next = pk_scanner_over(pk_scanner_line(&lines));
    if (!pk_scanner_take(&next, "sched_switch:"))
        return false;
    pk_scanner_blanks(&next);
    struct pk_scanner previous = next;
    if (!pk_scanner_find(&next, " ==> "))
        return false;
    previous.end = next.at;
    if (!take_brief_task(&previous, &change->previous_comm, &change->previous_tid))
        return false;
    change->still_runnable = pk_scanner_sees(&previous, " R");
    return take_brief_task(&next, &change->next_comm, &change->next_tid);
}

bool pk_trace_switch(struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                     struct pk_switch *change)
{
    return read_fields(decoder, trace, change) ||
           (!(trace->flags & PK_TRACE_RAW) && read_brief_text(trace, change));
}

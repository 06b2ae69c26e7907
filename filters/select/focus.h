/* --focus, --ignore and --hide at work on one input. They come before the rest of the selection. */
#pragma once

#include "filters/select/call_marks.h"
#include "filters/select/hiding.h"
#include "filters/select/selection.h"

/* What they need of the dictionary, and of a batch. */
#define PK_FOCUS_DICTIONARY (PK_WANT_NAMES | PK_WANT_LINES | PK_WANT_SETTLED | PK_WANT_FORMATS)
#define PK_FOCUS_COLUMNS \
    (PK_WANT_COST | PK_WANT_STACK | PK_WANT_TRACES | PK_WANT_LOSSES | PK_WANT_ORDER)

/* It must not move. */
struct pk_focus {
    struct pk_patterns focus, ignore, hide;
    struct pk_call_marker *calls; /* NULL when there is no pattern */
    struct pk_hider *hider;       /* NULL without --hide */
    bool flags_calls;             /* this selection, or one that the run has been through */

    struct pk_item item; /* the latest, with the input's dictionary */
    pk_u8_vec stacks;    /* what is in each, by the input's id */
    pk_u32_vec path;
};

/* Call the deinit after a failure too. */
struct pk_error *pk_focus_init(struct pk_focus *focus, const struct pk_selection *selection);
void pk_focus_deinit(struct pk_focus *focus);

/* Takes every item. Under --hide, it replaces the item's dictionary. */
void pk_focus_follow(struct pk_focus *focus, struct pk_item *item);

/*
 * Takes each batch once, as it was decoded. Flags the records that --focus and --ignore leave out
 * as PK_RECORD_EXCLUDED, judged by their whole stacks, and then hides functions.
 */
void pk_focus_apply(struct pk_focus *focus, struct pk_batch *batch);

/* Whether flagged trace records have any use: there may be calls to pair. */
static inline bool pk_focus_may_pair(const struct pk_focus *focus)
{
    return !focus->calls || pk_call_marker_saw_calls(focus->calls);
}

/* Whether a trace record serves only the pairing of calls. */
static inline bool pk_trace_is_set_aside(const struct pk_trace *trace)
{
    return trace->flags & (PK_RECORD_EXCLUDED | PK_TRACE_HIDDEN);
}

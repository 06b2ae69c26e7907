/* Calls and time for each traced or probed function. */
#pragma once

#include "filters/select/scan.h"

#define PK_CALL_SPAN_WANTS (PK_SPANS_BASIC_WANTS | PK_WANT_CALLS)

/* What --focus and --ignore leave of a whole call. */
static inline uint64_t pk_call_span_selected_ns(const struct pk_span *span)
{
    return span->call ? span->call->selected_ns : span->duration_ns;
}

struct pk_function_cost {
    const char *name;     /* lasts as long as the profile; NULL in an unused row */
    uint64_t calls;       /* whole and untimed */
    uint64_t timed_calls; /* whole: the times are of these alone */
    uint64_t partial_calls;
    uint64_t total_ns; /* a recursive call's time counts once */
    uint64_t self_ns;
    uint64_t summed_ns; /* of every duration, for the mean */
    uint64_t max_ns;
};

/* Zeroed, it is empty. It must not move once it has had a step. */
struct pk_function_profile {
    PK_VEC(struct pk_function_cost) functions; /* a function keeps its index */
    struct pk_spans *spans;
};

void pk_function_profile_deinit(struct pk_function_profile *profile);

/* Give it every step of a scan that has PK_CALL_SPAN_WANTS. */
void pk_function_profile_step(struct pk_function_profile *profile, const struct pk_step *step);

/* Zeroes the figures: for a profile of each run, call it after reading them at RUN_END. */
void pk_function_profile_reset(struct pk_function_profile *profile);

/* The part of the command line that says what to sample. */
#pragma once

#include "recorder/events/request.h"

#define PK_HIGHEST_FREQUENCY UINT64_MAX
#define PK_NO_EVENTS "none" /* as the argument of -e */

struct pk_event_choice {
    const char *text;   /* of one -e */
    const char *filter; /* of the --filter after it, or NULL */
};
typedef PK_VEC(struct pk_event_choice) pk_event_choice_vec;

struct pk_stack_choice {
    enum pk_stack_method method;
    uint32_t copy_bytes; /* 0 for as much as the rings allow */
};

/* A number that was not given is 0. */
struct pk_event_options {
    pk_event_choice_vec choices;
    uint64_t frequency_hz, period;
    const char *tracking_event;
    struct pk_stack_choice stacks;
    uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_* */
    const char *syscalls;   /* the list; "" for all, NULL for none */
    bool sched, io;
    pk_text_vec probes;
    bool off_cpu, data, weight, no_inherit;
    bool no_runtimes, runtime_frames;
};

/* For a group whose target is a struct pk_event_options. */
extern const struct pk_option pk_event_option_table[];
extern const struct pk_option pk_span_option_table[];

static inline bool pk_wants_waits(const struct pk_event_options *options)
{
    return options->off_cpu || options->sched;
}

/* uint64_t, above 0. */
pk_option_parser pk_parse_positive;

/* The spans of an input, selected, grouped and summed up. */
#pragma once

#include "filters/select/scan.h"
#include "filters/select/span_selector.h"
#include "reporters/model/latency/durations.h"
#include "reporters/model/latency/span_groups.h"
#include "reporters/model/latency/worst.h"

/* Which spans there are to be. Zeroed, those of every kind but `running`. */
struct pk_span_choice {
    uint32_t kinds;      /* PK_SPAN_BIT() of each */
    pk_text_vec between; /* as pk_spans_between() takes them */
};

/* --kind and --between, for a group whose target is a struct pk_span_choice. */
extern const struct pk_option pk_span_choice_option_table[];

struct pk_latency_options {
    const struct pk_span_choice *choice;
    struct pk_keys keys;   /* a group for each set of their values */
    size_t wait_key_count; /* the last so many keys are only for waits */
    uint64_t worst_count;  /* spans to keep of each group */
    bool keeps_partial;    /* those are partial ones, not whole ones */
    bool needs_wall_clock; /* the kept spans are shown by it */
};

/* Partial spans count in `partial` and `longest_partial_ns` alone. */
struct pk_span_sums {
    struct pk_durations durations;
    uint64_t errors, partial, longest_partial_ns;
};

static inline void pk_span_sums_deinit(struct pk_span_sums *sums)
{
    pk_durations_deinit(&sums->durations);
}

/* The spans of a group that came in one epoch. */
struct pk_group_epoch {
    uint32_t epoch;
    struct pk_span_sums sums;
    struct pk_worst worst;
};

struct pk_span_group {
    enum pk_span_kind kind;               /* of its first span */
    PK_VEC(struct pk_group_epoch) epochs; /* in order; none in a group that is unused */
};

struct pk_latency {
    struct pk_latency_options options;
    uint32_t kinds;
    struct pk_scan *scan;
    struct pk_spans *spans;
    struct pk_span_selector selector;
    struct pk_span_groups grouping;
    PK_VEC(struct pk_span_group) groups;
    uint32_t epoch; /* the caller may raise it, to keep apart the spans that come later */

    uint64_t paired[PK_SPAN_KINDS];     /* before the selection */
    uint64_t longest_ns[PK_SPAN_KINDS]; /* of the whole ones that are selected */
};

/* Opens the input. The options' `choice` and the selection must outlive it. */
struct pk_error *pk_latency_create(const struct pk_scan_options *scan_options,
                                   const struct pk_latency_options *options,
                                   struct pk_latency **latency);
void pk_latency_destroy(struct pk_latency *latency);
PK_DEFINE_CLEANUP(struct pk_latency, pk_latency_destroy)

/* Takes every step of its scan. At the end, it fails for a name that the input never had. */
struct pk_error *pk_latency_add(struct pk_latency *latency, const struct pk_step *step);

/* Does that for the whole input; with `by_run`, each run is an epoch. */
struct pk_error *pk_latency_read(struct pk_latency *latency, bool by_run);

/* Drops the spans that came before this epoch. Returns whether it had any group. */
bool pk_latency_forget(struct pk_latency *latency, uint32_t epoch);

/* Add a group's spans, of all epochs, to `sums` or to a list. */
void pk_span_group_sum(const struct pk_span_group *group, struct pk_span_sums *sums);
void pk_latency_list_worst(const struct pk_latency *latency, uint32_t group,
                           pk_kept_span_vec *spans);

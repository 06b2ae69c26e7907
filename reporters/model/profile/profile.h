/* A recording's samples added up: counted by id as they come, and named once a segment. */
#pragma once

#include "filters/select/scan.h"
#include "reporters/model/profile/call_tree.h"
#include "reporters/model/profile/tally.h"

/* What keeps samples apart besides their event and stack. */
enum pk_split {
    PK_SPLIT_COMM = 1U << 0,
    PK_SPLIT_PID = 1U << 1,
    PK_SPLIT_TID = 1U << 2,
    PK_SPLIT_CPU = 1U << 3,
    PK_SPLIT_HOST = 1U << 4,
    PK_SPLIT_RUN = 1U << 5,
    /* By the call that blocked. Without stacks, a wait's function is then the one that called. */
    PK_SPLIT_WAIT = 1U << 6,
};

struct pk_profile_options {
    uint32_t split;       /* enum pk_split */
    uint32_t granularity; /* enum pk_granularity */
    bool stacks;          /* keep callers; else only each sample's innermost function */
};

/* The circumstances of a sample. What the profile is not split by is 0. */
struct pk_context {
    uint32_t event;      /* index in the summary's events */
    uint32_t comm, host; /* texts of the named frames */
    uint32_t wait;       /* text: see struct pk_blocking_call */
    int32_t pid, tid;
    uint32_t cpu;
    uint32_t run;   /* index in the summary's runs */
    uint32_t epoch; /* the profile's when the sample was added; never 0 */
};

/* Time that no sample stands for. It reaches the tree as a cost of no samples. */
struct pk_unsampled {
    uint32_t group;
    uint32_t comm; /* a string of the segment */
    uint64_t period;
};

struct pk_profile {
    struct pk_profile_options options;
    struct pk_call_tree tree; /* one root for each context, whose id is its tag */
    struct pk_rows contexts;
    pk_cost_vec cost_of_context;
    pk_cost_vec self;     /* for each node, of the samples that end there */
    uint32_t epoch;       /* from 1; a live report raises it as time passes */
    pk_u8_vec wait_roles; /* for pk_blocking_call_of() */

    /* For the open segment. */
    struct pk_tally tally;
    PK_VEC(struct pk_unsampled) unsampled;
    struct pk_rows groups;   /* what the tally's groups stand for */
    pk_u32_vec group_of_row; /* of the batch in hand */
};

void pk_profile_init(struct pk_profile *profile, const struct pk_profile_options *options);
void pk_profile_deinit(struct pk_profile *profile);

/* What to ask a scan for that serves the profile alone. */
uint32_t pk_profile_wants(const struct pk_profile_options *options);

/* Takes every step of a scan. Samples reach the tree when their segment ends. */
void pk_profile_add(struct pk_profile *profile, const struct pk_step *step);

/* Adds every step up to END. */
struct pk_error *pk_profile_read(struct pk_profile *profile, struct pk_scan *scan);

/* Brings the samples up to this BATCH into the tree. The scan must have PK_WANT_SETTLED. */
void pk_profile_resolve(struct pk_profile *profile, const struct pk_step *step);

/* A copy of a resolved profile, without earlier epochs and the names that only they used. */
void pk_profile_init_recent(struct pk_profile *kept, const struct pk_profile *profile,
                            uint32_t first_epoch);

static inline struct pk_context pk_profile_context(const struct pk_profile *profile, uint32_t root)
{
    return ((const struct pk_context *)
                profile->contexts.items)[pk_call_tree_node(&profile->tree, root).named_frame];
}

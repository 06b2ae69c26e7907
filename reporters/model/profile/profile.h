/* A recording's samples added up: counted by id as they come, and named once a segment. */
#pragma once

#include "reporters/model/profile/call_tree.h"
#include "reporters/model/profile/grouping.h"
#include "reporters/model/profile/tally.h"

struct pk_profile_options {
    /*
     * Those that do not belong to frames keep records apart, as their event and stack do. With the
     * key `wait` and without stacks, a wait's function is the one that made the call.
     */
    struct pk_keys keys;
    bool by_run;          /* keep runs apart too */
    uint32_t granularity; /* enum pk_granularity */
    bool exact_only;      /* as in pk_named_frames */
    bool stacks;          /* keep callers; else only each sample's innermost function */
    bool calls;           /* take those of the function tracers as samples too */
    bool hides_keys;      /* the view shows no key beside a function, so names must stand alone */
};

/* Time that no sample stands for. It reaches the tree as a cost of no samples. */
struct pk_unsampled {
    uint32_t group;
    uint32_t comm; /* a string of the segment */
    uint64_t period;
};

/* Calls that have yet to reach the tree. It stays where it is when the profile moves. */
struct pk_call_tally {
    struct pk_calls *calls;
    struct pk_rows origins; /* the tally's groups */
    struct pk_call_origin last_origin;
    uint32_t last_group;
    struct pk_tally tally;
};

struct pk_profile {
    struct pk_profile_options options;
    struct pk_call_tree tree; /* one root for each context, whose id is its tag */
    struct pk_grouping grouping;
    struct pk_rows contexts;
    pk_cost_vec cost_of_context;
    pk_cost_vec self;            /* for each node, of the samples that end there */
    pk_u8_vec wait_roles;        /* for pk_blocking_call_of() */
    struct pk_call_tally *calls; /* NULL until there is a trace record or a loss */

    /* For the open segment. */
    struct pk_tally tally;
    PK_VEC(struct pk_unsampled) unsampled;
};

void pk_profile_init(struct pk_profile *profile, const struct pk_profile_options *options);
void pk_profile_deinit(struct pk_profile *profile);

/* What to ask a scan for that serves the profile alone. */
uint32_t pk_profile_wants(const struct pk_profile_options *options);

/* Takes every step of a scan. Samples reach the tree when their segment ends. */
void pk_profile_add(struct pk_profile *profile, const struct pk_step *step);

/* Adds every step up to END. Nothing can be added afterwards. */
struct pk_error *pk_profile_read(struct pk_profile *profile, struct pk_scan *scan);

/* After END: fails if a key is a field that no event had. pk_profile_read() calls it. */
struct pk_error *pk_profile_check(const struct pk_profile *profile, const struct pk_scan *scan);

/* Brings the samples up to this BATCH into the tree. The scan must have PK_WANT_SETTLED. */
void pk_profile_resolve(struct pk_profile *profile, const struct pk_step *step);

/*
 * A copy of a resolved profile, without earlier epochs and the names that only they used. It takes
 * over the calls that are open.
 */
void pk_profile_init_recent(struct pk_profile *kept, struct pk_profile *profile,
                            uint32_t first_epoch);

static inline struct pk_context pk_profile_context(const struct pk_profile *profile, uint32_t root)
{
    return ((const struct pk_context *)
                profile->contexts.items)[pk_call_tree_node(&profile->tree, root).named_frame];
}

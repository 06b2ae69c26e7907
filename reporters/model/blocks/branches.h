/* How often each recorded branch was taken, fell through and was mispredicted. */
#pragma once

#include "reporters/model/blocks/blocks.h"

struct pk_branch_counts {
    uint64_t taken;
    uint64_t judged; /* times that the hardware said whether it was predicted */
    uint64_t mispredicted;
};

struct pk_branch_cost {
    struct pk_named_insn from, to;
    struct pk_branch_counts counts;
    struct pk_insn_flow flow; /* of `from`; the loop only if it is closed by going to `to` */
    bool has_code;
};

/* One event's branches, over all runs. */
struct pk_event_branches {
    struct pk_branch_counts total;
    PK_VEC(struct pk_branch_cost) branches; /* most often taken first */

    /* While reading. */
    PK_VEC(struct pk_branch_counts) of_jump;
    struct pk_map branch_of_ends; /* a pair of instructions to the branch's index, from 1 */
};

/* Zeroed, it is empty. */
struct pk_branch_profile {
    PK_VEC(struct pk_event_branches) events; /* one for each event of the scan's summary */
    struct pk_blocks blocks;                 /* for their flow and their named instructions */
};

void pk_branch_profile_deinit(struct pk_branch_profile *profile);

/* Reads to its end a scan that wants PK_BLOCKS_WANT, and at best the code. */
struct pk_error *pk_branch_profile_read(struct pk_scan *scan, struct pk_branch_profile *profile);

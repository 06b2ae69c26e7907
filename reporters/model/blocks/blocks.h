/* The block model: what each program block of a recording cost. See pkblocks(1) for the rules. */
#pragma once

#include "filters/select/scan.h"
#include "format/support/map.h"
#include "reporters/model/blocks/block_tally.h"
#include "reporters/model/blocks/flow.h"

struct pk_block_cost {
    /*
     * The first and last instructions. From branches, the start's offset may be unknown. From
     * samples, both are unknown in the one block that stands for a function without its code.
     */
    struct pk_named_insn start, end;
    uint64_t cost, count;  /* see enum pk_block_basis; 0 if only `period` is known */
    double period;         /* of the samples in a block from branch records; see pk_time_blocks() */
    uint64_t lowest_start; /* the lowest offset recorded as its start, however seldom */
    bool ends_in_call;
    bool is_kernel_time; /* no block, but the cycles of a kernel that was not recorded */
};
typedef PK_VEC(struct pk_block_cost) pk_block_vec;

static inline uint64_t pk_block_average(const struct pk_block_cost *block)
{
    return block->cost / block->count;
}

struct pk_sampled_insn {
    uint64_t period;
    uint32_t block_start, block_end; /* named instructions; as in struct pk_block_cost */
};

/* One event's blocks, over all runs. */
struct pk_event_blocks {
    enum pk_block_basis basis;
    uint64_t samples; /* that the blocks are made from */
    uint64_t total_cost;
    uint64_t total_average; /* the sum of the blocks' averages, without kernel time */
    pk_block_vec blocks;    /* dearest first */

    /* For blocks from branch records, if they were asked for. */
    struct pk_flow flow;
    size_t time_event; /* whose samples give their time: itself, another, or SIZE_MAX */
    uint64_t total_period, unrecorded_period; /* of those, and of those in no recorded range */
    bool is_ranked_by_time;

    /* While reading. */
    struct pk_block_tally tally, time_tally;
    PK_VEC(struct pk_sampled_insn) sampled_insns; /* by named instruction */
    struct pk_map
        block_of_range; /* the instructions of its start and end to a block's index, from 1 */
    bool user_branches_only;
};

/* Zeroed, it is empty. */
struct pk_blocks {
    bool ignore_branches;
    bool by_start;  /* blocks with one end and different starts stay apart */
    bool with_time; /* from samples, for blocks from branch records */
    bool with_time_beside_cycles;
    bool with_loops; /* and the kinds of branches, from what code the scan has */
    PK_VEC(struct pk_event_blocks) events; /* one for each event of the scan's summary */
    struct pk_named_insns insns;
    struct pk_branch_sites sites;
};

void pk_blocks_deinit(struct pk_blocks *blocks);

/* What a scan must want, and what it must want besides for blocks from samples. */
enum {
    PK_BLOCKS_WANT = PK_WANT_COST | PK_WANT_BRANCHES | PK_WANT_NAMES | PK_WANT_LINES,
    PK_BLOCKS_WANT_SAMPLES = PK_WANT_STACK | PK_WANT_BLOCKS,
};

/* Reads the scan to its end. Each event gets the most telling basis that its samples allow. */
struct pk_error *pk_blocks_read(struct pk_scan *scan, struct pk_blocks *blocks);

/* The same in steps: takes every step of the scan, END too. */
void pk_blocks_add(struct pk_blocks *blocks, const struct pk_scan *scan,
                   const struct pk_step *step);

/* The event whose branch records go with this one's samples: itself, but for software records. */
size_t pk_blocks_branch_event(const struct pk_blocks *blocks, size_t event);

/* "[div.c:42 -> div.c:39]". Not escaped; the caller frees it. */
char *pk_block_format_range(const struct pk_block_cost *block);

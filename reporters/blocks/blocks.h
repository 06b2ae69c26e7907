/* The block model: what each program block of a recording cost. See pkblocks(1) for the rules. */
#pragma once

#include "filters/scan.h"
#include "format/support/intern.h"

/* What an event's blocks are made from, from the least telling to the most. */
enum pk_block_basis {
    PK_BASIS_SAMPLES, /* cost is the period of the samples in a basic block; count is samples */
    PK_BASIS_COUNTS,  /* branch records without cycles: cost and count are executions */
    PK_BASIS_CYCLES,  /* branch records: cost is cycles; count is executions */
};

/* An instruction. Text belongs to the struct pk_blocks, and is "" when unknown. */
struct pk_spot {
    const char *dso;    /* base name */
    const char *symbol; /* without one, `offset` counts from the start of the file */
    const char *file;   /* as the compiler wrote it */
    uint64_t offset;    /* from the symbol's start; PK_NO_OFFSET when the spot is unknown */
    uint32_t line;      /* or 0 */
};

struct pk_block_cost {
    struct pk_spot start, end; /* the first and last instructions; the end is always known */
    uint64_t cost, count;       /* count is never 0 */
};

static inline uint64_t pk_block_average(const struct pk_block_cost *block)
{
    return block->cost / block->count;
}

struct pk_branch_cost {
    struct pk_spot from, to;
    uint64_t count, cycles;
    uint64_t predicted, mispredicted; /* both 0 when the hardware did not say */
};

/* One event's blocks, over all runs. */
struct pk_event_blocks {
    enum pk_block_basis basis;
    uint64_t total_cost;
    uint64_t total_average;                 /* the sum of every block's average */
    uint64_t unbounded_cost;                /* of samples whose basic block is not known */
    PK_VEC(struct pk_block_cost) blocks;    /* dearest first */
    PK_VEC(struct pk_branch_cost) branches; /* most often taken first */
};

/* A zeroed one is empty. */
struct pk_blocks {
    PK_VEC(struct pk_event_blocks) events; /* one for each event of the scan's summary */
    struct pk_strings text;
};

void pk_blocks_deinit(struct pk_blocks *blocks);

/* What a scan must want, and what it must want besides for blocks from samples. */
enum {
    PK_BLOCKS_WANT = PK_WANT_COST | PK_WANT_BRANCHES | PK_WANT_NAMES | PK_WANT_LINES,
    PK_BLOCKS_WANT_SAMPLES = PK_WANT_STACK | PK_WANT_BLOCKS,
};

/* Reads the scan to its end. Each event gets the most telling basis that its samples allow. */
struct pk_error *pk_blocks_read(struct pk_scan *scan, struct pk_blocks *blocks);

/* "div.c:42", else "main+186", else "0x9da", else "?". Not escaped; the caller frees it. */
char *pk_spot_format(const struct pk_spot *spot);

/* "[div.c:42 -> div.c:39]", likewise. */
char *pk_block_format_range(const struct pk_block_cost *block);

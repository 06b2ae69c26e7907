/* The integer codings: reversible transforms that turn a column into small numbers. */
#pragma once

#include "format/codec/chunk.h"

enum {
    PK_LANES = 1024,
    PK_CODING_BLOCK = 1024 /* values transformed at a time, so that they stay in the L1 cache */
};

/* A coding's progress through one column. */
struct pk_coder {
    enum pk_coding coding;
    uint64_t state; /* starts as the entry's base */
    uint64_t step;
    struct pk_values keys; /* BY_CPU and BY_THREAD: the keys of the rows still to come */
    uint64_t lanes[PK_LANES];
    bool lane_used[PK_LANES];
};

static inline bool pk_coding_has_lanes(enum pk_coding coding)
{
    return coding == PK_CODING_BY_CPU || coding == PK_CODING_BY_THREAD;
}

/* The column whose values pick the lane. */
static inline size_t pk_coding_key_column(enum pk_coding coding)
{
    return coding == PK_CODING_BY_CPU ? PK_CPU_COLUMN : PK_THREAD_COLUMN;
}

void pk_coder_init(struct pk_coder *coder, const struct pk_entry *entry, struct pk_slice slice);

/* Each transforms the next `count` values in place. */
void pk_coder_encode(struct pk_coder *coder, uint64_t *values, size_t count);
void pk_coder_decode(struct pk_coder *coder, uint64_t *values, size_t count);

/* Whether every repeat of this stored value decodes as the first does, and changes no state. */
static inline bool pk_coder_holds_still(const struct pk_coder *coder, uint64_t stored)
{
    return coder->coding == PK_CODING_PLAIN || (coder->coding == PK_CODING_DELTA && !stored);
}

/* The usual difference between neighbours in a lane, among these first values of a column. */
uint64_t pk_coder_usual_step(struct pk_coder *coder, const uint64_t *values, size_t count);

/* Column loops get further builds with wider vectors, and the loader picks one for the processor.
 */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define PK_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define PK_VECTORISED
#endif

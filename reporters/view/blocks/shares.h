/* Percentages and counts in the tables of blocks, branches and annotations. */
#pragma once

#include <inttypes.h>

#include "reporters/model/blocks/flow.h"
#include "reporters/view/table/table.h"

/* A row with this share is shown in red, as in perf. */
#define PK_HOT_PERCENT 5.0

/* Unknown when the whole is 0. */
static inline double pk_share_of(uint64_t part, uint64_t whole)
{
    return whole ? pk_percent((double)part, (double)whole) : NAN;
}

/* Unknown but for a conditional branch. */
static inline double pk_taken_rate(struct pk_insn_flow flow)
{
    return flow.is_conditional ? pk_share_of(flow.taken, flow.executions) : NAN;
}

/* "1 sample" or "2 samples", in text that lasts as long as the table. */
static inline const char *pk_samples_text(struct pk_table *table, uint64_t count)
{
    return pk_table_text(table, "%" PRIu64 " sample%s", count, count == 1 ? "" : "s");
}

/* To two decimals: a limit of 3.28 keeps every row that reads 3.28%. */
static inline double pk_share_as_shown(double percent)
{
    return isnan(percent) ? 0 : nearbyint(percent * 100) / 100;
}

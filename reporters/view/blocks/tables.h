/* The tables of pkblocks. They refer to the model and the summary that they are made from. */
#pragma once

#include "reporters/model/blocks/blocks.h"
#include "reporters/model/blocks/branches.h"
#include "reporters/view/blocks/shares.h"

/* A section for each event that has blocks. */
void pk_blocks_tabulate(const struct pk_blocks *blocks, const struct pk_summary *summary,
                        struct pk_table *table);

/* A section for each event that has branches, and with `rank_misses` one more for its misses. */
void pk_branches_tabulate(const struct pk_branch_profile *profile, const struct pk_summary *summary,
                          bool rank_misses, struct pk_table *table);

/* As people see them, in text that lasts as long as the table. An unknown instruction is NULL. */
const char *pk_named_insn_cell(struct pk_table *table, const struct pk_named_insn *insn);
const char *pk_block_range_cell(struct pk_table *table, const struct pk_block_cost *block);

/* Which of the starts that were recorded for a block names it. See pkblocks(1) for the rule. */
#pragma once

#include "reporters/model/blocks/blocks.h"

/* Adds to `calls` the frames of the tally's branches that are calls: what they enter comes back. */
void pk_find_calls(const struct pk_block_tally *tally, const struct pk_dictionary *dictionary,
                   struct pk_map *calls);

/* Makes one block of all those that have the same end. The order changes. */
void pk_join_starts(pk_block_vec *blocks);

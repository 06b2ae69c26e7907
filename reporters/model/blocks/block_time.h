/* The time of blocks that are made from branch records, from the samples taken beside those. */
#pragma once

#include "reporters/model/blocks/blocks.h"

/*
 * Gives each of the event's blocks its part of the period that `sampled` has. The flow must be
 * finished and the blocks not yet ranked. Adds the basic blocks of the samples that are in no
 * recorded range to `unrecorded`, unless that is NULL.
 */
void pk_time_blocks(struct pk_event_blocks *event, const struct pk_event_blocks *sampled,
                    const struct pk_named_insns *insns, pk_block_vec *unrecorded);

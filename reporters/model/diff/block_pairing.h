/* Which blocks of two builds are the same: by function and source lines, else by offsets. */
#pragma once

#include "reporters/model/blocks/blocks.h"
#include "reporters/model/profile/pairing.h"

struct pk_block_pair {
    const struct pk_block_cost *base, *newer; /* either may be NULL */
    uint32_t function;                        /* a named frame of the pairing */
};

struct pk_block_pairing {
    struct pk_pairing functions;
    PK_VEC(struct pk_block_pair) pairs; /* every block of each side is in exactly one */
};

void pk_block_pairing_init(struct pk_block_pairing *pairing, const struct pk_event_blocks *base,
                           const struct pk_event_blocks *newer);
void pk_block_pairing_deinit(struct pk_block_pairing *pairing);

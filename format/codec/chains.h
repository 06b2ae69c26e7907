/* Keeps stacks and inline chains within their limits of depth, in the writer and the reader. */
#pragma once

#include "format/codec/schema.h"
#include "format/support/vec.h"

struct pk_chain_state {
    size_t counted, linked;   /* rows looked at, and how many of them have a caller */
    PK_VEC(uint16_t) callers; /* their number by row, once enough are linked to pass the limit */
};

struct pk_chain_depths {
    struct pk_chain_state stacks, locations;
};

/* Checks the rows added since the last call. */
struct pk_error *pk_chains_check(struct pk_chain_depths *depths,
                                 const struct pk_dictionary *dictionary);

void pk_chains_forget(struct pk_chain_depths *depths);
void pk_chains_deinit(struct pk_chain_depths *depths);

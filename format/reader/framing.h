/* Finds the chunks of a byte stream, and the next good one after damage. */
#pragma once

#include "format/codec/chunk.h"
#include "format/reader/damage.h"
#include "format/support/source.h"

struct pk_framing {
    struct pk_source *source;
    struct pk_damage *damage;
    bool verify_all;

    /* The current chunk, at which the source stands. */
    struct pk_chunk chunk;
    enum {
        PK_FRAMING_NO_CHUNK,
        PK_FRAMING_HEADER,
        PK_FRAMING_LOADED
    } state;
    uint64_t bytes_rejected; /* that were hashed in vain */
    bool recovering;         /* the bytes ahead are the rest of a fault that has been counted */
    bool cut;                /* the stream ended inside a chunk */
};

/* Moves to the next intact header. At the end of the stream the state is NO_CHUNK. */
struct pk_error *pk_framing_next(struct pk_framing *framing);

/* Loads and verifies the payload. When it is damaged the state becomes NO_CHUNK. */
struct pk_error *pk_framing_load(struct pk_framing *framing);

uint64_t pk_chunk_record_count(const struct pk_chunk *chunk);

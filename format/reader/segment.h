/* The reader's dictionary. Definitions are decoded only once a record needs them. */
#pragma once

#include "format/codec/batch.h"
#include "format/codec/chains.h"
#include "format/codec/decoder.h"
#include "format/reader/decoded_ahead.h"
#include "format/support/map.h"
#include "format/support/source.h"

/* The memory behind a dictionary. Zeroed, there is none. */
struct pk_definition_tables {
    struct pk_array arrays[PK_FIRST_RECORDS];
    /* Rows that an earlier segment has had: their pages exist, and unwanted columns are zero. */
    uint32_t used[PK_FIRST_RECORDS];
};

void pk_definitions_deinit(struct pk_definition_tables *tables);

/* Makes room for this many rows of each table that is wanted, row 0 included. */
bool pk_definitions_reserve(struct pk_definition_tables *tables, uint32_t want,
                            const uint32_t rows[PK_FIRST_RECORDS]);

/* Fills in a loaded chunk's rows, which begin at `first`, of the tables with a bit in `which`. */
struct pk_error *pk_definitions_decode(const struct pk_definition_tables *tables, uint32_t want,
                                       uint32_t which, const uint32_t first[PK_FIRST_RECORDS],
                                       struct pk_decoder *decoder, const struct pk_chunk *chunk,
                                       struct pk_arena *strings);

struct pk_segment {
    uint32_t want;
    struct pk_decoded_ahead *ahead; /* or NULL */
    struct pk_dictionary dictionary;

    /* What the accepted chunks declare. */
    uint32_t rows[PK_FIRST_RECORDS]; /* row 0 included */
    uint64_t row_total, byte_total;
    pk_u32_vec frames_after; /* for each accepted chunk, the frames up to its end */
    bool broken;             /* a chunk is missing, so no later one can be accepted */

    bool decoding; /* chunks are decoded as they come; until then they wait */
    pk_held_chunks waiting;
    const struct pk_source *skimmed; /* the file, when they wait there and only headers are held */
    uint32_t rows_decoded[PK_FIRST_RECORDS];
    struct pk_definition_tables tables;
    struct pk_arena strings;
    struct pk_map biases;
    struct pk_chain_depths depths;
};

/* Starts a segment. A zeroed one needs only `want` before this. */
void pk_segment_reset(struct pk_segment *segment);
void pk_segment_deinit(struct pk_segment *segment);

static inline uint64_t pk_segment_accepted(const struct pk_segment *segment)
{
    return segment->frames_after.count;
}

static inline bool pk_segment_needs_payloads(const struct pk_segment *segment)
{
    return segment->decoding || !segment->skimmed;
}

/* Whether a chunk that is to be decoded next has been already, so that it needs no loading. */
static inline bool pk_segment_has_ahead(const struct pk_segment *segment,
                                        const struct pk_chunk *chunk)
{
    return segment->ahead && segment->ahead->has_definitions(segment->ahead, chunk);
}

/* Takes the next DEFINITIONS chunk, loaded if need be. After PK_DAMAGED the segment is broken. */
struct pk_error *pk_segment_accept(struct pk_segment *segment, struct pk_decoder *decoder,
                                   const struct pk_chunk *chunk);

/* Decodes the chunks that wait. After PK_DAMAGED the segment is broken, and fewer are accepted. */
struct pk_error *pk_segment_decode(struct pk_segment *segment, struct pk_decoder *decoder);

/* Whether every frame in the first `definitions` chunks has its detail. */
bool pk_segment_is_settled(const struct pk_segment *segment, uint64_t definitions);

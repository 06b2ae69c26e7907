/* The reader's state, shared by the files of this folder. */
#pragma once

#include "format/codec/run.h"
#include "format/reader/framing.h"
#include "format/reader/segment.h"

struct pk_reader {
    uint32_t want;
    struct pk_source own_source;
    struct pk_framing framing;
    struct pk_decoder decoder;
    struct pk_damage run_damage, earlier_damage;
    struct pk_error *ended_run_damage;

    /* The current chunk: the framing's, or one that was read ahead. NULL when there is none. */
    struct pk_chunk *chunk;
    bool chunk_is_new; /* fetched, and not yet turned into an item */
    struct pk_chunk held_chunk;
    pk_held_chunks ahead; /* read while waiting for details */
    size_t next_ahead, bytes_ahead;
    bool ahead_is_closed; /* it reaches past the current segment */

    bool met_unknown;   /* optional chunks or columns */
    bool is_unfinished; /* the last run is still being written */

    struct pk_run_store run;
    bool in_run, in_segment;
    uint64_t segment_offset;         /* of its first chunk with content */
    bool segment_lapsed;             /* its end was the last item */
    struct pk_chunk_numbers numbers; /* of the last chunk */
    uint64_t definitions_passed;     /* as items; reading ahead may have accepted more */
    struct pk_segment segment;
    struct pk_batch_store records;
};

/* The current chunk with its payload verified, or NULL when that is damaged. */
struct pk_error *pk_reader_load(struct pk_reader *reader, const struct pk_chunk **chunk);

/* Counts damage against the run and returns NULL; returns any other error. `chunk` is lost. */
struct pk_error *pk_reader_absorb(struct pk_reader *reader, struct pk_error *error,
                                  const struct pk_chunk *chunk);

/* Reads on until the current chunk's frames have their details, or never will. */
struct pk_error *pk_reader_settle(struct pk_reader *reader);

/* `chunk` may be NULL. */
bool pk_chunk_continues_segment(const struct pk_chunk_numbers *last, const struct pk_chunk *chunk);

/* Replaces the store's batch with a loaded RECORDS chunk, whose ids must be below `limits`. */
struct pk_error *pk_records_decode(struct pk_batch_store *store, uint32_t want,
                                   const uint32_t limits[PK_FIRST_RECORDS],
                                   struct pk_decoder *decoder, const struct pk_chunk *chunk);

/* Decodes a RUN chunk into an empty store. */
struct pk_error *pk_reader_decode_run(struct pk_decoder *decoder, const struct pk_chunk *chunk,
                                      struct pk_run_store *store);

/* The writer's state, shared by the files of this folder. */
#pragma once

#include "format/codec/batch.h"
#include "format/codec/chains.h"
#include "format/codec/encoder.h"
#include "format/codec/run.h"
#include "format/stream.h"
#include "format/support/intern.h"

struct pk_writer {
    int fd;
    bool late_details;
    uint32_t omitted; /* enum pk_want */
    struct pk_error *failure;
    bool wrote_damage; /* a run has been ended as incomplete */
    struct pk_encoder encoder;
    pk_u8_vec header, out;
    size_t out_sent; /* of `out` */

    struct pk_run_store run;
    bool in_run;
    bool run_changed; /* since its description was last written */
    struct pk_chunk_numbers numbers;
    uint64_t latest_ns;

    /* The open segment. */
    uint32_t generation;
    bool segment_begun; /* a chunk of it has been written */
    bool segment_has_records;
    uint64_t segment_first_ns, segment_records;
    struct pk_strings strings;
    struct pk_rows tables[PK_FIRST_RECORDS]; /* those after strings */
    pk_u32_vec root_stacks;                  /* by frame: the stack of that frame alone, or 0 */
    uint32_t lone_frames; /* for frames 1 to this one, that stack has the frame's own id */
    size_t rows_written[PK_FIRST_RECORDS];
    size_t definition_bytes; /* in memory, as of the last flush */
    struct pk_chain_depths depths;
    struct pk_dictionary dictionary;
    pk_held_chunks copied_definitions; /* until a record needs them */

    /* While frames are deferred. */
    pk_frame_filler *fill_frames;
    void *fill_context;
    pk_held_chunks held_records;

    /* The records since the last flush. */
    struct pk_batch_store records;
    size_t capacities[PK_TABLES];
    size_t record_bytes;
    bool has_extras; /* else the samples' columns of PK_WANT_EXTRAS are not filled in */
};

/* Keeps the first failure, and returns a copy of it. NULL while there is none. */
struct pk_error *pk_writer_check(struct pk_writer *writer, struct pk_error *outcome);

/* The same, for functions that return no error. */
void pk_writer_note(struct pk_writer *writer, struct pk_error *outcome);

/* Starts a chunk in the encoder, after the run's description if that is due. */
struct pk_error *pk_writer_begin_chunk(struct pk_writer *writer, enum pk_chunk_kind kind);
struct pk_error *pk_writer_end_chunk(struct pk_writer *writer);

/* A flush by size, which may hold the records back for deferred frames. */
struct pk_error *pk_writer_flush_full(struct pk_writer *writer);

uint32_t pk_writer_row(struct pk_writer *writer, enum pk_table_id table, const void *row);
struct pk_error *pk_writer_write_definitions(struct pk_writer *writer);
void pk_writer_forget_definitions(struct pk_writer *writer);
size_t pk_writer_definition_bytes(const struct pk_writer *writer);

/* pk_writer_batch() in two steps, of which the first needs no writer. The batch has records. */
struct pk_error *pk_records_encode(struct pk_encoder *encoder, const struct pk_batch *whole,
                                   uint32_t unwanted);
struct pk_error *pk_writer_encoded_batch(struct pk_writer *writer, struct pk_encoder *encoder);

struct pk_error *pk_writer_write_records(struct pk_writer *writer, const struct pk_batch *batch);
struct pk_error *pk_writer_write_own_records(struct pk_writer *writer);
void pk_writer_forget_records(struct pk_writer *writer);

/* A run id from the description and the records that are held. */
void pk_writer_derive_id(struct pk_writer *writer, uint64_t id[2]);

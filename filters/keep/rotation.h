/*
 * Cuts a stream into the store's files. Records are copied under new ids, so that a file has the
 * names that it uses and no others. They are encoded into memory first: only then is their size
 * known, and with it whether they go into the open file, the next one, or several.
 */
#pragma once

#include "filters/keep/store.h"
#include "format/codec/chunk.h"
#include "format/writer/copier.h"

struct pk_rotation {
    struct pk_store *store;
    int draft_fd; /* what the writer writes to */
    pk_u8_vec draft;

    const struct pk_run *run; /* the reader's */
    uint64_t latest_ns;       /* of its records, or 0 */
    uint64_t follows;         /* the number of its last file, or 0 */
    struct pk_loss loss;      /* for the next file to state, if it has a kind */

    /* For the open file, or the one about to be made. */
    struct pk_writer *writer;
    struct pk_copier *copier;
    struct pk_chunk_numbers next; /* after the chunks that are in it */
    uint64_t capacity;            /* the store's, when it was begun */
    uint64_t first_ns;            /* of its records, or 0 */
    uint64_t opened_ns;           /* on the monotonic clock */
};

#define PK_ROTATION_INIT \
    {                    \
        .draft_fd = -1   \
    }

/* Also finishes what a crash has left unfinished in the store. */
struct pk_error *pk_rotation_open(struct pk_rotation *rotation, struct pk_store *store);
void pk_rotation_deinit(struct pk_rotation *rotation);

/* Takes each item of a reader that has PK_COPIER_WANTS. */
struct pk_error *pk_rotation_take(struct pk_rotation *rotation, struct pk_reader *reader,
                                  const struct pk_item *item);

/* Finishes a file that has been open for long enough, though no record has come to say so. */
struct pk_error *pk_rotation_tend(struct pk_rotation *rotation);

/* Finishes the open file, if any, in the middle of a run whose rest is not wanted. */
struct pk_error *pk_rotation_stop(struct pk_rotation *rotation);

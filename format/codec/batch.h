/* The memory behind a batch, for the reader and the writer. */
#pragma once

#include "format/codec/chunk.h"
#include "format/support/arena.h"

struct pk_batch_store {
    struct pk_batch batch;
    struct pk_arena arena; /* payloads and text */
    struct pk_array {
        void *items;
        size_t capacity;
    } arrays[PK_TABLES - PK_FIRST_RECORDS][PK_MOST_COLUMNS];
};

void pk_batch_store_deinit(struct pk_batch_store *store);

/* Gives the batch room for `rows` rows in the `columns` of a table, keeping what they hold. */
bool pk_batch_store_reserve(struct pk_batch_store *store, enum pk_table_id table, uint32_t columns,
                            size_t rows);

/* Makes the store's batch a copy of `batch`, whose payloads and texts it shares. */
bool pk_batch_store_copy(struct pk_batch_store *store, const struct pk_batch *batch);

/* See pk_reader_repeat_samples(). */
bool pk_batch_store_repeat_samples(struct pk_batch_store *store, const uint32_t *copies);

/* Sets the chunk's time bounds and flags, and `cpus`, from the samples and trace records. */
bool pk_batch_measure(const struct pk_batch *batch, struct pk_chunk *chunk, pk_u8_vec *cpus);

/* How many of a chunk's bytes, one for each row, have `value`. */
size_t pk_count_bytes(const uint8_t *bytes, size_t count, uint8_t value);

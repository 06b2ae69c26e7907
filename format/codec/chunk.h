/* A chunk's header: its fields, its directory of columns, and the limits on both. */
#pragma once

#include "format/codec/schema.h"
#include "format/support/vec.h"

#define PK_CHUNK_MAGIC "\x5b\x2a\x4d\x18"
#define PK_CHUNK_SIGNATURE "pkd"

enum {
    PK_CHUNK_PREFIX_SIZE = 12, /* magic, size, signature, major version */
    PK_MAX_HEADER_SIZE = 64 << 10,
    PK_MAX_CHUNK_SIZE = 64 << 20, /* stored, and also raw */
    PK_MAX_CHUNK_ROWS = 1 << 20,  /* in one table */
    PK_MAX_FACTS = 1 << 16,
    PK_MAX_SEGMENT_ROWS = 1 << 24,   /* of all the dictionary's tables */
    PK_MAX_SEGMENT_SIZE = 512 << 20, /* of its definitions, raw and also stored */
    PK_MOST_ENTRIES = 64,
};

enum pk_chunk_kind {
    PK_CHUNK_RUN = 1,
    PK_CHUNK_DEFINITIONS = 2,
    PK_CHUNK_RECORDS = 3,
    PK_CHUNK_END = 4,
};

enum pk_chunk_flag {
    PK_CHUNK_REQUIRED = 1U << 0,
    PK_CHUNK_LACKS_TIME = 1U << 1,
    PK_CHUNK_LACKS_CPU = 1U << 2,
    PK_CHUNK_HAS_COMMENTS = 1U << 3,
    PK_CHUNK_INCOMPLETE = 1U << 4,
    PK_CHUNK_EXTENT_FLAGS = PK_CHUNK_LACKS_TIME | PK_CHUNK_LACKS_CPU | PK_CHUNK_HAS_COMMENTS,
};

/* Where a chunk stands in its run. Whoever writes a chunk numbers it. */
struct pk_chunk_numbers {
    uint64_t run_tag; /* the low 32 bits of the run's id */
    uint64_t sequence, segment;
    uint64_t definitions; /* DEFINITIONS chunks before it in its segment */
};

/* One stored column. */
struct pk_entry {
    uint8_t table, column;
    enum pk_coding coding;
    bool has_palette;
    uint64_t base, step;
    uint32_t raw_size, stored_size;
    uint32_t payload_offset;
};

struct pk_chunk {
    uint64_t minor, kind, flags;
    struct pk_chunk_numbers numbers;
    uint64_t stored_size, raw_size;
    uint64_t first_ns, last_ns;
    uint64_t hash;
    uint32_t rows[PK_TABLES];
    struct pk_entry entries[PK_MOST_ENTRIES]; /* of the columns that this version knows */
    size_t entry_count;
    bool has_unknown_columns;

    /* Of a chunk that was read. */
    uint64_t offset;      /* in the input */
    const uint8_t *bytes; /* the header, and the payload once it is loaded */
    size_t header_size;
    size_t tail_start; /* of the fields after `numbers`, which a copy keeps as they are */
    size_t cpus_start, cpu_bytes;
};

/* The size of the header that these PK_CHUNK_PREFIX_SIZE bytes begin, or 0 if they begin none. */
size_t pk_chunk_header_size(const uint8_t *prefix);

bool pk_chunk_checksum_holds(const uint8_t *header, size_t size);

/* A hash of what a chunk that was read holds, whatever its place in its stream. */
uint64_t pk_chunk_fingerprint(const struct pk_chunk *chunk, uint64_t seed);

/* Parses a header whose checksum holds: PK_DAMAGED if malformed, PK_FAILED if too new or large. */
struct pk_error *pk_chunk_parse(struct pk_chunk *chunk, const uint8_t *header, uint64_t offset);

const struct pk_entry *pk_chunk_entry(const struct pk_chunk *chunk, enum pk_table_id table,
                                      size_t column);

struct pk_extent pk_chunk_extent(const struct pk_chunk *chunk);

uint64_t pk_chunk_hash(const void *payload, size_t size);

/* Needs the payload loaded. */
bool pk_chunk_hash_holds(const struct pk_chunk *chunk);

/* Each replaces `header`. The second keeps all but the place of a chunk that was read. */
bool pk_chunk_format(const struct pk_chunk *chunk, const pk_u8_vec *cpus, pk_u8_vec *header);
bool pk_chunk_renumber(const struct pk_chunk *chunk, const struct pk_chunk_numbers *numbers,
                       pk_u8_vec *header);

/* Writes LEB128 and returns its end. */
static inline uint8_t *pk_put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* A chunk kept for later, with its payload. */
struct pk_held_chunk {
    uint8_t *bytes;
    uint64_t offset;
};
typedef PK_VEC(struct pk_held_chunk) pk_held_chunks;

bool pk_chunk_hold(const struct pk_chunk *chunk, pk_held_chunks *held);
void pk_held_chunks_clear(pk_held_chunks *held);

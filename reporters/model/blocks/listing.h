/* A function's instructions, decoded from the code that a recording carries. */
#pragma once

#include "format/support/arena.h"
#include "format/support/map.h"
#include "format/support/vec.h"
#include "readers/code/instructions.h"

struct pk_listed_instruction {
    uint64_t offset;        /* from the function's start */
    uint64_t target_offset; /* of a jump within the function; else PK_NO_OFFSET */
    const char *text;       /* NULL where only the address is known */
    const char *callee;     /* the function that it calls or jumps to, or NULL */
    uint32_t location;
    enum pk_instruction_kind kind;
    bool is_target; /* of a jump within the function */
};

/* In order of offset. */
typedef PK_VEC(struct pk_listed_instruction) pk_listing;

/* A dictionary's code by symbol, since an inlined name may need thousands of listings. */
struct pk_code_index {
    const struct pk_dictionary *dictionary;
    uint32_t *first_code; /* by symbol */
    uint32_t *next_code;  /* by row of code: the next of the same symbol, or 0 */
    struct pk_map names;  /* of functions, by object and offset */
};

void pk_code_index_init(struct pk_code_index *index, const struct pk_dictionary *dictionary);
void pk_code_index_deinit(struct pk_code_index *index);

/*
 * Fills an empty listing, and leaves it empty when the dictionary has no code for `symbol`.
 * Locations are the dictionary's, and text is kept in `arena`. Without one there is no text.
 */
struct pk_error *pk_listing_decode(pk_listing *listing, const struct pk_code_index *index,
                                   uint32_t symbol, struct pk_arena *arena);

/* The index of the instruction that holds `offset`. The listing must not be empty. */
size_t pk_listing_find(const pk_listing *listing, uint64_t offset);

/* Restores the order after instructions were added, and drops repeated offsets. */
void pk_listing_sort(pk_listing *listing);

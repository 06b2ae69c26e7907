/* Instructions, named so that they outlast segments. Equal instructions have equal ids. */
#pragma once

#include "reporters/model/profile/named_frames.h"

/* Text belongs to the struct pk_named_insns, and is NULL when unknown. */
struct pk_named_insn {
    const char *dso;        /* base name */
    const char *symbol;     /* as pkreport names it */
    const char *file;       /* as the compiler wrote it */
    const char *problem;    /* why there is no symbol */
    uint64_t symbol_offset; /* in the object; 0 where no function is known */
    uint64_t offset;        /* from the symbol's start, or PK_NO_OFFSET */
    uint32_t line;          /* or 0 */
    uint32_t function;      /* equal for the instructions of one function of one build; never 0 */
    bool named;             /* `symbol` is a real name, not one made up from the bounds */
};

/* Zeroed, it is empty. */
struct pk_named_insns {
    struct pk_named_frames named_frames;
    struct pk_rows keys;
    PK_VEC(struct pk_named_insn) insns; /* by id, from 1 */
    pk_u32_vec named_frame_of_symbol;   /* for the open segment */
};

void pk_named_insns_deinit(struct pk_named_insns *insns);

/* The id of the instruction `offset` bytes into `symbol`, whose source position is `location`. */
uint32_t pk_named_insns_add(struct pk_named_insns *insns, const struct pk_dictionary *dictionary,
                            uint32_t symbol, uint64_t offset, uint32_t location);
uint32_t pk_named_insns_add_frame(struct pk_named_insns *insns,
                                  const struct pk_dictionary *dictionary, uint32_t frame);

/* Forgets the segment's ids. */
void pk_named_insns_end_segment(struct pk_named_insns *insns);

/* Orders by object, function and offset. */
int pk_named_insn_compare(const struct pk_named_insn *first, const struct pk_named_insn *second);

/* "div.c:42", else "main+186", else "0x9da", else "?". Not escaped; the caller frees it. */
char *pk_named_insn_format(const struct pk_named_insn *insn);

/* Where an instruction is. */
struct pk_code_place {
    uint64_t offset;
    uint32_t function;
};

/* Orders structs that begin with a place. */
int pk_code_place_compare(const void *first, const void *second);

/* Of `count` such structs in order, the function's last at or before `place`, or NULL. */
void *pk_code_place_find(void *items, size_t count, size_t size, struct pk_code_place place);

/*
 * The rules by which pk_unwind() has left the frames of one address space, by address. A walk that
 * meets only those needs no file, mapping or runtime. So any thread can make it at any time, and
 * it finds the frames that pk_unwind() would.
 */
#pragma once

#include "format/support/intern.h"
#include "readers/unwind/unwind.h"

typedef PK_VEC(struct pk_rule_at) pk_rule_at_vec;

/* The plain rule of each frame of one stack, leaf first. */
struct pk_stack_rules {
    int32_t pid;
    uint64_t time_ns;         /* of the sample */
    uint64_t space_version;   /* differs once its mappings have changed */
    uint64_t highest_address; /* that is mapped */
    const struct pk_rule_at *frames;
    size_t count;
};

struct pk_rule_listener {
    void (*hear)(void *context, const struct pk_stack_rules *rules); /* or NULL */
    void *context;
};

/* Zeroed, it knows none. */
struct pk_known_rules {
    struct pk_map at_leaf, at_return; /* rows of `distinct` */
    struct pk_rows distinct;
    uint64_t space_version, highest_address;
    bool some_in_go;
};

void pk_known_rules_deinit(struct pk_known_rules *known);

/* Forgets those of another version of the space. */
void pk_known_rules_add(struct pk_known_rules *known, const struct pk_stack_rules *rules);

static inline size_t pk_known_rules_count(const struct pk_known_rules *known)
{
    return known->at_leaf.count + known->at_return.count;
}

/* A walk at the frame whose caller its copy lacks. */
struct pk_copy_end {
    struct pk_registers registers;
    struct pk_chain_in_copy chain;
    uint64_t word, word_size; /* the first of the frame, or less than a word */
};

/*
 * Appends the frames of the whole stack. For PK_UNWOUND_COPY, it appends those before `end`. They
 * and `end` have no more bytes than the copy, whose place they may take, in that order.
 */
enum pk_unwound_part pk_known_rules_unwind(const struct pk_known_rules *known,
                                           const struct pk_user_state *state,
                                           pk_unwound_vec *frames, struct pk_copy_end *end);

/* As pk_unwind() would have done with the copy, for a state that has those in its place. */
void pk_unwind_rest(struct pk_namer *namer, const struct pk_user_state *state,
                    struct pk_space *space, pk_unwound_vec *frames, struct pk_walk_end *end);

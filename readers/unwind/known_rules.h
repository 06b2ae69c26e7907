/*
 * The rules by which pk_unwind() has left the frames of one address space, by address. A walk that
 * meets only those needs no file, mapping or runtime. So any thread can make it at any time, and
 * it finds the frames that pk_unwind() would.
 */
#pragma once

#include "format/support/intern.h"
#include "readers/unwind/unwind.h"

struct pk_rule_at {
    uint64_t address;
    struct pk_rule rule;
};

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
};

void pk_known_rules_deinit(struct pk_known_rules *known);

/* Forgets those of another version of the space. */
void pk_known_rules_add(struct pk_known_rules *known, const struct pk_stack_rules *rules);

static inline size_t pk_known_rules_count(const struct pk_known_rules *known)
{
    return known->at_leaf.count + known->at_return.count;
}

/*
 * Appends the frames of the whole stack, in no more bytes than its copy has; or else appends
 * nothing, and returns false.
 */
bool pk_known_rules_unwind(const struct pk_known_rules *known, const struct pk_user_state *state,
                           pk_unwound_vec *frames);

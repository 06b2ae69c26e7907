/* The branch instructions of functions whose code is known, taken or not. */
#pragma once

#include "readers/code/instructions.h"
#include "reporters/model/blocks/named_insns.h"

#define PK_LONGEST_CALL 8U /* bytes */

struct pk_branch_site {
    struct pk_code_place place;
    uint32_t insn, target; /* named, for a conditional branch; 0 for a target outside */
    uint64_t target_offset;
    enum pk_instruction_kind kind;
};

/* Zeroed, it is empty. */
struct pk_branch_sites {
    PK_VEC(struct pk_branch_site) sites; /* in order of place, once sorted */
    struct pk_map decoded;               /* the functions whose sites are all here */
};

void pk_branch_sites_deinit(struct pk_branch_sites *sites);

/* Decodes each function that a jump of the segment leaves from, if the segment has its code. */
void pk_branch_sites_add(struct pk_branch_sites *sites, struct pk_named_insns *insns,
                         const struct pk_dictionary *dictionary);
void pk_branch_sites_sort(struct pk_branch_sites *sites);

/* The last site of the function at or before `place`, or NULL. */
const struct pk_branch_site *pk_branch_site_before(const struct pk_branch_sites *sites,
                                                   struct pk_code_place place);

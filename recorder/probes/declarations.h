/* What a file's DWARF says of the functions that are to be probed. */
#pragma once

#include "recorder/probes/exits.h"

/* Zeroed, it is empty. */
struct pk_declarations {
    PK_VEC(struct pk_inlined_function {
        char *name;
        size_t copies;
        char *caller; /* one of those that have a copy */
    }) inlined;
    PK_VEC(struct pk_declared_function {
        uint64_t entry;
        struct pk_signature signature;
    }) declared;
};

void pk_declarations_deinit(struct pk_declarations *declarations);

/* Adds the inlined copies of whatever `wanted` names, and the signatures of those at `entries`. */
void pk_declarations_read(struct pk_declarations *declarations, const struct pk_program *program,
                          const char *wanted, const pk_u64_vec *entries);

/* All unknown if the function at `entry` was not found. */
struct pk_signature pk_declarations_signature(const struct pk_declarations *declarations,
                                              uint64_t entry);

/*
 * Finds where a function's calls begin and end by reading its code. The kernel's own return probes
 * replace the return address, which breaks exceptions, fibers and Go.
 */
#pragma once

#include "recorder/probes/objects.h"

struct pk_function_probes {
    struct pk_probe *entry, *returns, *jumps;
};

/* The values of a function's own part; see struct pk_interval. */
enum pk_part_kind {
    PK_PART_WHOLE, /* the function, or a clone */
    PK_PART_SPLIT, /* "f.part.0": f calls it, and so do callers that have inlined the rest of f */
    PK_PART_COLD,  /* has no entry */
};

/* The types of a function's arguments and result. A size of 0 is unknown. */
struct pk_signature {
    struct pk_integer_type arguments[PK_CALL_ARGUMENTS], result;
};

/*
 * Adds the sites of `code`, which has its own parts and entries and gains the code that they jump
 * to. `*jumps_away` is set if some calls will end at a jump to code that is not followed.
 */
struct pk_error *pk_function_add_sites(const struct pk_probe_object *object,
                                       struct pk_probed_code *code,
                                       const struct pk_signature *signature,
                                       const struct pk_function_probes *probes,
                                       struct pk_arena *arena, bool *jumps_away);

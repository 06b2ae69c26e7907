/* Turns a function's name, as a user writes it, into probes. */
#pragma once

#include "format/command/near_names.h"
#include "recorder/probes/objects.h"

#define PK_PROBE_SYSTEM "probe"
#define PK_RETURN_SUFFIX "__return"

enum {
    PK_MOST_PROBED_NAMES = 64 /* for one --probe */
};

/*
 * Adds the probes of the functions in `files`, which are open, that `wanted` names. `*found` says
 * whether there were any.
 */
struct pk_error *pk_probe_functions(struct pk_probe_list *list, const pk_probe_object_vec *files,
                                    const char *wanted, bool *found);

/* Refuses `wanted` if the DWARF of `object` has inlined copies of it. */
struct pk_error *pk_refuse_inlined(const struct pk_probe_object *object, const char *wanted);

/* The names last as long as `arena`. */
void pk_offer_function_names(const struct pk_probe_object *object, struct pk_near_names *near,
                             struct pk_arena *arena);

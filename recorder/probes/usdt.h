/* Static probes, which a file lists in its .note.stapsdt section. */
#pragma once

#include "format/command/near_names.h"
#include "recorder/probes/objects.h"

/*
 * Adds the probes of `object`, which is open, that `wanted` names: PROVIDER:NAME or NAME, perhaps
 * globs. Sets `*found` if there are any.
 */
void pk_probe_usdt(struct pk_probe_list *list, const struct pk_probe_object *object,
                   const char *wanted, bool *found);

/* As PROVIDER:NAME. They last as long as `arena`. */
void pk_offer_usdt_names(const struct pk_probe_object *object, struct pk_near_names *near,
                         struct pk_arena *arena);

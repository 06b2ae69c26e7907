/* Sideband that waits, across segments, to see whether its process survives the selection. */
#pragma once

#include "format/support/map.h"

struct pk_sideband_hold {
    struct pk_map processes; /* by pid */
};

void pk_hold_deinit(struct pk_sideband_hold *hold);

/* Without `named` the thread's name is left out, since that thread is not selected. */
void pk_hold_add(struct pk_sideband_hold *hold, const struct pk_dictionary *dictionary,
                 const struct pk_sideband *record, bool named);

/* Writes what is held for the process with this pk_process_key(). */
struct pk_error *pk_hold_release(struct pk_sideband_hold *hold, uint64_t key,
                                 struct pk_writer *writer);

void pk_hold_drop(struct pk_sideband_hold *hold, int32_t pid);

/* Writes a record at once, without its thread's name. */
struct pk_error *pk_write_unnamed(struct pk_writer *writer, const struct pk_dictionary *dictionary,
                                  const struct pk_sideband *record);

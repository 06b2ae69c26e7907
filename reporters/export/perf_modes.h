/*
 * Whether to export an address as the kernel's or the user's. A .pkd does not keep the mode of one
 * that no mapping held, such as a guest's, so it gets a mode in which none holds it either.
 */
#pragma once

#include "readers/process/processes.h"

/* Zeroed, it knows of no mappings. */
struct pk_perf_modes {
    struct pk_processes tasks;
    struct pk_space kernel;
};

void pk_perf_modes_deinit(struct pk_perf_modes *modes);

void pk_perf_modes_follow(struct pk_perf_modes *modes, const struct pk_dictionary *dictionary,
                          const struct pk_sideband *record);

bool pk_perf_modes_in_kernel(struct pk_perf_modes *modes, const struct pk_dictionary *dictionary,
                             uint32_t thread, uint32_t frame);

/*
 * A part of a run may lack the record of a mapping, as pkkeep's later files do. If no record so far
 * maps the frame's address in `record->thread`, makes `*record` a mapping of its page.
 */
bool pk_perf_modes_infer(struct pk_perf_modes *modes, const struct pk_dictionary *dictionary,
                         uint32_t frame, struct pk_sideband *record);

static inline enum pk_object_kind pk_frame_kind(const struct pk_dictionary *dictionary,
                                                uint32_t frame)
{
    return dictionary->objects[dictionary->symbols[dictionary->frames[frame].symbol].object].kind;
}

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

static inline enum pk_object_kind pk_frame_kind(const struct pk_dictionary *dictionary,
                                                uint32_t frame)
{
    return dictionary->objects[dictionary->symbols[dictionary->frames[frame].symbol].object].kind;
}

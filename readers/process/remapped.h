/*
 * Code that a process has copied from a file into anonymous memory at the same address, as loaders
 * do to put it on huge pages. The file still names and unwinds it.
 */
#pragma once

#include "readers/process/processes.h"

/* Whether the kernel's name for a mapping is that of memory into which code may be copied. */
bool pk_may_hold_copy(const char *path);

/*
 * Takes two mappings that a live process has now. If the first is a copy of code from the file of
 * the second, makes it a mapping of that file.
 */
bool pk_remapped_restore(struct pk_mapped_file *copy, const struct pk_mapped_file *neighbour);

/* Likewise for a new mapping, which is not in the space yet. Sets `*mapping` if it is a copy. */
bool pk_remapped_find(struct pk_namer *namer, struct pk_process *process,
                      const struct pk_mapped_file *copy, struct pk_mapping *mapping);

/* Call with a file's mapping, once it is in the space, if it was there before the recording. */
void pk_remapped_find_before(struct pk_namer *namer, struct pk_process *process,
                             const struct pk_mapping *neighbour);

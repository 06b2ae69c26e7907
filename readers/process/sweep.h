/* Keeps a live recording's memory and descriptors to what still runs. */
#pragma once

#include "readers/process/processes.h"

/*
 * Call it now and then, with the time up to which records have been decoded. Every few seconds it
 * frees the tasks that have ended, and lets go of the binaries that no space maps.
 */
void pk_processes_sweep(struct pk_processes *tasks, struct pk_resolver *resolver, uint64_t time_ns);

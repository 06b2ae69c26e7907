/* The files of a process that cannot be unloaded. */
#pragma once

#include "readers/process/processes.h"

typedef PK_VEC(struct pk_binary *) pk_binary_vec;

bool pk_binary_is_among(const pk_binary_vec *binaries, const struct pk_binary *binary);

/* Adds the program, and the libraries that it is linked with. */
void pk_list_linked(struct pk_namer *namer, const struct pk_process *process,
                    pk_binary_vec *linked);

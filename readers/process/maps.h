/* The code that a running process has mapped, from /proc. */
#pragma once

#include "readers/files/mapped_file.h"

/* `file` lasts for the call. */
typedef struct pk_error *pk_mapped_file_visitor(void *context, const struct pk_mapped_file *file);

/*
 * Visits nothing if the thread has ended, or may not be read. A copy of a file's code at its own
 * address is given as a mapping of that file.
 */
struct pk_error *pk_maps_visit_code(int32_t pid, int32_t tid, pk_mapped_file_visitor *visit,
                                    void *context);

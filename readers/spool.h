/* Keeping a stream's bytes, to read them again or out of order. */
#pragma once

#include "format/support/source.h"

/* Copies the rest of `source` to a temporary file, and gives that at its start. */
struct pk_error *pk_spool(struct pk_source *source, int *fd);

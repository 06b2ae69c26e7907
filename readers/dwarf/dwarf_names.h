/* The name of an inlined function, in the form that its symbol would have. */
#pragma once

#include <elfutils/libdw.h>

#include "format/command/output.h"

/* Appends the name of the subprogram or inlined call `die`. Never appends nothing. */
void pk_dwarf_function_name(Dwarf_Die *die, struct pk_output *out);

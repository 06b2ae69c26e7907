/* What may be said of a command line in output that is made to be shared. */
#pragma once

#include "format/pkd.h"

/*
 * The program that the run recorded, without its arguments, which may hold secrets. NULL when the
 * run has no command line; else the caller frees it.
 */
char *pk_program_name(const struct pk_run *run);

/* Names without the parts that change from one build, release or run to the next. */
#pragma once

#include "format/command/output.h"

/*
 * Writes a function's name without compilers' suffixes, symbol versions, Rust's hashes, a BPF
 * program's tag, or a JavaScript function's tier and position.
 */
void pk_stable_function_name(struct pk_output *out, const char *name);

/* Writes an object's name without its numbers: libx.so.1.2 and libx-1.3.so give the same. */
void pk_stable_object_name(struct pk_output *out, const char *name);

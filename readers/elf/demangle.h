/* Readable names for C++, Rust, D and OCaml functions. */
#pragma once

#include "format/command/output.h"

/*
 * Appends the readable form of `linkage`, or returns false and appends nothing when it is not
 * mangled. C++ keeps its parameters, which tell overloads apart, and a compiler's suffix as in
 * "f(int) [clone .isra.0]". Rust loses its hash, which changes from build to build.
 */
bool pk_demangle(const char *linkage, struct pk_output *out);

/* The "h" and 16 digits that end a legacy Rust name, which tell instances apart; or NULL. */
const char *pk_rust_hash(const char *linkage);

enum {
    PK_RUST_HASH_SIZE = 17
};

/*
 * Whether a user who types `wanted` means `name`. Template arguments, parameters, a version, a
 * hash, a compiler's suffix and the first components may each be left out, and `wanted` may be a
 * glob, or the short name that a table shows.
 */
bool pk_name_matches(const char *name, const char *wanted);

/* Whether `name` is of the form "[libsqlite3+0x1a2b0]": only the function's bounds were known. */
bool pk_is_made_up_name(const char *name);

/* Whether `text` is empty, or only what compilers add to a function's copies: ".isra.0.cold". */
bool pk_is_compiler_suffix(const char *text);

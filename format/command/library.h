/* Shared libraries that few runs need, and that are therefore loaded on first use. */
#pragma once

#include "format/support/memory.h"

struct pk_import {
    const char *name; /* NULL ends a list */
    void *variable;   /* a function pointer, to be set */
};

/* A struct member for a library's function, and the entry that fills it. */
#define PK_IMPORTED(function) typeof (&(function))(function)
#define PK_IMPORT(table, function) ((struct pk_import){#function, &(table)->function})

/* The library stays loaded. The build defines its `soname` as PK_SONAME_ and the name after -l. */
struct pk_error *pk_library_import(const char *soname, const struct pk_import *imports);

/* Calling libraries: loading those that few runs need, and noticing when they lack memory. */
#pragma once

#include <errno.h>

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

/*
 * The result of a call that gives 0 or NULL on failure. Libraries report exhausted memory like bad
 * or missing data, which callers pass over; it ends the command here instead. A call that succeeds
 * may leave ENOMEM too, since malloc() has more than one source of memory.
 */
#define PK_CHECK_MEMORY(call)                \
    ({                                       \
        errno = 0;                           \
        __auto_type result_ = (call);        \
        pk_must(result_ || errno != ENOMEM); \
        result_;                             \
    })

/* Frees an error that is passed over, but ends the command if it is one of exhausted memory. */
static inline void pk_error_ignore(struct pk_error *error)
{
    pk_must(!error || error->errnum != ENOMEM);
    pk_error_free(error);
}

/*
 * libdw and libtraceevent use some allocations unchecked. Until the end of the scope, a crash of
 * this thread that follows a failed allocation ends the command as exhausted memory does.
 */
#define PK_EXPECT_UNCHECKED_ALLOCATIONS() \
    PK_CLEANUP(pk_library_leave) __attribute__((unused)) bool was_inside_ = pk_library_enter()

bool pk_library_enter(void);
void pk_library_leave(const bool *was_inside);

/*
 * Scope cleanup, and allocation for commands. libpkd itself reports exhausted memory as an error,
 * through the `try` variants of the containers. Code that only commands link uses the plain
 * variants, which end the command with a message instead.
 */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "format/support/error.h"

#define PK_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PK_MAX(a, b) ((a) > (b) ? (a) : (b))

/* -1, 0 or 1, for comparators. */
#define PK_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* `PK_CLEANUP(pk_map_deinit) struct pk_map map = {0};` */
#define PK_CLEANUP(function) __attribute__((cleanup(function)))
#define PK_AUTO_FREE PK_CLEANUP(pk_free_at)
#define PK_AUTO_CLOSE PK_CLEANUP(pk_close_at)

/* Defines `destroy##_at`, the cleanup of a pointer variable. */
#define PK_DEFINE_CLEANUP(type, destroy)                      \
    static inline void destroy##_at(typeof(type *) *variable) \
    {                                                         \
        destroy(*variable);                                   \
    }

/* Moves a pointer out of a variable that has a cleanup. */
#define PK_TAKE(variable)                \
    ({                                   \
        __auto_type taken_ = (variable); \
        (variable) = NULL;               \
        taken_;                          \
    })

static inline void pk_free_at(void *variable)
{
    free(*(void **)variable);
}

static inline void pk_close_at(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

/* Ends the command by quick_exit(), whose handlers tidy up and print the message. */
__attribute__((noreturn)) void pk_out_of_memory(void);

/* Between these, another thread that runs out of memory waits. For a step that must not be cut. */
void pk_exit_defer(void);
void pk_exit_allow(void);

static inline void pk_must(bool allocated)
{
    if (__builtin_expect(!allocated, 0))
        pk_out_of_memory();
}

/* A hint that all of this is about to be written. It halves the cost of the page faults. */
void pk_prefault(void *memory, size_t size);

/* For memory that may be untouched so far. */
void pk_zero(void *memory, size_t size);

/* Zeroed. */
__attribute__((returns_nonnull)) void *pk_alloc(size_t count, size_t size);
#define PK_NEW(type) ((type *)pk_alloc(1, sizeof(type)))

__attribute__((returns_nonnull)) char *pk_strdup(const char *text);
__attribute__((returns_nonnull)) PK_PRINTF(1, 2) char *pk_format(const char *format, ...);

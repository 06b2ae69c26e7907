/* Making and passing on errors. A message names the cause and, where there is one, the remedy. */
#pragma once

#include "format/pkd.h"

#define PK_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define PK_CONSTRUCTOR __attribute__((returns_nonnull, warn_unused_result))

/* Returns from the calling function when `call` fails. */
#define PK_TRY(call)                         \
    do {                                     \
        struct pk_error *failure_ = (call);  \
        if (__builtin_expect(!!failure_, 0)) \
            return failure_;                 \
    } while (0)

PK_CONSTRUCTOR struct pk_error *pk_error_no_memory(void);
PK_CONSTRUCTOR PK_PRINTF(1, 2) struct pk_error *pk_fail(const char *format, ...);
PK_CONSTRUCTOR PK_PRINTF(1, 2) struct pk_error *pk_fail_usage(const char *format, ...);

/* Appends ": " and the description of `errnum`. */
PK_CONSTRUCTOR PK_PRINTF(2, 3) struct pk_error *pk_fail_errno(int errnum, const char *format, ...);

/* A PK_DAMAGED error. Appends " at byte N" unless `offset` is PK_NO_OFFSET. */
PK_CONSTRUCTOR PK_PRINTF(2, 3) struct pk_error *pk_fail_damaged(uint64_t offset, const char *format,
                                                                ...);

/* Takes `error` and puts "CONTEXT: " before its message. NULL stays NULL. */
PK_PRINTF(2, 3) struct pk_error *pk_error_wrap(struct pk_error *error, const char *format, ...);

PK_CONSTRUCTOR struct pk_error *pk_error_copy(const struct pk_error *error);

/* Takes both and returns the one that matters more: a failure before damage, else the first. */
struct pk_error *pk_error_worst(struct pk_error *first, struct pk_error *second);

/* A line of folded stacks: the frames from the root down, joined by ';', and then a count. */
#pragma once

#include "format/support/scanner.h"

enum pk_count_form {
    PK_COUNT_WHOLE,
    PK_COUNT_FRACTIONAL,
    PK_COUNT_AMBIGUOUS, /* "1,200" is either of two numbers */
    PK_COUNT_TOO_LARGE,
};

struct pk_folded_line {
    struct pk_bytes stack;
    enum pk_count_form form;
    uint64_t count;  /* its whole part */
    double fraction; /* the rest */
};

/* False for a remark, and for a line that does not end in a number. */
bool pk_folded_parse(struct pk_bytes line, struct pk_folded_line *folded);

/* Whether the stack ends in a number of its own, which may be another count. */
bool pk_folded_has_two_counts(const struct pk_folded_line *folded);

/* A title may end in a number too, so the data is sure to begin only at what is no sentence. */
bool pk_folded_begins_data(struct pk_bytes line);

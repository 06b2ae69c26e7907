/* What pkdiff says of a comparison's functions. */
#pragma once

#include "format/support/map.h"
#include "reporters/model/diff/statistics.h"
#include "reporters/view/diff/diff.h"

struct pk_flame;

struct pk_flame_verdict {
    uint32_t event;    /* of the flame */
    uint32_t function; /* 0 for the total */
    bool children;     /* it is of the function's total, and not of its own cost */
    enum pk_verdict verdict;
    double low, high; /* the interval of the change; NAN without one */
};

/* Zeroed, it is empty. */
struct pk_flame_verdicts {
    PK_VEC(struct pk_flame_verdict) list;
    struct pk_map rows; /* of the list, plus 1 */
};

void pk_flame_verdicts_deinit(struct pk_flame_verdicts *verdicts);

/*
 * Reads the inputs of a prepared comparison again, as pkdiff does, for its verdicts and its notes
 * on those that it did not give. The inputs must be pinned.
 */
struct pk_error *pk_flame_judge(struct pk_flame *flame, const pk_input_options_vec *inputs);

/* NULL if there is none. */
const struct pk_flame_verdict *pk_flame_verdicts_find(const struct pk_flame_verdicts *verdicts,
                                                      uint32_t event, uint32_t function,
                                                      bool children);

/* 1 where the cost surely rose, -1 where it surely fell, and else or for NULL 0. */
int pk_flame_verdict_direction(const struct pk_flame_verdict *verdict);

void pk_flame_verdicts_write(const struct pk_flame_verdicts *verdicts, struct pk_output *out);

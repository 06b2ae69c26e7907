/* What pkdiff says of a comparison's functions. */
#pragma once

#include "reporters/view/diff/diff.h"

struct pk_flame;

struct pk_flame_verdict {
    uint32_t event;    /* of the flame */
    uint32_t function; /* 0 for the total */
    bool children;     /* it is of the function's total, and not of its own cost */
    const char *name;
    double low, high; /* the interval of the change; NAN without one */
};

/* Zeroed, it is empty. */
struct pk_flame_verdicts {
    PK_VEC(struct pk_flame_verdict) list;
    pk_text_vec notes; /* on verdicts that were not given */
    struct pk_arena arena;
};

void pk_flame_verdicts_deinit(struct pk_flame_verdicts *verdicts);

/* Reads the inputs of a prepared comparison again, as pkdiff does. They must be pinned. */
struct pk_error *pk_flame_judge(struct pk_flame_verdicts *verdicts, const struct pk_flame *flame,
                                const pk_input_options_vec *inputs);

void pk_flame_verdicts_write(const struct pk_flame_verdicts *verdicts, struct pk_output *out);

/* The names most like one that a user gave in vain, for the message about it. */
#pragma once

#include "format/command/output.h"

#define PK_NEAR_NAMES 5U

/* Zeroed but for `wanted`, it has none. */
struct pk_near_names {
    const char *wanted;
    size_t count;
    struct pk_near_name {
        const char *name;
        size_t distance;
    } nearest[PK_NEAR_NAMES];
};

/* `name` must outlive `near`. It may be offered more than once. */
void pk_near_names_offer(struct pk_near_names *near, const char *name);

/* The nearest first, with ", " between. */
void pk_near_names_print(const struct pk_near_names *near, struct pk_output *out);

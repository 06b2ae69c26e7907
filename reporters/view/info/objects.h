/* The objects that a recording's samples use, and how well each is named. */
#pragma once

#include "filters/select/scan.h"
#include "format/support/intern.h"

#define PK_OBJECT_CENSUS_WANTS (PK_WANT_STACK | PK_WANT_BRANCHES | PK_WANT_NAMES)

struct pk_object_use {
    const char *name, *path, *build_id, *problem; /* NULL when there is none */
    enum pk_naming naming;
    uint64_t samples; /* taken in the object itself */
};

/* Zeroed, it is empty. */
struct pk_object_census {
    PK_VEC(struct pk_object_use) objects; /* after END, those with most samples first */

    struct pk_strings texts;
    struct pk_rows identities;

    /* For the open segment. */
    pk_u64_vec samples_of_stack;
    pk_u8_vec jump_is_used;
};

void pk_object_census_deinit(struct pk_object_census *census);

/* Takes every step of a scan. */
void pk_object_census_add(struct pk_object_census *census, const struct pk_step *step);

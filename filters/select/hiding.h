/*
 * --hide, for samples: a copy of the input's dictionary without the hidden functions. It has rows
 * that the input lacks, so its ids are its own, except for those of threads and jumps.
 */
#pragma once

#include "filters/select/patterns.h"

struct pk_hider;

/* `patterns` must outlive it. */
struct pk_hider *pk_hider_create(struct pk_patterns *patterns);
void pk_hider_destroy(struct pk_hider *hider);

/* The copy. Its address never changes. */
const struct pk_dictionary *pk_hider_dictionary(const struct pk_hider *hider);

/*
 * Brings the copy up to date, and gives the copy's ids to `batch`, which may be NULL. The patterns
 * must be up to date, and the input read with PK_WANT_LINES and PK_WANT_SETTLED.
 */
void pk_hider_apply(struct pk_hider *hider, const struct pk_dictionary *input,
                    struct pk_batch *batch);

/* Call when the segment's ids have lapsed. */
void pk_hider_forget(struct pk_hider *hider);

/* Tells the records that several parts of a run share from those that merely look alike. */
#pragma once

#include "format/codec/batch_iter.h"
#include "format/support/map.h"

struct pk_duplicates {
    uint64_t instant_ns;
    struct pk_map of_instant; /* records in their place in time, which meet at that instant */
    struct pk_map of_run;     /* those that parts may hold in different places */
};

void pk_duplicates_deinit(struct pk_duplicates *duplicates);

/*
 * Whether to write this record. Each is written as often as the part with most copies has it. No
 * other part's next record is before `others_ns`. `dictionary` is NULL if all have the same ids.
 */
bool pk_duplicates_admit(struct pk_duplicates *duplicates, size_t part,
                         const struct pk_dictionary *dictionary, const struct pk_batch *batch,
                         const struct pk_batch_iter *at, uint64_t others_ns);

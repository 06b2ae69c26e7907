/* Prints a long list of items on every core, with the bytes that one would give. */
#pragma once

#include "format/command/jobs.h"
#include "format/command/output.h"

/* A stretch of the list. */
struct pk_share {
    size_t first, end;
    size_t most_bytes;
    struct pk_output *out;
};

static inline bool pk_share_is_full(const struct pk_share *share)
{
    return share->out->text.count > share->most_bytes;
}

/* Set the first two fields, and zero the rest. It learns from one list how to cut the next. */
struct pk_split {
    /*
     * Prints from `first`, and returns where it stopped: at `end`, or once the share is full. No
     * item's text may depend on the items before it. `core` is as for a job.
     */
    size_t (*print)(void *context, size_t core, const struct pk_share *share);
    void *context;

    struct pk_share_job *jobs;
    size_t items_printed;
    size_t stride; /* items in a share */
};

void pk_split_deinit(struct pk_split *split);

/* Whether a list this long would go to other cores. If not, `core` will be 0. */
bool pk_split_would_share(const struct pk_split *split, size_t count);

void pk_split_print(struct pk_split *split, size_t count, struct pk_output *out);

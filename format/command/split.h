/* Prints a long list of items on two threads, with the bytes that one would give. */
#pragma once

#include "format/command/output.h"
#include "format/command/thread.h"

/* Align what each thread writes to so, or they fight over the cache lines between them. */
#define PK_THREAD_ALIGNED _Alignas(128)

/* One thread's share. Its ranges only move forward, until the next list. */
struct pk_share {
    /* Prints from `first`, and returns where it stopped: at `end`, or once the share is full. */
    size_t (*print)(const struct pk_share *share);
    void *context;
    struct pk_output *out;

    size_t first, end;
    size_t most_bytes;
};

static inline bool pk_share_is_full(const struct pk_share *share)
{
    return share->out->text.count > share->most_bytes;
}

/* The caller sets the first three fields of each share. The second writes to memory. */
struct pk_split {
    struct pk_share own, other;

    struct pk_worker worker;
    size_t stride; /* items in each share of a round */
};

void pk_split_deinit(struct pk_split *split);

/* Into the output of `own`. No item's text may depend on the items before it. */
void pk_split_print(struct pk_split *split, size_t count);

/* With `own` only. */
void pk_split_print_alone(struct pk_split *split, size_t count);

/* Finds the blob at an address, and keeps those that have been read. */
#pragma once

#include "readers/runtimes/hotspot/blob.h"

static inline bool pk_jvm_has_code(const struct pk_jvm *jvm, uint64_t address)
{
    return address >= jvm->low && address < jvm->high;
}

/* What was there at the sample's time, or NULL. It lasts until the next pk_jvm_tidy(). */
struct pk_jvm_blob *pk_jvm_blob_at(struct pk_jvm *jvm, uint64_t address);

/* Frees blobs that have been replaced. If too much is kept, or `all`, forgets blobs and methods. */
void pk_jvm_tidy(struct pk_jvm *jvm, bool all);

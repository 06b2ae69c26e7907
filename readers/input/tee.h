/*
 * Lets two readers on one thread each read all of a source, at their own pace. Of a stream, the
 * bytes between the two are held: PK_TEE_MEMORY in memory, and the rest in a file in TMPDIR.
 */
#pragma once

#include "format/support/source.h"

#define PK_TEE_MEMORY (32U << 20)

struct pk_tee;

/* Reads on from where `source` is. It stays the caller's, and is the tee's to read. */
struct pk_tee *pk_tee_create(struct pk_source *source);
void pk_tee_destroy(struct pk_tee *tee);

/* `side` is 0 or 1. */
struct pk_source *pk_tee_side(struct pk_tee *tee, unsigned side);

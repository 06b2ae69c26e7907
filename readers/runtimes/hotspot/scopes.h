/* A compiled method's debug information: which methods and lines its instructions came from. */
#pragma once

#include "readers/runtimes/hotspot/blob.h"

/*
 * Reads the scopes, and every method that they name, which may be gone when a later sample needs
 * it. `head` is a copy of the nmethod.
 */
bool pk_jvm_scopes_read(struct pk_jvm *jvm, struct pk_bytes head, struct pk_jvm_blob *blob);

/* Whether the compiler described this very address, as it does a call's return address. */
bool pk_jvm_is_described(const struct pk_jvm_blob *blob, uint64_t address);

/* The frame of an instruction, or of the call that returns to `address`. */
const struct pk_runtime_frame *pk_jvm_compiled_frame(const struct pk_jvm *jvm,
                                                     struct pk_jvm_blob *blob, uint64_t address,
                                                     bool is_return);

/* The few sequences of generated code that tell where a return address is. */
#pragma once

#include "readers/runtimes/hotspot/blob.h"

/* Whether the code at `address` begins with `pattern`: bytes in hex, with ".." for any. */
bool pk_jvm_code_is(const struct pk_jvm_blob *blob, uint64_t address, const char *pattern);

/* Where the pattern first occurs in a routine, or 0. */
uint64_t pk_jvm_code_find(const struct pk_jvm_blob *blob, const struct pk_jvm_routine *routine,
                          const char *pattern);

/* Whether a call returns to `address`. `*target` is 0 unless the code states it. */
bool pk_jvm_follows_call(const struct pk_jvm_blob *blob, uint64_t address, uint64_t *target);

/* Whether a compiled method is passing one of its own calls on to the interpreter. */
bool pk_jvm_is_call_stub(const struct pk_jvm_blob *blob, uint64_t address);

enum pk_jvm_frame_state {
    PK_JVM_NO_FRAME,    /* the return address is on top of the stack */
    PK_JVM_RBP_PUSHED,  /* the caller's rbp is, with the return address above */
    PK_JVM_RBP_UNSAVED, /* the frame has its full size, but rbp is still the caller's */
    PK_JVM_IN_FRAME,    /* or the code does not say */
};

/* Before the instruction at `address` runs. */
enum pk_jvm_frame_state pk_jvm_frame_state(const struct pk_jvm_blob *blob, uint64_t address);

/* How much a compiled method's slow path, such as a collector's barrier, adds to the frame here. */
uint64_t pk_jvm_spilled_bytes(const struct pk_jvm_blob *blob, uint64_t address);

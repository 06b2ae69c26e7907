/* A copy of one piece of the code cache: a compiled method, the interpreter, or stubs. */
#pragma once

#include "readers/runtimes/hotspot/methods.h"

enum pk_jvm_blob_kind {
    PK_JVM_COMPILED,
    PK_JVM_INTERPRETER,
    PK_JVM_ADAPTERS,  /* between the calling conventions of those two */
    PK_JVM_FRAMELESS, /* passes a call on */
    PK_JVM_STUBS,
};

/* A place in a method, which may be inlined in another scope. */
struct pk_jvm_scope {
    const struct pk_jvm_method *method;
    uint32_t bci;
    uint32_t caller;                          /* an index plus 1, or 0 */
    const struct pk_runtime_frame *frames[2]; /* exact and approximate, once they are needed */
};

/* The code that ends at `offset` belongs to this scope. */
struct pk_jvm_scope_end {
    uint32_t offset, scope;
};

/* A stub, or a part of the interpreter. */
struct pk_jvm_routine {
    uint64_t begin, end;
    const char *name;
};

struct pk_jvm_blob {
    enum pk_jvm_blob_kind kind;
    const char *name;
    uint64_t begin, end; /* with its header */
    uint64_t code_begin;
    pk_u8_vec code;
    uint64_t frame_size; /* with the return address; 0 if it is not fixed */

    uint64_t identity;         /* differs from that of any other blob at this address */
    uint64_t from_ns;          /* a sample before this may have been in other code */
    uint64_t seen_ns, read_ns; /* when it was first and last seen */
    bool may_grow;             /* the JVM may not have finished generating it */

    PK_VEC(struct pk_jvm_routine) routines; /* ascending */

    /* Of a compiled method. */
    const struct pk_jvm_method *method;
    uint64_t entry, frame_complete, stubs;
    uint64_t deopt_handlers[2];
    uint64_t original_pc; /* where in its frame a deoptimised call keeps its return address */
    PK_VEC(struct pk_jvm_scope) scopes;
    PK_VEC(struct pk_jvm_scope_end) scope_ends; /* ascending */
};

/* The identity of the blob whose header is at `begin`, or 0 if none is in use there. */
uint64_t pk_jvm_blob_identify(const struct pk_jvm *jvm, uint64_t begin);

/* NULL if it cannot be read, makes no sense, or changed meanwhile. */
struct pk_jvm_blob *pk_jvm_blob_read(struct pk_jvm *jvm, uint64_t begin);
void pk_jvm_blob_destroy(struct pk_jvm_blob *blob);

/* About how much memory it takes. */
size_t pk_jvm_blob_bytes(const struct pk_jvm_blob *blob);

/* Its code from `address` on; empty outside it. */
struct pk_bytes pk_jvm_blob_code(const struct pk_jvm_blob *blob, uint64_t address);

/* Or NULL. */
const struct pk_jvm_routine *pk_jvm_blob_routine(const struct pk_jvm_blob *blob, uint64_t address);

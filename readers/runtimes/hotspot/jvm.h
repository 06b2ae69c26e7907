/*
 * One JVM, as far as it has been read.
 *
 * It is read some time after a sample was taken, and meanwhile it may have freed code or classes
 * and put others at their addresses. So all that is kept says for which times it holds.
 */
#pragma once

#include "format/support/cursor.h"
#include "readers/runtimes/hotspot/layout.h"
#include "readers/runtimes/runtime.h"

enum {
    PK_JVM_MOST_HEAPS = 8,
    /* What was last seen this long before a sample says nothing about it. */
    PK_JVM_RECENT_NS = 1000000000,
};

struct pk_jvm_heap {
    uint64_t low, high, segment_map;
    uint32_t segment_shift;
};

struct pk_jvm {
    struct pk_jvm_symbols symbols;
    struct pk_jvm_layout layout;
    struct pk_runtime_target *target; /* at the sample being decoded */
    bool exact_scopes;                /* it runs with DebugNonSafepoints */

    uint64_t low, high; /* of the code cache */
    struct pk_jvm_heap heaps[PK_JVM_MOST_HEAPS];
    uint64_t call_stub_return;

    /*
     * The count of unloaded classes, which rises before their memory is freed. In a JVM without
     * counters, that of full collections stands in for it, and misses concurrent unloading.
     */
    bool counts_classes;
    uint64_t unloaded_at;
    uint32_t unloaded;
    uint64_t polled_ns;
    uint64_t unloading_ns; /* when it was last seen to have risen; or 0 */

    struct pk_map methods;                /* by address */
    struct pk_arena arena;                /* holds them, and all names */
    PK_VEC(struct pk_jvm_blob *) blobs;   /* ascending, without overlap */
    PK_VEC(struct pk_jvm_blob *) retired; /* which the current step may still point at */
    size_t blob_bytes;
};

/* Finds the code cache, given the layout. False if there is none yet. */
bool pk_jvm_start(struct pk_jvm *jvm);

/* Brings `unloading_ns` up to date. */
void pk_jvm_poll(struct pk_jvm *jvm);

/* A little-endian field of `size` bytes in a copy of a structure; 0 if it lies outside. */
uint64_t pk_jvm_field(struct pk_bytes copy, uint64_t offset, size_t size);

/* A number of the compressed streams that hold scopes and line tables. */
uint32_t pk_jvm_number(const struct pk_jvm *jvm, struct pk_cursor *stream);

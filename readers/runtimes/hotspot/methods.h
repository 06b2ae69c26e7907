/* Java methods: their names, source files and lines. */
#pragma once

#include "readers/runtimes/hotspot/jvm.h"

struct pk_jvm_line {
    uint16_t bci, line;
};

/* It never changes, and lasts as long as the JVM's arena. */
struct pk_jvm_method {
    const char *name; /* java.util.HashMap.put */
    const char *file; /* java/util/HashMap.java, or NULL */
    uint64_t bytecodes, pool_cache;
    uint32_t bytecode_size;
    uint32_t line_count;
    const struct pk_jvm_line *lines;
};

/*
 * The method that is at an address at `time_ns`, or NULL. Before `*from_ns` it may have been
 * another.
 */
const struct pk_jvm_method *pk_jvm_method_at(struct pk_jvm *jvm, uint64_t address, uint64_t time_ns,
                                             uint64_t *from_ns);

/* The line of a bytecode index, or 0. */
uint32_t pk_jvm_method_line(const struct pk_jvm_method *method, uint32_t bci);

/* The interned frame of a method, with a source chain that ends in it. */
const struct pk_runtime_frame *pk_jvm_method_frame(const struct pk_jvm *jvm,
                                                   const struct pk_jvm_method *method,
                                                   const struct pk_source_link *source,
                                                   bool approximate);

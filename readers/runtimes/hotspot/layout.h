/* Where a HotSpot JVM keeps things, from the tables that it exports for debuggers. */
#pragma once

#include "readers/process/memory.h"

/* Addresses in the process of libjvm's variables. */
struct pk_jvm_symbols {
    uint64_t structs, types;
    uint64_t stub_list; /* 0 in a stripped library */
};

/* Offsets of fields, addresses of static ones, and sizes. What a version lacks is 0. */
struct pk_jvm_layout {
    uint32_t version;
    uint64_t version_at;

    uint64_t heaps_at, low_bound_at, high_bound_at, array_length, array_data;
    uint64_t heap_memory, heap_segment_map, heap_segment_shift, space_low, space_high;
    uint64_t block_size, block_used;

    uint64_t blob_size, blob_name, blob_frame_words, blob_frame_complete;
    uint64_t compile_id, method, original_pc, stubs, scopes_pcs;
    /* Up to 21, an nmethod is one block, and holds addresses. */
    uint64_t code_begin, code_end, verified_entry, deopt_handler, deopt_mh_handler;
    uint64_t metadata, scopes_data_begin, dependencies;
    /* In 25 it holds offsets, and its debug information lies outside the code cache. */
    uint64_t code_offset, data_offset, verified_entry_offset, deopt_offset, deopt_mh_offset;
    uint64_t mutable_data, mutable_size, relocation_size, immutable_data, immutable_size;
    uint64_t scopes_data;
    uint64_t pc_desc_size, pc_desc_offset, pc_desc_scope;

    uint64_t const_method, const_method_size, const_method_words, const_method_flags;
    uint64_t constants, code_size, name_index;
    uint64_t pool_size, pool_holder, pool_cache, pool_length, pool_source_index;
    uint64_t class_name, class_source_index, symbol_length, symbol_body;

    uint64_t interpreter_at, queue_buffer, queue_end, codelet_size, codelet_description;
    uint64_t call_stub_return_at;

    uint64_t java_heap_at, collections;
    uint64_t flags_at, flag_count_at, flag_size, flag_name, flag_address;
    uint64_t counters_at, counters_first, counters_count, counter_size, counter_name, counter_data;
};

enum pk_jvm_support {
    PK_JVM_SUPPORTED,
    PK_JVM_UNREADABLE,
    PK_JVM_UNKNOWN, /* `version` is set if the JVM gives one */
};

/* The JVM must have begun to run generated code. */
enum pk_jvm_support pk_jvm_layout_read(struct pk_jvm_layout *layout, struct pk_memory *memory,
                                       const struct pk_jvm_symbols *symbols);

/* Whether a Boolean -XX option is on. */
bool pk_jvm_flag(const struct pk_jvm_layout *layout, struct pk_memory *memory, const char *name);

/* The address of a 64-bit counter of those that jstat shows, or 0. */
uint64_t pk_jvm_counter(const struct pk_jvm_layout *layout, struct pk_memory *memory,
                        const char *name);

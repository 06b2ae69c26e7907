#include "readers/runtimes/hotspot/layout.h"

#include <string.h>

#include "format/support/memory.h"

enum {
    NAME_SIZE = 64,
    MOST_ENTRIES = 8192, /* in any of the JVM's tables */
};

/* The versions that need a row. */
enum {
    V11 = 1,
    V17 = 2,
    V21 = 4,
    V25 = 8,
    TO_21 = V11 | V17 | V21,
    ALL = TO_21 | V25,
};

/* Without a field, a row asks for the type's size. */
#define ROW(member, versions, type, field)                            \
    {                                                                 \
        offsetof(struct pk_jvm_layout, member), versions, type, field \
    }

static const struct row {
    uint16_t member;
    uint8_t versions;
    const char *type, *field;
} ROWS[] = {
    ROW(version_at, ALL, "Abstract_VM_Version", "_vm_major_version"),
    ROW(heaps_at, ALL, "CodeCache", "_heaps"),
    ROW(low_bound_at, ALL, "CodeCache", "_low_bound"),
    ROW(high_bound_at, ALL, "CodeCache", "_high_bound"),
    ROW(array_length, V11, "GenericGrowableArray", "_len"),
    ROW(array_length, ALL & ~V11, "GrowableArrayBase", "_len"),
    ROW(array_data, ALL, "GrowableArray<int>", "_data"),
    ROW(heap_memory, ALL, "CodeHeap", "_memory"),
    ROW(heap_segment_map, ALL, "CodeHeap", "_segmap"),
    ROW(heap_segment_shift, ALL, "CodeHeap", "_log2_segment_size"),
    ROW(space_low, ALL, "VirtualSpace", "_low"),
    ROW(space_high, ALL, "VirtualSpace", "_high_boundary"),
    ROW(block_size, ALL, "HeapBlock", NULL),
    ROW(block_used, ALL, "HeapBlock::Header", "_used"),
    ROW(blob_size, ALL, "CodeBlob", "_size"),
    ROW(blob_name, ALL, "CodeBlob", "_name"),
    ROW(blob_frame_words, ALL, "CodeBlob", "_frame_size"),
    ROW(blob_frame_complete, ALL, "CodeBlob", "_frame_complete_offset"),
    ROW(compile_id, ALL, "nmethod", "_compile_id"),
    ROW(method, TO_21, "CompiledMethod", "_method"),
    ROW(method, V25, "nmethod", "_method"),
    ROW(original_pc, ALL, "nmethod", "_orig_pc_offset"),
    ROW(stubs, ALL, "nmethod", "_stub_offset"),
    ROW(scopes_pcs, ALL, "nmethod", "_scopes_pcs_offset"),
    ROW(code_begin, TO_21, "CodeBlob", "_code_begin"),
    ROW(code_end, TO_21, "CodeBlob", "_code_end"),
    ROW(verified_entry, TO_21, "nmethod", "_verified_entry_point"),
    ROW(deopt_handler, TO_21, "CompiledMethod", "_deopt_handler_begin"),
    ROW(deopt_mh_handler, TO_21, "CompiledMethod", "_deopt_mh_handler_begin"),
    ROW(metadata, TO_21, "nmethod", "_metadata_offset"),
    ROW(scopes_data_begin, TO_21, "CompiledMethod", "_scopes_data_begin"),
    ROW(dependencies, TO_21, "nmethod", "_dependencies_offset"),
    ROW(code_offset, V25, "CodeBlob", "_code_offset"),
    ROW(data_offset, V25, "CodeBlob", "_data_offset"),
    ROW(verified_entry_offset, V25, "nmethod", "_verified_entry_offset"),
    ROW(deopt_offset, V25, "nmethod", "_deopt_handler_offset"),
    ROW(deopt_mh_offset, V25, "nmethod", "_deopt_mh_handler_offset"),
    ROW(mutable_data, V25, "CodeBlob", "_mutable_data"),
    ROW(mutable_size, V25, "CodeBlob", "_mutable_data_size"),
    ROW(relocation_size, V25, "CodeBlob", "_relocation_size"),
    ROW(immutable_data, V25, "nmethod", "_immutable_data"),
    ROW(immutable_size, V25, "nmethod", "_immutable_data_size"),
    ROW(scopes_data, V25, "nmethod", "_scopes_data_offset"),
    ROW(pc_desc_size, ALL, "PcDesc", NULL),
    ROW(pc_desc_offset, ALL, "PcDesc", "_pc_offset"),
    ROW(pc_desc_scope, ALL, "PcDesc", "_scope_decode_offset"),
    ROW(const_method, ALL, "Method", "_constMethod"),
    ROW(const_method_size, ALL, "ConstMethod", NULL),
    ROW(const_method_words, ALL, "ConstMethod", "_constMethod_size"),
    ROW(const_method_flags, V11 | V17, "ConstMethod", "_flags"),
    ROW(const_method_flags, V21 | V25, "ConstMethod", "_flags._flags"),
    ROW(constants, ALL, "ConstMethod", "_constants"),
    ROW(code_size, ALL, "ConstMethod", "_code_size"),
    ROW(name_index, ALL, "ConstMethod", "_name_index"),
    ROW(pool_size, ALL, "ConstantPool", NULL),
    ROW(pool_holder, ALL, "ConstantPool", "_pool_holder"),
    ROW(pool_cache, ALL, "ConstantPool", "_cache"),
    ROW(pool_length, ALL, "ConstantPool", "_length"),
    ROW(pool_source_index, ALL & ~V11, "ConstantPool", "_source_file_name_index"),
    ROW(class_source_index, V11, "InstanceKlass", "_source_file_name_index"),
    ROW(class_name, ALL, "Klass", "_name"),
    ROW(symbol_length, ALL, "Symbol", "_length"),
    ROW(symbol_body, ALL, "Symbol", "_body"),
    ROW(interpreter_at, ALL, "AbstractInterpreter", "_code"),
    ROW(queue_buffer, ALL, "StubQueue", "_stub_buffer"),
    ROW(queue_end, ALL, "StubQueue", "_queue_end"),
    ROW(codelet_size, ALL, "InterpreterCodelet", "_size"),
    ROW(codelet_description, ALL, "InterpreterCodelet", "_description"),
    ROW(call_stub_return_at, ALL, "StubRoutines", "_call_stub_return_address"),
    ROW(java_heap_at, ALL, "Universe", "_collectedHeap"),
    ROW(collections, ALL, "CollectedHeap", "_total_collections"),
    ROW(flags_at, ALL, "JVMFlag", "flags"),
    ROW(flag_count_at, ALL, "JVMFlag", "numFlags"),
    ROW(flag_size, ALL, "JVMFlag", NULL),
    ROW(flag_name, ALL, "JVMFlag", "_name"),
    ROW(flag_address, ALL, "JVMFlag", "_addr"),
    ROW(counters_at, ALL, "PerfMemory", "_prologue"),
    ROW(counters_first, ALL, "PerfDataPrologue", "entry_offset"),
    ROW(counters_count, ALL, "PerfDataPrologue", "num_entries"),
    ROW(counter_size, ALL, "PerfDataEntry", "entry_length"),
    ROW(counter_name, ALL, "PerfDataEntry", "name_offset"),
    ROW(counter_data, ALL, "PerfDataEntry", "data_offset"),
};

/* The entries of gHotSpotVMStructs and gHotSpotVMTypes. One without a type ends each. */
struct field_entry {
    uint64_t type, field, field_type;
    uint32_t is_static, padding;
    uint64_t offset, address;
};

struct type_entry {
    uint64_t type, superclass;
    uint32_t traits[4];
    uint64_t size;
};

struct survey {
    struct pk_jvm_layout *layout;
    struct pk_memory *memory;
    bool found[PK_COUNT(ROWS)];
};

/* `field_at` is 0 for a size. */
static void note(struct survey *survey, uint64_t type_at, uint64_t field_at, uint64_t value)
{
    char type[NAME_SIZE], field[NAME_SIZE] = "";
    pk_memory_text(survey->memory, type_at, type, sizeof type);
    for (size_t i = 0; i < PK_COUNT(ROWS); i++) {
        if (!ROWS[i].field != !field_at || strcmp(ROWS[i].type, type) != 0)
            continue;
        if (field_at && !*field)
            pk_memory_text(survey->memory, field_at, field, sizeof field);
        if (strcmp(ROWS[i].field ?: "", field) == 0) {
            memcpy((char *)survey->layout + ROWS[i].member, &value, sizeof value);
            survey->found[i] = true;
        }
    }
}

static void read_fields(struct survey *survey, uint64_t table)
{
    struct field_entry entry;
    for (size_t i = 0; i < MOST_ENTRIES; i++) {
        pk_memory_read(survey->memory, table + i * sizeof entry, &entry, sizeof entry);
        if (!entry.type || !entry.field)
            return;
        note(survey, entry.type, entry.field, entry.is_static ? entry.address : entry.offset);
    }
}

static void read_sizes(struct survey *survey, uint64_t table)
{
    struct type_entry entry;
    for (size_t i = 0; i < MOST_ENTRIES; i++) {
        pk_memory_read(survey->memory, table + i * sizeof entry, &entry, sizeof entry);
        if (!entry.type)
            return;
        note(survey, entry.type, 0, entry.size);
    }
}

/* The tables do not describe encodings or generated code, so only known versions will do. */
static unsigned bit_of(uint32_t version)
{
    return version == 11   ? V11
           : version == 17 ? V17
           : version == 21 ? V21
           : version == 25 ? V25
                           : 0;
}

enum pk_jvm_support pk_jvm_layout_read(struct pk_jvm_layout *layout, struct pk_memory *memory,
                                       const struct pk_jvm_symbols *symbols)
{
    *layout = (struct pk_jvm_layout){0};
    struct survey survey = {layout, memory, {0}};
    read_fields(&survey, pk_memory_u64(memory, symbols->structs));
    read_sizes(&survey, pk_memory_u64(memory, symbols->types));
    layout->version = pk_memory_u32(memory, layout->version_at);
    /* Last, since the process may have ended meanwhile. */
    if (!pk_memory_u64(memory, symbols->structs))
        return PK_JVM_UNREADABLE;
    unsigned bit = bit_of(layout->version);
    for (size_t i = 0; i < PK_COUNT(ROWS); i++)
        if (ROWS[i].versions & bit && !survey.found[i])
            return PK_JVM_UNKNOWN;
    return bit ? PK_JVM_SUPPORTED : PK_JVM_UNKNOWN;
}

static bool is_named(struct pk_memory *memory, uint64_t address, const char *name)
{
    char text[NAME_SIZE];
    return pk_memory_text(memory, address, text, sizeof text) && strcmp(text, name) == 0;
}

bool pk_jvm_flag(const struct pk_jvm_layout *layout, struct pk_memory *memory, const char *name)
{
    uint64_t flag = pk_memory_u64(memory, layout->flags_at);
    uint64_t count = pk_memory_u64(memory, layout->flag_count_at);
    for (size_t i = 0; i < PK_MIN(count, MOST_ENTRIES); i++, flag += layout->flag_size) {
        uint8_t value;
        if (is_named(memory, pk_memory_u64(memory, flag + layout->flag_name), name))
            return pk_memory_read(memory, pk_memory_u64(memory, flag + layout->flag_address),
                                  &value, sizeof value) &&
                   value;
    }
    return false;
}

uint64_t pk_jvm_counter(const struct pk_jvm_layout *layout, struct pk_memory *memory,
                        const char *name)
{
    uint64_t head = pk_memory_u64(memory, layout->counters_at);
    uint32_t count = head ? pk_memory_u32(memory, head + layout->counters_count) : 0;
    uint64_t entry = head + pk_memory_u32(memory, head + layout->counters_first);
    for (size_t i = 0; i < PK_MIN(count, MOST_ENTRIES); i++) {
        if (is_named(memory, entry + pk_memory_u32(memory, entry + layout->counter_name), name))
            return entry + pk_memory_u32(memory, entry + layout->counter_data);
        entry += pk_memory_u32(memory, entry + layout->counter_size);
    }
    return 0;
}

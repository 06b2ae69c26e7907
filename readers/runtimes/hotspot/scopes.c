#include "readers/runtimes/hotspot/scopes.h"

#include <assert.h>

enum {
    MOST_SECTION_BYTES = 4 << 20,
    MOST_DEPTH = 256,
};

struct section {
    uint64_t begin, end;
    pk_u8_vec bytes;
};

struct scope_reader {
    struct pk_jvm *jvm;
    struct pk_jvm_blob *blob;
    struct section pcs, data, metadata;
    struct pk_map by_offset; /* in `data`: a scope's index plus 1 */
};

static void scope_reader_deinit(struct scope_reader *reader)
{
    pk_vec_free(&reader->pcs.bytes);
    pk_vec_free(&reader->data.bytes);
    pk_vec_free(&reader->metadata.bytes);
    pk_map_deinit(&reader->by_offset);
}

/* ---- Reading ---- */

static void locate_sections(struct scope_reader *reader, struct pk_bytes head)
{
    const struct pk_jvm_layout *layout = &reader->jvm->layout;
    if (layout->immutable_data) {
        uint64_t fixed = pk_jvm_field(head, layout->immutable_data, 8);
        uint64_t changing = pk_jvm_field(head, layout->mutable_data, 8);
        reader->pcs.begin = fixed + pk_jvm_field(head, layout->scopes_pcs, 4);
        reader->pcs.end = reader->data.begin = fixed + pk_jvm_field(head, layout->scopes_data, 4);
        reader->data.end = fixed + pk_jvm_field(head, layout->immutable_size, 4);
        reader->metadata.begin = changing + pk_jvm_field(head, layout->relocation_size, 4);
        reader->metadata.end = changing + pk_jvm_field(head, layout->mutable_size, 4);
        return;
    }
    uint64_t begin = reader->blob->begin;
    reader->metadata.begin = begin + pk_jvm_field(head, layout->metadata, 4);
    reader->metadata.end = reader->data.begin = pk_jvm_field(head, layout->scopes_data_begin, 8);
    reader->data.end = reader->pcs.begin = begin + pk_jvm_field(head, layout->scopes_pcs, 4);
    reader->pcs.end = begin + pk_jvm_field(head, layout->dependencies, 4);
}

static bool read_section(const struct scope_reader *reader, struct section *section)
{
    uint64_t size = section->end - section->begin;
    if (size > PK_MIN(MOST_SECTION_BYTES, reader->jvm->target->memory.budget))
        return false;
    pk_vec_extend(&section->bytes, size);
    return !size ||
           pk_memory_read(&reader->jvm->target->memory, section->begin, section->bytes.items, size);
}

static struct pk_bytes bytes_of(const struct section *section)
{
    return (struct pk_bytes){(const char *)section->bytes.items, section->bytes.count};
}

/* Returns its index plus 1, or 0. A scope is its caller's offset, a method and a bytecode index. */
static uint32_t read_scope(struct scope_reader *reader, uint32_t offset, unsigned depth)
{
    uint32_t known = (uint32_t)pk_map_get(&reader->by_offset, offset);
    if (known || depth == MOST_DEPTH)
        return known;
    struct pk_cursor stream = pk_cursor_over(reader->data.bytes.items, reader->data.bytes.count, 0);
    pk_cursor_take(&stream, offset);
    uint32_t caller_offset = pk_jvm_number(reader->jvm, &stream);
    uint64_t slot = (pk_jvm_number(reader->jvm, &stream) - UINT64_C(1)) * sizeof(uint64_t);
    uint32_t bci = pk_jvm_number(reader->jvm, &stream); /* plus 1; 0 is the method's entry */
    if (stream.failed)
        return 0;
    uint64_t from_ns;
    struct pk_jvm_scope scope = {
        pk_jvm_method_at(reader->jvm, pk_jvm_field(bytes_of(&reader->metadata), slot, 8),
                         reader->blob->read_ns, &from_ns),
        .bci = bci ? bci - 1 : 0,
        .caller = caller_offset ? read_scope(reader, caller_offset, depth + 1) : 0,
    };
    if (!scope.method || (caller_offset && !scope.caller))
        return 0;
    pk_vec_push(&reader->blob->scopes, scope);
    pk_map_put(&reader->by_offset, offset, reader->blob->scopes.count);
    return (uint32_t)reader->blob->scopes.count;
}

bool pk_jvm_scopes_read(struct pk_jvm *jvm, struct pk_bytes head, struct pk_jvm_blob *blob)
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    PK_CLEANUP(scope_reader_deinit) struct scope_reader reader = {.jvm = jvm, .blob = blob};
    locate_sections(&reader, head);
    if (reader.pcs.begin == reader.pcs.end)
        return true;
    if (layout->pc_desc_size < 2 * sizeof(uint32_t) || !read_section(&reader, &reader.pcs) ||
        !read_section(&reader, &reader.data) || !read_section(&reader, &reader.metadata))
        return false;
    struct pk_bytes pcs = bytes_of(&reader.pcs);
    for (size_t i = 0; i < pcs.size / layout->pc_desc_size; i++) {
        uint64_t at = i * layout->pc_desc_size;
        uint32_t offset = (uint32_t)pk_jvm_field(pcs, at + layout->pc_desc_offset, 4);
        uint32_t scope_offset = (uint32_t)pk_jvm_field(pcs, at + layout->pc_desc_scope, 4);
        /* The first and the last are sentinels. */
        if (!scope_offset || offset > blob->code.count)
            continue;
        uint32_t scope = read_scope(&reader, scope_offset, 0);
        if (!scope)
            return false;
        pk_vec_push(&blob->scope_ends, {offset, scope - 1});
    }
    return true;
}

/* ---- Looking up ---- */

/* The first that is at or after `address`, or NULL. */
static const struct pk_jvm_scope_end *find_end(const struct pk_jvm_blob *blob, uint64_t address)
{
    size_t low = 0;
    for (size_t high = blob->scope_ends.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (blob->code_begin + blob->scope_ends.items[middle].offset < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < blob->scope_ends.count ? &blob->scope_ends.items[low] : NULL;
}

bool pk_jvm_is_described(const struct pk_jvm_blob *blob, uint64_t address)
{
    const struct pk_jvm_scope_end *end = find_end(blob, address);
    return end && blob->code_begin + end->offset == address;
}

static const struct pk_runtime_frame *frame_of(const struct pk_jvm *jvm,
                                               const struct pk_jvm_blob *blob,
                                               const struct pk_jvm_scope *scope, bool approximate)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(struct pk_source_link) links = {0};
    for (;; scope = &blob->scopes.items[scope->caller - 1]) {
        assert(scope->caller <= (size_t)(scope - blob->scopes.items));
        pk_vec_push(&links, {scope->caller ? scope->method->name : NULL, scope->method->file,
                             pk_jvm_method_line(scope->method, scope->bci), NULL});
        if (!scope->caller)
            break;
    }
    for (size_t i = 1; i < links.count; i++)
        links.items[i - 1].caller = &links.items[i];
    return pk_jvm_method_frame(jvm, blob->method, links.items, approximate);
}

const struct pk_runtime_frame *pk_jvm_compiled_frame(const struct pk_jvm *jvm,
                                                     struct pk_jvm_blob *blob, uint64_t address,
                                                     bool is_return)
{
    const struct pk_jvm_scope_end *end = find_end(blob, address + !is_return);
    /* A loop may go on past the last safepoint. */
    if (!end && !jvm->exact_scopes && blob->scope_ends.count)
        end = &blob->scope_ends.items[blob->scope_ends.count - 1];
    if (!end) {
        struct pk_source_link source = {.file = blob->method->file};
        bool is_native = !blob->method->bytecode_size;
        return pk_jvm_method_frame(jvm, blob->method, &source, !jvm->exact_scopes && !is_native);
    }
    bool approximate =
        !jvm->exact_scopes && !(is_return && blob->code_begin + end->offset == address);
    struct pk_jvm_scope *scope = &blob->scopes.items[end->scope];
    if (!scope->frames[approximate])
        scope->frames[approximate] = frame_of(jvm, blob, scope, approximate);
    return scope->frames[approximate];
}

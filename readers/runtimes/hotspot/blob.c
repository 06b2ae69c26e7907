#include "readers/runtimes/hotspot/blob.h"

#include "format/command/command.h"
#include "readers/runtimes/hotspot/scopes.h"

enum {
    HEAD_SIZE = 512, /* more than any version's HeapBlock and nmethod */
    NAME_SIZE = 128,
    MOST_CODE_BYTES = 4 << 20,
    MOST_FRAME_WORDS = 1 << 16,
    MOST_ROUTINES = 2048,
};

PK_DEFINE_CLEANUP(struct pk_jvm_blob, pk_jvm_blob_destroy)

/* ---- The header ---- */

/* Empty unless the block is in use. */
static struct pk_bytes read_head(const struct pk_jvm *jvm, uint64_t begin, char bytes[HEAD_SIZE])
{
    size_t skipped = jvm->layout.block_size;
    struct pk_bytes block = {
        bytes, pk_memory_read_some(&jvm->target->memory, begin - skipped, bytes, HEAD_SIZE)};
    if (block.size < skipped || !pk_jvm_field(block, jvm->layout.block_used, 1))
        return (struct pk_bytes){0};
    return (struct pk_bytes){bytes + skipped, block.size - skipped};
}

/* In a stub, the bytes where an nmethod has its id are code, which stays as it is. */
static uint64_t identity_of(const struct pk_jvm_layout *layout, struct pk_bytes head)
{
    uint64_t size = pk_jvm_field(head, layout->blob_size, 4);
    uint64_t id = layout->compile_id < size ? pk_jvm_field(head, layout->compile_id, 4) : 0;
    uint64_t name = pk_jvm_field(head, layout->blob_name, 8);
    return size ? pk_hash_u64(pk_hash_u64(name) ^ (id << 32 | size)) | 1 : 0;
}

uint64_t pk_jvm_blob_identify(const struct pk_jvm *jvm, uint64_t begin)
{
    char bytes[HEAD_SIZE];
    return identity_of(&jvm->layout, read_head(jvm, begin, bytes));
}

static enum pk_jvm_blob_kind kind_of(const char *name)
{
    static const struct {
        const char *name;
        enum pk_jvm_blob_kind kind;
    } kinds[] = {
        {"nmethod", PK_JVM_COMPILED},        {"native nmethod", PK_JVM_COMPILED},
        {"Interpreter", PK_JVM_INTERPRETER}, {"I2C/C2I adapters", PK_JVM_ADAPTERS},
        {"vtable chunks", PK_JVM_FRAMELESS}, {"InlineCacheBuffer", PK_JVM_FRAMELESS},
    };
    for (size_t i = 0; i < PK_COUNT(kinds); i++)
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].kind;
    return PK_JVM_STUBS;
}

static bool read_code(const struct pk_jvm *jvm, struct pk_bytes head, struct pk_jvm_blob *blob)
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    uint64_t end = pk_jvm_field(head, layout->code_end, 8);
    blob->code_begin = pk_jvm_field(head, layout->code_begin, 8);
    if (layout->code_offset) {
        end = blob->begin + pk_jvm_field(head, layout->data_offset, 4);
        blob->code_begin = blob->begin + pk_jvm_field(head, layout->code_offset, 4);
    }
    if (blob->code_begin < blob->begin || end <= blob->code_begin || end > blob->end ||
        end - blob->code_begin > PK_MIN(MOST_CODE_BYTES, jvm->target->memory.budget))
        return false;
    pk_vec_extend(&blob->code, end - blob->code_begin);
    return pk_memory_read(&jvm->target->memory, blob->code_begin, blob->code.items,
                          blob->code.count);
}

static bool read_compiled(struct pk_jvm *jvm, struct pk_bytes head, struct pk_jvm_blob *blob)
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    if (layout->code_offset) {
        blob->entry = blob->code_begin + pk_jvm_field(head, layout->verified_entry_offset, 2);
        blob->deopt_handlers[0] = blob->begin + pk_jvm_field(head, layout->deopt_offset, 4);
        blob->deopt_handlers[1] = blob->begin + pk_jvm_field(head, layout->deopt_mh_offset, 4);
    } else {
        blob->entry = pk_jvm_field(head, layout->verified_entry, 8);
        blob->deopt_handlers[0] = pk_jvm_field(head, layout->deopt_handler, 8);
        blob->deopt_handlers[1] = pk_jvm_field(head, layout->deopt_mh_handler, 8);
    }
    blob->frame_complete =
        blob->code_begin + (uint64_t)(int16_t)pk_jvm_field(head, layout->blob_frame_complete, 2);
    blob->stubs = blob->begin + pk_jvm_field(head, layout->stubs, 4);
    blob->original_pc = pk_jvm_field(head, layout->original_pc, 4);
    /* Its methods are those of now, whichever code the sample was in. */
    uint64_t from_ns;
    blob->method =
        pk_jvm_method_at(jvm, pk_jvm_field(head, layout->method, 8), blob->read_ns, &from_ns);
    if (!blob->method || !pk_jvm_scopes_read(jvm, head, blob))
        return false;
    pk_jvm_poll(jvm);
    blob->from_ns = PK_MAX(from_ns, jvm->unloading_ns);
    return true;
}

/* ---- Routines ---- */

static void add_routine(struct pk_jvm *jvm, struct pk_jvm_blob *blob, uint64_t begin, uint64_t end,
                        uint64_t name_at)
{
    char name[NAME_SIZE];
    if (begin >= blob->code_begin && begin < end && end <= blob->end &&
        pk_memory_text(&jvm->target->memory, name_at, name, sizeof name) && *name)
        pk_vec_push(&blob->routines, {begin, end, pk_arena_strdup(&jvm->arena, name)});
}

static void read_codelets(struct pk_jvm *jvm, struct pk_jvm_blob *blob)
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    struct pk_memory *memory = &jvm->target->memory;
    uint64_t queue = pk_memory_u64(memory, layout->interpreter_at);
    uint64_t at = pk_memory_u64(memory, queue + layout->queue_buffer);
    uint64_t end = at + pk_memory_u32(memory, queue + layout->queue_end);
    for (size_t i = 0; i < MOST_ROUTINES && at < end; i++) {
        struct pk_bytes codelet = pk_jvm_blob_code(blob, at);
        uint64_t next = at + pk_jvm_field(codelet, layout->codelet_size, 4);
        add_routine(jvm, blob, at, next, pk_jvm_field(codelet, layout->codelet_description, 8));
        at = next;
    }
}

static void read_stubs(struct pk_jvm *jvm, struct pk_jvm_blob *blob)
{
    struct pk_memory *memory = &jvm->target->memory;
    /* StubCodeDesc, which the tables leave out. */
    struct {
        uint64_t next, group, name, begin, end;
    } stub = {.next = pk_memory_u64(memory, jvm->symbols.stub_list)};
    for (size_t i = 0; i < MOST_ROUTINES && pk_memory_read(memory, stub.next, &stub, sizeof stub);
         i++)
        add_routine(jvm, blob, stub.begin, stub.end, stub.name);
}

static int compare_routines(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_jvm_routine *)a)->begin,
                      ((const struct pk_jvm_routine *)b)->begin);
}

const struct pk_jvm_routine *pk_jvm_blob_routine(const struct pk_jvm_blob *blob, uint64_t address)
{
    size_t low = 0;
    for (size_t high = blob->routines.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (blob->routines.items[middle].begin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < blob->routines.items[low - 1].end ? &blob->routines.items[low - 1]
                                                              : NULL;
}

/* ---- Blobs ---- */

struct pk_jvm_blob *pk_jvm_blob_read(struct pk_jvm *jvm, uint64_t begin)
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    struct pk_memory *memory = &jvm->target->memory;
    char bytes[HEAD_SIZE], name[NAME_SIZE];
    uint64_t read_ns = pk_monotonic_ns();
    struct pk_bytes head = read_head(jvm, begin, bytes);
    if (!pk_memory_text(memory, pk_jvm_field(head, layout->blob_name, 8), name, sizeof name) ||
        !*name)
        return NULL;
    uint64_t words = pk_jvm_field(head, layout->blob_frame_words, 4);
    PK_CLEANUP(pk_jvm_blob_destroy_at) struct pk_jvm_blob *blob = PK_NEW(struct pk_jvm_blob);
    *blob = (struct pk_jvm_blob){
        .kind = kind_of(name),
        .begin = begin,
        .end = begin + pk_jvm_field(head, layout->blob_size, 4),
        .frame_size = words < MOST_FRAME_WORDS ? words * sizeof(uint64_t) : 0,
        .identity = identity_of(layout, head),
        .seen_ns = read_ns,
        .read_ns = read_ns,
    };
    if (!read_code(jvm, head, blob))
        return NULL;
    if (blob->kind == PK_JVM_COMPILED)
        return read_compiled(jvm, head, blob) && pk_jvm_blob_identify(jvm, begin) == blob->identity
                   ? PK_TAKE(blob)
                   : NULL;
    blob->name = pk_arena_strdup(&jvm->arena, name);
    blob->may_grow =
        blob->kind == PK_JVM_INTERPRETER || (blob->kind == PK_JVM_STUBS && !blob->frame_size);
    if (blob->kind == PK_JVM_INTERPRETER)
        read_codelets(jvm, blob);
    else if (blob->may_grow)
        read_stubs(jvm, blob);
    pk_vec_sort(&blob->routines, compare_routines);
    if (!jvm->call_stub_return)
        jvm->call_stub_return = pk_memory_u64(memory, layout->call_stub_return_at);
    return PK_TAKE(blob);
}

void pk_jvm_blob_destroy(struct pk_jvm_blob *blob)
{
    if (!blob)
        return;
    pk_vec_free(&blob->code);
    pk_vec_free(&blob->routines);
    pk_vec_free(&blob->scopes);
    pk_vec_free(&blob->scope_ends);
    free(blob);
}

size_t pk_jvm_blob_bytes(const struct pk_jvm_blob *blob)
{
    return sizeof *blob + blob->code.capacity +
           blob->routines.capacity * sizeof *blob->routines.items +
           blob->scopes.capacity * sizeof *blob->scopes.items +
           blob->scope_ends.capacity * sizeof *blob->scope_ends.items;
}

struct pk_bytes pk_jvm_blob_code(const struct pk_jvm_blob *blob, uint64_t address)
{
    uint64_t offset = address - blob->code_begin;
    if (offset >= blob->code.count)
        return (struct pk_bytes){"", 0};
    return (struct pk_bytes){(const char *)blob->code.items + offset, blob->code.count - offset};
}

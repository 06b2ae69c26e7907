#include "readers/runtimes/hotspot/code_cache.h"

#include <assert.h>

#include "format/command/command.h"

enum {
    MOST_KEPT_BYTES = 128 << 20,
    FREE_SEGMENT = 0xff,
};

/* A heap's map has a byte for each segment: how far to go back towards its block's first. */
static uint64_t find_header(const struct pk_jvm *jvm, uint64_t address)
{
    for (size_t i = 0; i < PK_JVM_MOST_HEAPS; i++) {
        const struct pk_jvm_heap *heap = &jvm->heaps[i];
        if (address < heap->low || address >= heap->high)
            continue;
        uint64_t segment = (address - heap->low) >> heap->segment_shift;
        uint8_t back;
        while (pk_memory_read(&jvm->target->memory, heap->segment_map + segment, &back, 1) &&
               back != FREE_SEGMENT && back <= segment) {
            if (!back)
                return heap->low + (segment << heap->segment_shift) + jvm->layout.block_size;
            segment -= back;
        }
    }
    return 0;
}

/* Of the first kept blob that ends after `address`. */
static size_t index_of(const struct pk_jvm *jvm, uint64_t address)
{
    size_t low = 0;
    for (size_t high = jvm->blobs.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (jvm->blobs.items[middle]->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_recent(const struct pk_jvm *jvm, const struct pk_jvm_blob *blob)
{
    return jvm->target->time_ns < blob->read_ns + PK_JVM_RECENT_NS;
}

/* Puts it in place of those that it overlaps. The sample may have been in one of them. */
static void keep(struct pk_jvm *jvm, struct pk_jvm_blob *blob)
{
    assert(blob->begin < blob->end);
    size_t first = index_of(jvm, blob->begin), last = first;
    for (; last < jvm->blobs.count && jvm->blobs.items[last]->begin < blob->end; last++) {
        struct pk_jvm_blob *old = jvm->blobs.items[last];
        if (old->kind == PK_JVM_COMPILED && is_recent(jvm, old))
            blob->from_ns = PK_MAX(blob->from_ns, blob->seen_ns);
        if (old->may_grow && old->identity == blob->identity) {
            blob->seen_ns = old->seen_ns;
            blob->may_grow = blob->read_ns - blob->seen_ns < PK_JVM_RECENT_NS;
        }
        jvm->blob_bytes -= pk_jvm_blob_bytes(old);
        pk_vec_push(&jvm->retired, old);
    }
    size_t later = jvm->blobs.count - last;
    pk_vec_reserve(&jvm->blobs, first + 1 + later);
    memmove(jvm->blobs.items + first + 1, jvm->blobs.items + last,
            later * sizeof(struct pk_jvm_blob *));
    jvm->blobs.items[first] = blob;
    jvm->blobs.count = first + 1 + later;
    jvm->blob_bytes += pk_jvm_blob_bytes(blob);
}

/* One look serves all the samples that were taken before it. */
static bool still_holds(const struct pk_jvm *jvm, struct pk_jvm_blob *blob)
{
    if (jvm->target->time_ns <= blob->read_ns)
        return true;
    if (blob->may_grow || blob->kind == PK_JVM_INTERPRETER)
        return !blob->may_grow;
    uint64_t now_ns = pk_monotonic_ns();
    if (pk_jvm_blob_identify(jvm, blob->begin) != blob->identity)
        return false;
    blob->read_ns = now_ns;
    return true;
}

struct pk_jvm_blob *pk_jvm_blob_at(struct pk_jvm *jvm, uint64_t address)
{
    if (!pk_jvm_has_code(jvm, address))
        return NULL;
    size_t index = index_of(jvm, address);
    struct pk_jvm_blob *kept = index < jvm->blobs.count && jvm->blobs.items[index]->begin <= address
                                   ? jvm->blobs.items[index]
                                   : NULL;
    if (kept && still_holds(jvm, kept))
        return kept;
    uint64_t header = find_header(jvm, address);
    struct pk_jvm_blob *blob = header ? pk_jvm_blob_read(jvm, header) : NULL;
    if (blob && address >= blob->begin && address < blob->end) {
        keep(jvm, blob);
        return blob;
    }
    pk_jvm_blob_destroy(blob);
    if (!kept || kept->kind != PK_JVM_COMPILED)
        return kept;
    /* It has been freed, or the JVM has ended. Other classes' code may have come and gone. */
    pk_jvm_poll(jvm);
    return is_recent(jvm, kept) && jvm->unloading_ns < kept->read_ns ? kept : NULL;
}

void pk_jvm_tidy(struct pk_jvm *jvm, bool all)
{
    pk_vec_each(blob, &jvm->retired)
        pk_jvm_blob_destroy(*blob);
    if (jvm->retired.count)
        pk_vec_free(&jvm->retired);
    if (!all && jvm->blob_bytes + jvm->arena.used < MOST_KEPT_BYTES)
        return;
    pk_vec_each(blob, &jvm->blobs)
        pk_jvm_blob_destroy(*blob);
    pk_vec_free(&jvm->blobs);
    jvm->blob_bytes = 0;
    pk_map_deinit(&jvm->methods);
    pk_arena_deinit(&jvm->arena);
}

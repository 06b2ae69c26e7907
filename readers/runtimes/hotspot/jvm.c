#include "readers/runtimes/hotspot/jvm.h"

#include <assert.h>

#include "format/command/command.h"

enum {
    MOST_SEGMENT_SHIFT = 16,
    NUMBER_BYTES = 5,
    NUMBER_DIGIT_BITS = 6,
    NUMBER_GOES_ON = 192, /* a byte from here up is not the last */
};

static struct pk_jvm_heap read_heap(const struct pk_jvm *jvm, uint64_t address)
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    struct pk_memory *memory = &jvm->target->memory;
    struct pk_jvm_heap heap = {
        pk_memory_u64(memory, address + layout->heap_memory + layout->space_low),
        pk_memory_u64(memory, address + layout->heap_memory + layout->space_high),
        pk_memory_u64(memory, address + layout->heap_segment_map + layout->space_low),
        pk_memory_u32(memory, address + layout->heap_segment_shift),
    };
    return heap.segment_shift <= MOST_SEGMENT_SHIFT ? heap : (struct pk_jvm_heap){0};
}

/* Or 0: the Java heap is made after the code cache. */
static uint64_t counter_of(struct pk_jvm *jvm)
{
    uint64_t heap =
        jvm->unloaded_at ? 0 : pk_memory_u64(&jvm->target->memory, jvm->layout.java_heap_at);
    if (heap) /* the count of full collections follows that of all */
        jvm->unloaded_at = heap + jvm->layout.collections + sizeof(uint32_t);
    return jvm->unloaded_at;
}

bool pk_jvm_start(struct pk_jvm *jvm)
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    struct pk_memory *memory = &jvm->target->memory;
    uint64_t array = pk_memory_u64(memory, layout->heaps_at);
    uint32_t count = pk_memory_u32(memory, array + layout->array_length);
    uint64_t items = pk_memory_u64(memory, array + layout->array_data);
    if (!count || count > PK_JVM_MOST_HEAPS)
        return false;
    for (size_t i = 0; i < count; i++)
        jvm->heaps[i] = read_heap(jvm, pk_memory_u64(memory, items + i * sizeof(uint64_t)));
    jvm->low = pk_memory_u64(memory, layout->low_bound_at);
    jvm->high = pk_memory_u64(memory, layout->high_bound_at);
    jvm->exact_scopes = pk_jvm_flag(layout, memory, "DebugNonSafepoints");
    jvm->unloaded_at = pk_jvm_counter(layout, memory, "java.cls.unloadedClasses");
    jvm->counts_classes = jvm->unloaded_at;
    jvm->unloaded = pk_memory_u32(memory, counter_of(jvm));
    return jvm->low < jvm->high;
}

void pk_jvm_poll(struct pk_jvm *jvm)
{
    uint32_t count;
    jvm->polled_ns = pk_monotonic_ns();
    bool readable = pk_memory_read(&jvm->target->memory, counter_of(jvm), &count, sizeof count);
    /* A JVM that was unloading classes just before it ended may have gone on. */
    bool was_unloading =
        jvm->unloading_ns && jvm->target->time_ns < jvm->unloading_ns + PK_JVM_RECENT_NS;
    if (readable ? count != jvm->unloaded : was_unloading)
        jvm->unloading_ns = pk_monotonic_ns();
    if (readable)
        jvm->unloaded = count;
}

uint64_t pk_jvm_field(struct pk_bytes copy, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    assert(size <= sizeof value);
    if (offset <= copy.size && size <= copy.size - offset)
        memcpy(&value, copy.data + offset, size);
    return value;
}

uint32_t pk_jvm_number(const struct pk_jvm *jvm, struct pk_cursor *stream)
{
    /* Since 20, no byte is 0. */
    uint32_t least = jvm->layout.version >= 20;
    uint32_t value = 0;
    for (unsigned i = 0; i < NUMBER_BYTES; i++) {
        uint8_t byte = pk_cursor_u8(stream);
        value += (byte - least) << (i * NUMBER_DIGIT_BITS);
        if (byte < NUMBER_GOES_ON)
            break;
    }
    return value;
}

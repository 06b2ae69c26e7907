#include "filters/commands/kernel_addresses.h"

#include "format/support/hash.h"

/* Above user space and below any kernel, so no list of symbols can give them a wrong name. */
#define MOVED_START UINT64_C(0xf000000000000000)
#define MOVED_SIZE (UINT64_C(1) << 59)

void pk_moved_tables_deinit(struct pk_moved_tables *tables)
{
    pk_vec_free(&tables->objects);
    pk_vec_free(&tables->symbols);
    pk_vec_free(&tables->frames);
    pk_vec_free(&tables->placements);
}

static bool is_high(uint64_t address)
{
    return address >> 63;
}

static bool is_kernel(const struct pk_dictionary *dictionary, uint32_t object)
{
    uint32_t kind = dictionary->objects[object].kind;
    return kind == PK_OBJECT_KERNEL || kind == PK_OBJECT_MODULE;
}

/* A function's place follows from its name, so it is the same in every segment and run. */
static struct pk_symbol move_symbol(const struct pk_dictionary *dictionary, struct pk_symbol symbol)
{
    struct pk_bytes name = dictionary->strings[symbol.name];
    if (symbol.offset && (is_kernel(dictionary, symbol.object) || is_high(symbol.offset)))
        symbol.offset = MOVED_START + (XXH3_64bits(name.data, name.size) % (MOVED_SIZE / 2) &
                                       ~UINT64_C(0xffffff));
    return symbol;
}

/* Code outside any function has nothing but its address, so all of it becomes one place. */
static struct pk_frame move_frame(const struct pk_dictionary *dictionary, struct pk_frame frame)
{
    const struct pk_symbol *symbol = &dictionary->symbols[frame.symbol];
    if (is_high(frame.offset) ||
        (!symbol->name && !symbol->size && is_kernel(dictionary, symbol->object)))
        frame.offset = symbol->offset ? 0 : MOVED_START;
    return frame;
}

void pk_move_kernel_rows(struct pk_moved_tables *tables, struct pk_dictionary *dictionary)
{
    for (uint32_t id = (uint32_t)tables->objects.count; id < dictionary->object_count; id++) {
        pk_vec_push(&tables->objects, dictionary->objects[id]);
        if (is_kernel(dictionary, id))
            tables->objects.items[id].link_bias = 0;
    }
    for (size_t id = tables->symbols.count; id < dictionary->symbol_count; id++)
        pk_vec_push(&tables->symbols, move_symbol(dictionary, dictionary->symbols[id]));
    for (size_t id = tables->frames.count; id < dictionary->frame_count; id++)
        pk_vec_push(&tables->frames, move_frame(dictionary, dictionary->frames[id]));
    for (size_t id = tables->placements.count; id < dictionary->placement_count; id++) {
        struct pk_placement placement = dictionary->placements[id];
        if (is_kernel(dictionary, placement.object) || is_high(placement.bias))
            placement.bias = 0;
        pk_vec_push(&tables->placements, placement);
    }
    dictionary->objects = tables->objects.items;
    dictionary->symbols = tables->symbols.items;
    dictionary->frames = tables->frames.items;
    dictionary->placements = tables->placements.items;
}

void pk_move_kernel_records(struct pk_batch *batch)
{
    for (size_t i = 0; batch->samples.data_address && i < batch->samples.count; i++)
        if (is_high(batch->samples.data_address[i]))
            batch->samples.data_address[i] = MOVED_START;
    for (size_t i = 0; i < batch->sideband_count; i++) {
        struct pk_sideband *record = &batch->sideband[i];
        if (record->flags & PK_SIDEBAND_KERNEL || is_high(record->address)) {
            record->address = record->file_offset = MOVED_START;
            record->length = MOVED_SIZE;
        }
    }
}

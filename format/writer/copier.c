#include "format/writer/copier.h"

#include "format/support/map.h"
#include "format/writer/writer.h"

/* Rows that no id refers to, and that go along with an owner: a space or a symbol. */
struct dependents {
    struct pk_map newest; /* by owner, of those not yet copied */
    pk_u32_vec older;     /* by row */
};

struct pk_copier {
    struct pk_writer *writer;
    struct pk_copier_hooks hooks;
    const struct pk_dictionary *dictionary;
    uint32_t generation;
    pk_u32_vec ids[PK_FIRST_RECORDS]; /* the writer's id for each of the input's, or 0 */
    struct pk_map spaces;             /* of the threads copied */
    struct dependents placements, code, aliases;
    uint32_t attachments_copied;
    pk_u32_vec path;
    PK_VEC(struct pk_branch) branches;
};

struct pk_copier *pk_copier_create(struct pk_writer *writer, const struct pk_copier_hooks *hooks)
{
    struct pk_copier *copier = PK_NEW(struct pk_copier);
    copier->writer = writer;
    if (hooks)
        copier->hooks = *hooks;
    return copier;
}

void pk_copier_forget(struct pk_copier *copier)
{
    for (size_t table = 0; table < PK_COUNT(copier->ids); table++)
        pk_vec_free(&copier->ids[table]);
    pk_map_deinit(&copier->spaces);
    struct dependents *all[] = {&copier->placements, &copier->code, &copier->aliases};
    for (size_t i = 0; i < PK_COUNT(all); i++) {
        pk_map_deinit(&all[i]->newest);
        pk_vec_free(&all[i]->older);
    }
    copier->attachments_copied = 0;
}

void pk_copier_forget_frame(struct pk_copier *copier, uint32_t frame)
{
    if (frame < copier->ids[PK_TABLE_FRAMES].count)
        copier->ids[PK_TABLE_FRAMES].items[frame] = 0;
    copier->ids[PK_TABLE_STACKS].count = copier->ids[PK_TABLE_JUMPS].count = 0;
}

void pk_copier_destroy(struct pk_copier *copier)
{
    if (!copier)
        return;
    pk_copier_forget(copier);
    pk_vec_free(&copier->path);
    pk_vec_free(&copier->branches);
    free(copier);
}

static uint32_t copy_new(struct pk_copier *copier, enum pk_table_id table, uint32_t id);

static inline uint32_t known_id(const struct pk_copier *copier, enum pk_table_id table, uint32_t id)
{
    return id < copier->ids[table].count ? copier->ids[table].items[id] : 0;
}

static uint32_t remember(struct pk_copier *copier, enum pk_table_id table, uint32_t id,
                         uint32_t copy)
{
    pk_vec_extend(&copier->ids[table], (size_t)id + 1);
    return copier->ids[table].items[id] = copy;
}

static inline uint32_t copy_id(struct pk_copier *copier, enum pk_table_id table, uint32_t id)
{
    uint32_t copy = copier->hooks.keeps_ids ? id : known_id(copier, table, id);
    return copy || !id ? copy : copy_new(copier, table, id);
}

static uint32_t map_id(void *copier, enum pk_table_id table, uint32_t id)
{
    return copy_id(copier, table, id);
}

/* Replaces the ids in a row with the writer's. */
static void translate(struct pk_copier *copier, enum pk_table_id table, void *row)
{
    pk_row_map_ids(table, row, map_id, copier);
}

static uint32_t copy_row(struct pk_copier *copier, enum pk_table_id table, uint32_t id)
{
    struct pk_object largest;
    size_t size = pk_tables[table].row_size;
    memcpy(&largest, (char *)pk_dictionary_slice(copier->dictionary, table).rows + id * size, size);
    translate(copier, table, &largest);
    if (table == PK_TABLE_OBJECTS && copier->hooks.object)
        copier->hooks.object(copier->hooks.context, &largest);
    return pk_writer_row(copier->writer, table, &largest);
}

static void copy_dependent(struct pk_copier *copier, enum pk_table_id table, uint32_t id)
{
    if (table != PK_TABLE_ATTACHMENTS) {
        copy_row(copier, table, id);
        return;
    }
    struct pk_alias alias = pk_attachment_alias(copier->dictionary, id);
    alias.symbol = known_id(copier, PK_TABLE_SYMBOLS, alias.symbol);
    alias.name = copy_id(copier, PK_TABLE_STRINGS, alias.name);
    pk_writer_alias(copier->writer, &alias);
}

static void copy_dependents(struct pk_copier *copier, struct dependents *dependents,
                            enum pk_table_id table, uint32_t owner)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec rows = {0};
    for (uint32_t id = (uint32_t)pk_map_get(&dependents->newest, owner); id;
         id = dependents->older.items[id])
        pk_vec_push(&rows, id);
    pk_map_remove(&dependents->newest, owner);
    while (rows.count)
        copy_dependent(copier, table, rows.items[--rows.count]);
}

static uint32_t copy_frame(struct pk_copier *copier, uint32_t frame)
{
    const struct pk_copier_hooks *hooks = &copier->hooks;
    uint32_t copy =
        hooks->frame ? hooks->frame(hooks->context, copier, copier->dictionary, frame) : 0;
    if (copy)
        return copy;
    struct pk_detail detail = pk_frame_detail(copier->dictionary, frame);
    translate(copier, PK_TABLE_DETAILS, &detail);
    copy = copy_row(copier, PK_TABLE_FRAMES, frame);
    size_t next = PK_MAX(copier->writer->tables[PK_TABLE_DETAILS].count, 1U);
    for (; next <= copy; next++)
        pk_writer_detail(copier->writer, next == copy ? &detail : &(struct pk_detail){0});
    return copy;
}

/* From the root down, without recursion: a stack may be very deep. */
static uint32_t copy_stack(struct pk_copier *copier, uint32_t stack)
{
    const struct pk_stack *stacks = copier->dictionary->stacks;
    for (; stack && !known_id(copier, PK_TABLE_STACKS, stack); stack = stacks[stack].caller)
        pk_vec_push(&copier->path, stack);
    uint32_t copy = known_id(copier, PK_TABLE_STACKS, stack);
    while (copier->path.count) {
        stack = copier->path.items[--copier->path.count];
        uint32_t frame = copy_id(copier, PK_TABLE_FRAMES, stacks[stack].frame);
        copy =
            remember(copier, PK_TABLE_STACKS, stack, pk_writer_stack(copier->writer, frame, copy));
    }
    return copy;
}

static uint32_t copy_new(struct pk_copier *copier, enum pk_table_id table, uint32_t id)
{
    const struct pk_dictionary *dictionary = copier->dictionary;
    if (table == PK_TABLE_STACKS)
        return copy_stack(copier, id);
    if (table == PK_TABLE_FRAMES)
        return remember(copier, table, id, copy_frame(copier, id));
    if (table == PK_TABLE_STRINGS)
        return remember(copier, table, id,
                        pk_writer_bytes(copier->writer, dictionary->strings[id].data,
                                        dictionary->strings[id].size));
    uint32_t copy = remember(copier, table, id, copy_row(copier, table, id));
    if (table == PK_TABLE_SYMBOLS) {
        copy_dependents(copier, &copier->code, PK_TABLE_CODE, id);
        copy_dependents(copier, &copier->aliases, PK_TABLE_ATTACHMENTS, id);
    }
    if (table == PK_TABLE_THREADS) {
        uint32_t space = dictionary->threads[id].space;
        pk_map_put(&copier->spaces, space, true);
        copy_dependents(copier, &copier->placements, PK_TABLE_PLACEMENTS, space);
    }
    return copy;
}

static void add_dependent(struct dependents *dependents, uint32_t owner, uint32_t id)
{
    dependents->older.items[id] = (uint32_t)pk_map_get(&dependents->newest, owner);
    pk_map_put(&dependents->newest, owner, id);
}

static void take_new_dependents(struct pk_copier *copier)
{
    const struct pk_dictionary *dictionary = copier->dictionary;
    uint32_t placement = (uint32_t)PK_MAX(copier->placements.older.count, 1U);
    uint32_t code = (uint32_t)PK_MAX(copier->code.older.count, 1U);
    pk_vec_extend(&copier->placements.older, dictionary->placement_count);
    pk_vec_extend(&copier->code.older, dictionary->code_count);
    for (; placement < dictionary->placement_count; placement++) {
        uint32_t space = dictionary->placements[placement].space;
        if (pk_map_get(&copier->spaces, space))
            copy_row(copier, PK_TABLE_PLACEMENTS, placement);
        else
            add_dependent(&copier->placements, space, placement);
    }
    for (; code < dictionary->code_count; code++) {
        if (known_id(copier, PK_TABLE_SYMBOLS, dictionary->code[code].symbol))
            copy_row(copier, PK_TABLE_CODE, code);
        else
            add_dependent(&copier->code, dictionary->code[code].symbol, code);
    }
}

static void take_new_aliases(struct pk_copier *copier)
{
    uint32_t id = (uint32_t)PK_MAX(copier->aliases.older.count, 1U);
    pk_vec_extend(&copier->aliases.older, copier->dictionary->attachment_count);
    for (; id < copier->dictionary->attachment_count; id++) {
        uint32_t symbol = pk_attachment_alias(copier->dictionary, id).symbol;
        if (known_id(copier, PK_TABLE_SYMBOLS, symbol))
            copy_dependent(copier, PK_TABLE_ATTACHMENTS, id);
        else if (symbol)
            add_dependent(&copier->aliases, symbol, id);
    }
}

static void catch_up(struct pk_copier *copier, const struct pk_dictionary *dictionary)
{
    if (copier->generation != copier->writer->generation)
        pk_copier_forget(copier);
    copier->generation = copier->writer->generation;
    copier->dictionary = dictionary;
    if (copier->hooks.keeps_ids)
        return;
    if (copier->placements.older.count != dictionary->placement_count ||
        copier->code.older.count != dictionary->code_count)
        take_new_dependents(copier);
    if (copier->aliases.older.count != dictionary->attachment_count)
        take_new_aliases(copier);
}

uint32_t pk_copier_object(struct pk_copier *copier, const struct pk_dictionary *dictionary,
                          uint32_t object)
{
    catch_up(copier, dictionary);
    return copy_id(copier, PK_TABLE_OBJECTS, object);
}

/* Attachments but for aliases describe the kernel and no process, so a raw event takes them all. */
static void copy_attachments(struct pk_copier *copier)
{
    const struct pk_dictionary *dictionary = copier->dictionary;
    while (copier->attachments_copied + 1 < dictionary->attachment_count)
        if (!pk_is_alias_kind(dictionary->attachments[++copier->attachments_copied].kind))
            copy_row(copier, PK_TABLE_ATTACHMENTS, copier->attachments_copied);
}

static struct pk_error *copy_sample(struct pk_copier *copier, const struct pk_batch *batch,
                                    const struct pk_batch_iter *at)
{
    struct pk_sample sample = pk_batch_sample(batch, at->rows[PK_RECORD_SAMPLE]);
    sample.thread = copy_id(copier, PK_TABLE_THREADS, sample.thread);
    sample.stack = copy_id(copier, PK_TABLE_STACKS, sample.stack);
    pk_vec_reserve(&copier->branches, sample.branch_count);
    for (size_t i = 0, row = at->branch; i < sample.branch_count; i++, row++)
        copier->branches.items[i] =
            (struct pk_branch){copy_id(copier, PK_TABLE_JUMPS, batch->branches.jump[row]),
                               batch->branches.cycles[row], batch->branches.flags[row]};
    sample.branches = copier->branches.items;
    if (sample.payload.size)
        copy_attachments(copier);
    return pk_writer_sample(copier->writer, &sample);
}

struct pk_error *pk_copier_record(struct pk_copier *copier, const struct pk_dictionary *dictionary,
                                  const struct pk_batch *batch, const struct pk_batch_iter *at)
{
    catch_up(copier, dictionary);
    enum pk_record_type type = pk_batch_iter_type(at, batch);
    size_t row = at->rows[type];
    if (type == PK_RECORD_SAMPLE)
        return copy_sample(copier, batch, at);
    if (type == PK_RECORD_SIDEBAND) {
        struct pk_sideband sideband = batch->sideband[row];
        translate(copier, PK_TABLE_SIDEBAND, &sideband);
        return pk_writer_sideband(copier->writer, &sideband);
    }
    if (type == PK_RECORD_LOSS)
        return pk_writer_loss(copier->writer, &batch->losses[row]);
    struct pk_trace trace = batch->traces[row];
    trace.thread = copy_id(copier, PK_TABLE_THREADS, trace.thread);
    if (trace.flags & PK_TRACE_RAW)
        copy_attachments(copier);
    return pk_writer_trace(copier->writer, &trace);
}

struct pk_error *pk_copier_batch(struct pk_copier *copier, const struct pk_dictionary *dictionary,
                                 const struct pk_batch *batch)
{
    for (struct pk_batch_iter at = {0}; at.order < batch->order_count;
         pk_batch_iter_advance(&at, batch))
        PK_TRY(pk_copier_record(copier, dictionary, batch, &at));
    return NULL;
}

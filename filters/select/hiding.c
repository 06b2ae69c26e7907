#include "filters/select/hiding.h"

#include <assert.h>

#include "format/codec/schema.h"
#include "format/reader/inline_chain.h"
#include "format/support/intern.h"
#include "format/support/map.h"

union row {
    struct pk_bytes string;
    struct pk_object object; /* the largest */
    struct pk_placement placement;
    struct pk_location location;
    struct pk_attachment attachment;
};

/* What is left of an input's stack. Each is the copy's id plus 1, or 0 until it is needed. */
struct pruned {
    uint32_t as_caller, as_leaf;
};

struct pk_hider {
    struct pk_patterns *patterns;
    const struct pk_dictionary *input;
    struct pk_dictionary copy;
    pk_u8_vec rows[PK_FIRST_RECORDS]; /* but for the stacks */
    pk_u32_vec ids[PK_FIRST_RECORDS]; /* the copy's, by the input's; likewise */
    struct pk_rows stacks;
    struct pk_map biases;
    uint32_t details_seen;

    PK_VEC(struct pruned) pruned;
    pk_u32_vec path;
    uint32_t marker;                /* the frame [hidden], or 0 until it is needed */
    struct pk_map call_sites;       /* by the frame of a return address */
    struct pk_map promoted_frames;  /* by a frame whose own function is hidden */
    struct pk_map promoted_symbols; /* by that function and the name that stands in for it */
};

static uint32_t add_row(struct pk_hider *hider, enum pk_table_id table, const void *row)
{
    pk_u8_vec *rows = &hider->rows[table];
    size_t size = pk_tables[table].row_size;
    pk_vec_append(rows, row, size);
    pk_dictionary_set(&hider->copy, table, rows->items, rows->count / size);
    /* A frame has its detail from the start, which is filled in when the input's arrives. */
    if (table == PK_TABLE_FRAMES)
        add_row(hider, PK_TABLE_DETAILS, &(struct pk_detail){0});
    return (uint32_t)(rows->count / size - 1);
}

static void set_detail(struct pk_hider *hider, uint32_t frame, struct pk_detail detail)
{
    memcpy(hider->rows[PK_TABLE_DETAILS].items + frame * sizeof detail, &detail, sizeof detail);
}

static uint32_t add_frame(struct pk_hider *hider, struct pk_frame frame, struct pk_detail detail)
{
    uint32_t id = add_row(hider, PK_TABLE_FRAMES, &frame);
    set_detail(hider, id, detail);
    return id;
}

static uint32_t add_stack(struct pk_hider *hider, uint32_t frame, uint32_t caller)
{
    struct pk_stack stack = {frame, caller};
    uint32_t id = pk_rows_intern(&hider->stacks, &stack, sizeof stack);
    pk_dictionary_set(&hider->copy, PK_TABLE_STACKS, hider->stacks.items, hider->stacks.count);
    return id;
}

void pk_hider_forget(struct pk_hider *hider)
{
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++) {
        hider->rows[table].count = hider->ids[table].count = 0;
        pk_vec_push(&hider->ids[table], 0);
        pk_dictionary_set(&hider->copy, table, NULL, 0);
    }
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++)
        if (table != PK_TABLE_DETAILS)
            add_row(hider, table, pk_dictionary_slice(&hider->copy, table).rows);
    pk_rows_clear(&hider->stacks);
    pk_map_clear(&hider->biases);
    pk_map_clear(&hider->call_sites);
    pk_map_clear(&hider->promoted_frames);
    pk_map_clear(&hider->promoted_symbols);
    hider->pruned.count = hider->marker = hider->details_seen = 0;
}

struct pk_hider *pk_hider_create(struct pk_patterns *patterns)
{
    struct pk_hider *hider = PK_NEW(struct pk_hider);
    hider->patterns = patterns;
    hider->copy.placement_index = &hider->biases;
    pk_hider_forget(hider);
    return hider;
}

void pk_hider_destroy(struct pk_hider *hider)
{
    if (!hider)
        return;
    for (size_t table = 0; table < PK_FIRST_RECORDS; table++) {
        pk_vec_free(&hider->rows[table]);
        pk_vec_free(&hider->ids[table]);
    }
    pk_rows_deinit(&hider->stacks);
    pk_map_deinit(&hider->biases);
    pk_map_deinit(&hider->call_sites);
    pk_map_deinit(&hider->promoted_frames);
    pk_map_deinit(&hider->promoted_symbols);
    pk_vec_free(&hider->pruned);
    pk_vec_free(&hider->path);
    free(hider);
}

const struct pk_dictionary *pk_hider_dictionary(const struct pk_hider *hider)
{
    return &hider->copy;
}

/* ---- The input's rows ---- */

/* 0 for a row of a table that nobody asked to have decoded. */
static uint32_t copied_id(const struct pk_hider *hider, enum pk_table_id table, uint32_t id)
{
    return id < hider->ids[table].count ? hider->ids[table].items[id] : 0;
}

static uint32_t map_id(void *hider, enum pk_table_id table, uint32_t id)
{
    return copied_id(hider, table, id);
}

/* A hidden link of an inline chain becomes the place that it was called from. */
static uint32_t copy_row(struct pk_hider *hider, enum pk_table_id table, uint32_t id)
{
    const struct pk_dictionary *input = hider->input;
    union row row;
    size_t size = pk_tables[table].row_size;
    assert(size <= sizeof row);
    memcpy(&row, (char *)pk_dictionary_slice(input, table).rows + id * size, size);
    pk_row_map_ids(table, &row, map_id, hider);
    if (table == PK_TABLE_LOCATIONS &&
        pk_patterns_match_string(hider->patterns, input, input->locations[id].function))
        return row.location.caller;
    if (table == PK_TABLE_PLACEMENTS && row.placement.bias)
        pk_map_put(&hider->biases, pk_pair(row.placement.space, row.placement.object),
                   row.placement.bias);
    if (table == PK_TABLE_ATTACHMENTS && pk_is_alias_kind(row.attachment.kind))
        row.attachment.key =
            copied_id(hider, PK_TABLE_SYMBOLS, pk_attachment_alias(input, id).symbol);
    return add_row(hider, table, &row);
}

static void copy_new_rows(struct pk_hider *hider)
{
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++) {
        if (table == PK_TABLE_STACKS || table == PK_TABLE_DETAILS)
            continue;
        size_t count = pk_dictionary_slice(hider->input, table).count;
        for (pk_u32_vec *ids = &hider->ids[table]; ids->count < count;)
            pk_vec_push(ids, copy_row(hider, table, (uint32_t)ids->count));
    }
    for (; hider->details_seen < hider->input->detail_count; hider->details_seen++) {
        struct pk_detail detail = hider->input->details[hider->details_seen];
        pk_row_map_ids(PK_TABLE_DETAILS, &detail, map_id, hider);
        set_detail(hider, copied_id(hider, PK_TABLE_FRAMES, hider->details_seen), detail);
    }
}

/* ---- Frames that the input lacks ---- */

static uint32_t hidden_marker(struct pk_hider *hider)
{
    if (hider->marker)
        return hider->marker;
    struct pk_bytes text = {PK_MARKER_HIDDEN, strlen(PK_MARKER_HIDDEN)};
    uint32_t name = add_row(hider, PK_TABLE_STRINGS, &text);
    struct pk_object object = {
        .path = name, .kind = PK_OBJECT_MARKER, .naming = PK_NAMING_VERIFIED};
    struct pk_symbol symbol = {.object = add_row(hider, PK_TABLE_OBJECTS, &object), .name = name};
    struct pk_frame frame = {.symbol = add_row(hider, PK_TABLE_SYMBOLS, &symbol)};
    return hider->marker = add_row(hider, PK_TABLE_FRAMES, &frame);
}

/* A caller that becomes the leaf has its cost at its call, not at the instruction after it. */
static uint32_t call_site(struct pk_hider *hider, uint32_t frame)
{
    struct pk_frame row = hider->copy.frames[frame];
    if (!(row.flags & PK_FRAME_RETURN) || !row.offset)
        return frame;
    uint32_t site = (uint32_t)pk_map_get(&hider->call_sites, frame);
    if (!site) {
        row.offset--;
        row.flags &= ~(uint32_t)PK_FRAME_RETURN;
        site = add_frame(hider, row, hider->copy.details[frame]);
        pk_map_put(&hider->call_sites, frame, site);
    }
    return site;
}

/* Copies the inlined levels from `level` outwards. The last becomes the frame's own, `name`. */
static uint32_t promote_levels(struct pk_hider *hider, uint32_t frame, struct pk_frame_level level,
                               uint32_t *name)
{
    struct pk_location link = {level.function, level.file, level.line, 0};
    pk_frame_next_level(&hider->copy, frame, &level);
    if (level.inlined) {
        link.caller = promote_levels(hider, frame, level, name);
    } else {
        *name = link.function;
        link.function = 0;
    }
    return add_row(hider, PK_TABLE_LOCATIONS, &link);
}

static uint32_t promoted_symbol(struct pk_hider *hider, uint32_t host, uint32_t name)
{
    uint32_t symbol = (uint32_t)pk_map_get(&hider->promoted_symbols, pk_pair(host, name));
    if (!symbol) {
        struct pk_symbol row = hider->copy.symbols[host];
        row.name = name;
        row.linkage = 0;
        symbol = add_row(hider, PK_TABLE_SYMBOLS, &row);
        pk_map_put(&hider->promoted_symbols, pk_pair(host, name), symbol);
    }
    return symbol;
}

/* What was inlined into a hidden function stays, and its outermost becomes the frame's own. */
static uint32_t promoted_frame(struct pk_hider *hider, uint32_t frame)
{
    uint32_t promoted = (uint32_t)pk_map_get(&hider->promoted_frames, frame);
    if (!promoted) {
        uint32_t name;
        struct pk_detail detail = hider->copy.details[frame];
        struct pk_frame row = hider->copy.frames[frame];
        detail.location =
            promote_levels(hider, frame, pk_frame_first_level(&hider->copy, frame, true), &name);
        row.symbol = promoted_symbol(hider, row.symbol, name);
        promoted = add_frame(hider, row, detail);
        pk_map_put(&hider->promoted_frames, frame, promoted);
    }
    return promoted;
}

/* ---- Stacks ---- */

static bool is_marker(const struct pk_dictionary *dictionary, uint32_t frame)
{
    const struct pk_symbol *symbol = &dictionary->symbols[dictionary->frames[frame].symbol];
    return dictionary->objects[symbol->object].kind == PK_OBJECT_MARKER;
}

/* Puts what is left of the input's frame, if anything, below the copy's stack `caller`. */
static uint32_t descend(struct pk_hider *hider, uint32_t caller, uint32_t input_frame)
{
    const struct pk_dictionary *input = hider->input;
    uint32_t frame = copied_id(hider, PK_TABLE_FRAMES, input_frame);
    if (is_marker(input, input_frame) ||
        !pk_patterns_match_symbol(hider->patterns, input, input->frames[input_frame].symbol))
        return add_stack(hider, frame, caller);
    bool has_inlines = pk_frame_first_level(&hider->copy, frame, true).inlined;
    return has_inlines ? add_stack(hider, promoted_frame(hider, frame), caller) : caller;
}

/* From the root down, without recursion: a stack may be very deep. */
static uint32_t prune_callers(struct pk_hider *hider, uint32_t stack)
{
    const struct pk_stack *stacks = hider->input->stacks;
    struct pruned *pruned = hider->pruned.items;
    for (; stack && !pruned[stack].as_caller; stack = stacks[stack].caller)
        pk_vec_push(&hider->path, stack);
    uint32_t left = stack ? pruned[stack].as_caller - 1 : 0;
    while (hider->path.count) {
        stack = hider->path.items[--hider->path.count];
        left = descend(hider, left, stacks[stack].frame);
        pruned[stack].as_caller = left + 1;
    }
    return left;
}

static uint32_t prune(struct pk_hider *hider, uint32_t stack)
{
    uint32_t left = prune_callers(hider, stack);
    if (!stack || left != prune_callers(hider, hider->input->stacks[stack].caller))
        return left;
    struct pk_stack caller = hider->copy.stacks[left];
    if (!left || is_marker(&hider->copy, caller.frame))
        return add_stack(hider, hidden_marker(hider), left);
    return add_stack(hider, call_site(hider, caller.frame), caller.caller);
}

void pk_hider_apply(struct pk_hider *hider, const struct pk_dictionary *input,
                    struct pk_batch *batch)
{
    hider->input = input;
    copy_new_rows(hider);
    assert(hider->copy.thread_count == input->thread_count &&
           hider->copy.jump_count == input->jump_count &&
           hider->copy.detail_count == hider->copy.frame_count);
    if (!batch)
        return;
    for (size_t i = 0; i < batch->sideband_count; i++)
        pk_row_map_ids(PK_TABLE_SIDEBAND, &batch->sideband[i], map_id, hider);
    pk_vec_extend(&hider->pruned, input->stack_count);
    uint32_t *stacks = batch->samples.stack;
    for (size_t i = 0; stacks && i < batch->samples.count; i++) {
        struct pruned *known = &hider->pruned.items[stacks[i]];
        if (!known->as_leaf)
            known->as_leaf = prune(hider, stacks[i]) + 1;
        stacks[i] = known->as_leaf - 1;
    }
}

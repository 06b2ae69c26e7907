#include "reporters/export/pprof_tables.h"

struct mapping {
    uint32_t path, build_id; /* texts of the named frames */
};

struct function {
    uint32_t name, file; /* strings */
};

/* A location's innermost line, and the chain of those that it was inlined into. */
struct chain {
    uint32_t named_frame, outer;
    uint32_t used; /* keeps even an unknown named frame from being the row of zeros */
};

void pk_pprof_tables_deinit(struct pk_pprof_tables *tables)
{
    pk_strings_deinit(&tables->strings);
    pk_rows_deinit(&tables->mappings);
    pk_rows_deinit(&tables->functions);
    pk_rows_deinit(&tables->chains);
    pk_vec_free(&tables->lone_chains);
    pk_map_deinit(&tables->function_of_name);
    pk_vec_free(&tables->lines);
    pk_vec_free(&tables->line_pointers);
    pk_vec_free(&tables->written_chains);
    pk_vec_free(&tables->steps);
}

uint32_t pk_pprof_string(struct pk_pprof_tables *tables, const char *text)
{
    return text ? pk_strings_intern_text(&tables->strings, text) : 0;
}

static uint32_t string_of_text(struct pk_pprof_tables *tables, uint32_t text)
{
    return pk_pprof_string(tables, pk_named_frames_text(&tables->tree->named_frames, text));
}

uint32_t pk_pprof_mapping(struct pk_pprof_tables *tables, const struct pk_named_frame *named_frame)
{
    size_t known = PK_MAX(tables->mappings.count, 1U);
    struct mapping row = {named_frame->path, named_frame->build_id};
    uint32_t id = pk_rows_intern(&tables->mappings, &row, sizeof row);
    if (id < known)
        return id;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id;
    mapping.memory_limit = UINT64_MAX;
    mapping.filename = string_of_text(tables, row.path);
    mapping.build_id = string_of_text(tables, row.build_id);
    /* Otherwise pprof looks for the file and names its addresses again. */
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    PK_PPROF_WRITE_PROFILE(tables->out, .n_mapping = 1, .mapping = (Pprof__Mapping *[]){&mapping});
    return id;
}

static uint32_t find_function(struct pk_pprof_tables *tables, uint32_t named_frame)
{
    const struct pk_named_frames *named_frames = &tables->tree->named_frames;
    PK_CLEANUP(pk_output_deinit) struct pk_output label = PK_OUTPUT_IN_MEMORY;
    pk_named_frames_label(named_frames, named_frame, &label);
    struct function row = {
        pk_pprof_string(tables, pk_output_string(&label)),
        string_of_text(tables, pk_named_frames_get(named_frames, named_frame).file)};
    size_t known = PK_MAX(tables->functions.count, 1U);
    uint32_t id = pk_rows_intern(&tables->functions, &row, sizeof row);
    if (id < known)
        return id;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = id;
    function.name = row.name;
    function.filename = row.file;
    PK_PPROF_WRITE_PROFILE(tables->out, .n_function = 1,
                           .function = (Pprof__Function *[]){&function});
    return id;
}

static uint32_t function_of(struct pk_pprof_tables *tables, uint32_t named_frame)
{
    struct pk_named_frame row = pk_named_frames_get(&tables->tree->named_frames, named_frame);
    if (!row.symbol)
        return find_function(tables, named_frame);
    uint64_t key = pk_pair(row.symbol, row.file);
    uint32_t id = (uint32_t)pk_map_get(&tables->function_of_name, key);
    if (!id && (id = find_function(tables, named_frame)))
        pk_map_put(&tables->function_of_name, key, id);
    return id;
}

static void write_location(struct pk_pprof_tables *tables, uint32_t id)
{
    const struct pk_named_frames *named_frames = &tables->tree->named_frames;
    const struct chain *chains = tables->chains.items;
    tables->lines.count = tables->line_pointers.count = 0;
    for (uint32_t link = id; link; link = chains[link].outer) {
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = function_of(tables, chains[link].named_frame);
        line.line = pk_named_frames_get(named_frames, chains[link].named_frame).line;
        pk_vec_push(&tables->lines, line);
    }
    pk_vec_each(line, &tables->lines)
        pk_vec_push(&tables->line_pointers, line);

    struct pk_named_frame named_frame = pk_named_frames_get(named_frames, chains[id].named_frame);
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id = pk_pprof_mapping(tables, &named_frame);
    location.address = named_frame.offset;
    location.n_line = tables->line_pointers.count;
    location.line = tables->line_pointers.items;
    PK_PPROF_WRITE_PROFILE(tables->out, .n_location = 1,
                           .location = (Pprof__Location *[]){&location});
}

/* Most have no inlining, and need no hashing. */
static uint32_t find_chain(struct pk_pprof_tables *tables, struct chain chain)
{
    if (chain.outer)
        return pk_rows_intern(&tables->chains, &chain, sizeof chain);
    uint32_t *id = &tables->lone_chains.items[chain.named_frame];
    if (!*id)
        *id = pk_rows_try_append(&tables->chains, &chain, sizeof chain);
    pk_must(*id != PK_INTERN_FAILED);
    return *id;
}

void pk_pprof_tables_init(struct pk_pprof_tables *tables, const struct pk_call_tree *tree,
                          struct pk_output *out)
{
    *tables = (struct pk_pprof_tables){.tree = tree, .out = out};
    pk_vec_extend(&tables->steps, pk_call_tree_count(tree));
    pk_vec_extend(&tables->lone_chains, pk_named_frames_count(&tree->named_frames));
    for (uint32_t id = 1; id < tables->steps.count; id++) {
        struct pk_node node = pk_call_tree_node(tree, id);
        if (!node.parent)
            continue;
        bool inlined = pk_named_frames_get(&tree->named_frames, node.named_frame).flags &
                       PK_NAMED_FRAME_INLINED;
        struct pk_pprof_step outer = inlined ? tables->steps.items[node.parent]
                                             : (struct pk_pprof_step){.caller = node.parent};
        struct chain chain = {node.named_frame, outer.location, true};
        tables->steps.items[id] = (struct pk_pprof_step){find_chain(tables, chain), outer.caller};
    }
    pk_vec_extend(&tables->written_chains, tables->chains.count);
}

void pk_pprof_stack(struct pk_pprof_tables *tables, uint32_t node, pk_u64_vec *locations)
{
    locations->count = 0;
    for (; tables->steps.items[node].location; node = tables->steps.items[node].caller) {
        uint32_t chain = tables->steps.items[node].location;
        if (!tables->written_chains.items[chain])
            write_location(tables, chain);
        tables->written_chains.items[chain] = true;
        pk_vec_push(locations, chain);
    }
}

void pk_pprof_write_strings(const struct pk_pprof_tables *tables)
{
    PK_CLEANUP(pk_arena_deinit) struct pk_arena arena = {0};
    for (uint32_t id = 0; id < tables->strings.rows.count; id++) {
        struct pk_bytes string = pk_strings_get(&tables->strings, id);
        PK_PPROF_WRITE_PROFILE(tables->out, .n_string_table = 1,
                               .string_table =
                                   (char *[]){pk_protobuf_text(&arena, string.data, string.size)});
    }
}

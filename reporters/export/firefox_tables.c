#include "reporters/export/firefox_tables.h"

#include "format/support/map.h"
#include "reporters/model/profile/code_class.h"
#include "reporters/view/json/json.h"

#define CATEGORY(name, color) \
    "{\"name\": \"" name "\", \"color\": \"" color "\", \"subcategories\": [\"Other\"]}"

/* In the order of enum pk_code_class. The profiler takes the grey one for its default. */
const char pk_firefox_categories[] =
    "[" CATEGORY("Program", "yellow") "," CATEGORY("Library", "orange") "," CATEGORY(
        "Kernel", "blue") "," CATEGORY("JIT", "green") "," CATEGORY("Other", "grey") "]";

enum {
    LIBRARY_RESOURCE = 1
};

/* Ids of libraries and sources count from 1 here, and from 0 in the profile. */
struct function {
    uint32_t name, library, source;
    uint32_t file; /* text: of its first named frame */
};

struct tables {
    struct pk_named_frames *named_frames;
    PK_VEC(struct pk_named_frame) libraries;
    pk_u32_vec sources; /* texts */
    PK_VEC(struct function) functions;
    pk_u32_vec function_of_named_frame;
    struct pk_map library_ids, source_ids, function_ids;
};

static void tables_deinit(struct tables *tables)
{
    pk_vec_free(&tables->libraries);
    pk_vec_free(&tables->sources);
    pk_vec_free(&tables->functions);
    pk_vec_free(&tables->function_of_named_frame);
    pk_map_deinit(&tables->library_ids);
    pk_map_deinit(&tables->source_ids);
    pk_map_deinit(&tables->function_ids);
}

static uint32_t library_of(struct tables *tables, const struct pk_named_frame *named_frame)
{
    uint64_t key = pk_pair(named_frame->path, named_frame->build_id);
    if (named_frame->dso && !pk_map_get(&tables->library_ids, key)) {
        pk_vec_push(&tables->libraries, *named_frame);
        pk_map_put(&tables->library_ids, key, tables->libraries.count);
    }
    return (uint32_t)pk_map_get(&tables->library_ids, key);
}

static uint32_t source_of(struct tables *tables, uint32_t file)
{
    if (file && !pk_map_get(&tables->source_ids, file)) {
        pk_vec_push(&tables->sources, file);
        pk_map_put(&tables->source_ids, file, tables->sources.count);
    }
    return (uint32_t)pk_map_get(&tables->source_ids, file);
}

static uint32_t function_of(struct tables *tables, uint32_t id)
{
    struct pk_named_frame named_frame = pk_named_frames_get(tables->named_frames, id);
    uint64_t key = pk_pair(named_frame.dso, named_frame.symbol);
    if (!pk_map_get(&tables->function_ids, key)) {
        PK_CLEANUP(pk_output_deinit) struct pk_output label = PK_OUTPUT_IN_MEMORY;
        pk_named_frames_label(tables->named_frames, id, &label);
        struct function function = {
            .name = pk_strings_intern_text(&tables->named_frames->texts, pk_output_string(&label)),
            .library = library_of(tables, &named_frame),
            .source = source_of(tables, named_frame.file),
            .file = named_frame.file};
        pk_vec_push(&tables->functions, function);
        pk_map_put(&tables->function_ids, key, tables->functions.count);
    }
    return (uint32_t)pk_map_get(&tables->function_ids, key) - 1;
}

void pk_firefox_begin_table(struct pk_output *out, const char *name, size_t length)
{
    pk_json_key(out, name);
    pk_json_begin_item(out, true, "length");
    pk_output_u64(out, length);
}

static void write_same(struct pk_output *out, const char *column, size_t length, const char *value)
{
    PK_JSON_COLUMN(out, column, length, i, pk_output_text(out, value));
}

void pk_firefox_write_empty_table(struct pk_output *out, const char *name,
                                  const char *const *columns)
{
    pk_firefox_begin_table(out, name, 0);
    for (; *columns; columns++)
        write_same(out, *columns, 0, "");
    pk_output_char(out, '}');
}

static void write_library(struct pk_output *out, const struct pk_named_frames *named_frames,
                          const struct pk_named_frame *library)
{
    pk_json_begin_item(out, true, "name");
    pk_json_text(out, pk_named_frames_text(named_frames, library->dso));
    pk_json_text_member(out, "debugName", pk_named_frames_text(named_frames, library->dso));
    pk_json_text_member(out, "path", pk_named_frames_text(named_frames, library->path));
    pk_json_text_member(out, "debugPath", pk_named_frames_text(named_frames, library->path));
    pk_json_text_member(out, "codeId", pk_named_frames_text(named_frames, library->build_id));
    pk_output_text(out, ", \"breakpadId\": \"\", \"arch\": null}");
}

static void write_resources_and_sources(struct pk_output *out, const struct tables *tables)
{
    size_t count = tables->libraries.count;
    pk_firefox_begin_table(out, "resourceTable", count);
    PK_JSON_COLUMN(out, "lib", count, i, pk_output_u64(out, i));
    PK_JSON_COLUMN(out, "name", count, i, pk_output_u64(out, tables->libraries.items[i].dso));
    PK_JSON_COLUMN(out, "type", count, i, pk_output_u64(out, LIBRARY_RESOURCE));
    write_same(out, "host", count, "null");
    pk_output_char(out, '}');

    count = tables->sources.count;
    pk_firefox_begin_table(out, "sources", count);
    PK_JSON_COLUMN(out, "filename", count, i, pk_output_u64(out, tables->sources.items[i]));
    write_same(out, "uuid", count, "null");
    pk_output_char(out, '}');
}

static void write_functions(struct pk_output *out, const struct tables *tables)
{
    const struct function *rows = tables->functions.items;
    size_t count = tables->functions.count;
    pk_firefox_begin_table(out, "funcTable", count);
    PK_JSON_COLUMN(out, "name", count, i, pk_output_u64(out, rows[i].name));
    PK_JSON_COLUMN(out, "resource", count, i,
                   pk_output_signed(out, (int64_t)rows[i].library - 1, 0));
    PK_JSON_COLUMN(out, "source", count, i,
                   pk_json_number(out, rows[i].source - 1, rows[i].source));
    write_same(out, "isJS", count, "false");
    write_same(out, "relevantForJS", count, "false");
    write_same(out, "lineNumber", count, "null");
    write_same(out, "columnNumber", count, "null");
    pk_output_char(out, '}');
}

/* A function has one file, so a line in another one cannot be told. */
static void write_line(struct pk_output *out, const struct tables *tables, uint32_t id)
{
    struct pk_named_frame named_frame = pk_named_frames_get(tables->named_frames, id);
    uint32_t file = tables->functions.items[tables->function_of_named_frame.items[id]].file;
    pk_json_number(out, named_frame.line, named_frame.line && named_frame.file == file);
}

static void write_frames(struct pk_output *out, const struct tables *tables)
{
    const struct pk_named_frames *named_frames = tables->named_frames;
    size_t count = pk_named_frames_count(named_frames);
    pk_firefox_begin_table(out, "frameTable", count);
    PK_JSON_COLUMN(out, "func", count, i,
                   pk_output_u64(out, tables->function_of_named_frame.items[i]));
    PK_JSON_COLUMN(out, "category", count, i,
                   pk_output_u64(out, pk_code_class_of(named_frames, i)));
    PK_JSON_COLUMN(out, "line", count, i, write_line(out, tables, i));
    PK_JSON_COLUMN(out, "inlineDepth", count, i,
                   pk_output_u64(out, !!(pk_named_frames_get(named_frames, i).flags &
                                         PK_NAMED_FRAME_INLINED)));
    write_same(out, "subcategory", count, "0");
    write_same(out, "address", count, "-1");
    write_same(out, "nativeSymbol", count, "null");
    write_same(out, "innerWindowID", count, "0");
    write_same(out, "column", count, "null");
    pk_output_char(out, '}');
}

/* Nodes that stand for no function keep their rows, as stacks that nothing refers to. */
static void write_stacks(struct pk_output *out, const struct pk_call_tree *tree)
{
    const struct pk_node *nodes = tree->nodes.items;
    size_t count = pk_call_tree_count(tree);
    pk_firefox_begin_table(out, "stackTable", count);
    PK_JSON_COLUMN(out, "frame", count, i,
                   pk_output_u64(out, nodes[i].parent ? nodes[i].named_frame : 0));
    PK_JSON_COLUMN(out, "prefix", count, i,
                   pk_json_number(out, nodes[i].parent, nodes[nodes[i].parent].parent));
    pk_output_char(out, '}');
}

void pk_firefox_write_tables(struct pk_output *out, struct pk_call_tree *tree)
{
    PK_CLEANUP(tables_deinit) struct tables tables = {.named_frames = &tree->named_frames};
    for (uint32_t named_frame = 0; named_frame < pk_named_frames_count(&tree->named_frames);
         named_frame++)
        pk_vec_push(&tables.function_of_named_frame, function_of(&tables, named_frame));

    PK_JSON_COLUMN(out, "libs", tables.libraries.count, i,
                   write_library(out, &tree->named_frames, &tables.libraries.items[i]));
    pk_json_key(out, "shared");
    pk_json_begin_item(out, true, "stringArray");
    PK_JSON_ARRAY(out, ",", PK_MAX(tree->named_frames.texts.rows.count, 1U), text,
                  pk_json_text(out, pk_named_frames_text(&tree->named_frames, text) ?: ""));
    write_resources_and_sources(out, &tables);
    write_functions(out, &tables);
    write_frames(out, &tables);
    write_stacks(out, tree);
    pk_firefox_write_empty_table(
        out, "nativeSymbols",
        (const char *const[]){"libIndex", "address", "name", "functionSize", NULL});
    pk_output_char(out, '}');
}

void pk_firefox_write_ms(struct pk_output *out, uint64_t ns)
{
    pk_output_u64(out, ns / PK_NS_PER_MS);
    if (ns % PK_NS_PER_MS) {
        pk_output_char(out, '.');
        pk_output_decimal(out, ns % PK_NS_PER_MS, 6, '0');
    }
}

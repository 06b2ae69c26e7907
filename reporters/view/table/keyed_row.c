#include "reporters/view/table/keyed_row.h"

#define CELL(member) PK_CELL(struct pk_keyed_row, member)

struct pk_keyed_row pk_keyed_row_named(const char *name)
{
    return (struct pk_keyed_row){.shown_symbol = name, .offset = PK_UNKNOWN_U64};
}

struct pk_row_source pk_row_source_make(struct pk_table *table,
                                        const struct pk_named_frames *named_frames,
                                        const struct pk_projection *projection,
                                        const struct pk_strings *packed)
{
    size_t count = PK_MAX(packed->rows.count, 1U);
    const struct pk_key_value **values = pk_arena_alloc(&table->arena, count * sizeof *values);
    for (uint32_t id = 0; id < count; id++)
        values[id] = pk_key_values_unpack(pk_strings_get(packed, id), &table->arena);
    return (struct pk_row_source){table, named_frames, projection, values};
}

static const char *join(struct pk_table *table, const char *text, const char *suffix)
{
    char *joined = pk_arena_alloc(&table->arena, strlen(text) + strlen(suffix) + 1);
    stpcpy(stpcpy(joined, text), suffix);
    return joined;
}

static const char *format_srcline(struct pk_table *table, const char *file, uint32_t line)
{
    if (!line)
        return file;
    char suffix[sizeof ":4294967295"] = "", *start = suffix + sizeof suffix - 1;
    for (; line; line /= 10)
        *--start = (char)('0' + line % 10);
    *--start = ':';
    return join(table, file, start);
}

struct pk_keyed_row pk_keyed_row_make(const struct pk_row_source *source,
                                      const struct pk_context *context, uint32_t projected)
{
    struct pk_named_frame named_frame =
        ((const struct pk_named_frame *)source->projection->named_frames.items)[projected];
    const char *symbol = pk_named_frames_text(source->named_frames, named_frame.symbol);
    bool inlined = symbol && !source->projection->stands_alone.items[projected];
    bool shared = symbol && source->projection->is_shared.items[projected];
    const char *mark = inlined ? " (inlined)" : shared ? " (shared)" : NULL;
    return (struct pk_keyed_row){
        .row = {.dso = pk_named_frames_text(source->named_frames, named_frame.dso),
                .symbol = symbol,
                .values = source->values[context->values]},
        .srcline = named_frame.file ? format_srcline(source->table,
                                                     pk_named_frames_text(source->named_frames,
                                                                          named_frame.file),
                                                     named_frame.line)
                                    : NULL,
        .shown_symbol = mark ? join(source->table, symbol, mark) : symbol,
        .offset = named_frame.offset,
        .inlined = inlined,
        .shared = shared,
    };
}

static int compare_texts(const char *first, const char *second)
{
    if (first == second)
        return 0;
    return first && second ? strcmp(first, second) : !first - !second;
}

int pk_keyed_row_compare(const struct pk_keyed_row *first, const struct pk_keyed_row *second)
{
    int order = pk_key_values_compare(first->row.values, second->row.values);
    order = order ? order : compare_texts(first->row.dso, second->row.dso);
    order = order ? order : compare_texts(first->row.symbol, second->row.symbol);
    order = order ? order : compare_texts(first->srcline, second->srcline);
    return order ? order : PK_COMPARE(first->offset, second->offset);
}

static void add_frame_columns(const struct pk_dimension *dimension, struct pk_table *table)
{
    static const struct pk_column object = {CELL(row.dso), .flags = PK_COLUMN_NAME};
    static const struct pk_column line = {CELL(srcline), .flags = PK_COLUMN_NAME};
    static const struct pk_column offset = {CELL(offset), .style = PK_STYLE_HEX};
    static const struct pk_column function = {CELL(shown_symbol),
                                              .flags = PK_COLUMN_NAME | PK_COLUMN_INDENTED};
    struct pk_column column = dimension->parts & PK_PART_OBJECT   ? object
                              : dimension->parts & PK_PART_LINE   ? line
                              : dimension->parts & PK_PART_OFFSET ? offset
                                                                  : function;
    column.title = dimension->title;
    /* Programs get a function's name without its marks. */
    if (dimension->parts & PK_PART_FUNCTION)
        pk_vec_push(&table->columns, (struct pk_column){dimension->name, NULL, CELL(row.symbol)});
    else
        column.field = dimension->name;
    pk_vec_push(&table->columns, column);
}

/* Whether any row has text in this slot. */
static bool has_text(const struct pk_table *table, size_t slot)
{
    pk_vec_each(section, &table->sections)
        pk_vec_each(row, &(*section)->rows)
            if ((*row)->values[slot].text)
                return true;
    return false;
}

static bool has_only_traces(const struct pk_table *table)
{
    bool has_traces = false, has_samples = false;
    pk_vec_each(input, &table->inputs) {
        has_traces |= input->summary->counted_traces != 0;
        has_samples |= input->summary->samples || input->summary->unsampled_ns;
    }
    if (!has_traces || has_samples)
        return false;
    /* Traced calls have functions too. */
    pk_vec_each(section, &table->sections)
        if ((*section)->rows.count && pk_section_row(*section, 0)->symbol)
            return false;
    return true;
}

static void add_value_column(const struct pk_keys *keys, const struct pk_key *key,
                             struct pk_table *table)
{
    const struct pk_dimension *dimension = key->dimension;
    size_t slot = pk_keys_slot(keys, key);
    bool is_optional = dimension->parts & (PK_PART_WAIT_STATE | PK_PART_PAYLOAD) ||
                       (key->only_traces && !has_only_traces(table));
    bool is_text = pk_key_field(key) ? has_text(table, slot) : dimension->is_text;
    const char *name = pk_arena_strdup(&table->arena, key->name);
    struct pk_column column = {
        .field = pk_table_column(table, name) ? NULL : name,
        .title = dimension->title ?: name + strlen(PK_FIELD_PREFIX),
        .type = PK_CELL_KEY,
        .offset = slot,
        .flags = (is_text ? PK_COLUMN_WORDS : 0U) | (is_optional ? PK_COLUMN_OPTIONAL
                                                     : is_text   ? PK_COLUMN_NAME
                                                                 : 0U),
    };
    if (!keys->is_default || has_text(table, slot) || (key->only_traces && !is_optional))
        pk_vec_push(&table->columns, column);
}

void pk_keys_add_columns(const struct pk_keys *keys, struct pk_table *table)
{
    bool shows_frames = !keys->is_default || !has_only_traces(table);
    for (const struct pk_key *key = keys->list; key < keys->list + keys->count; key++) {
        if (!pk_key_is_of_frame(key))
            add_value_column(keys, key, table);
        else if (shows_frames)
            add_frame_columns(key->dimension, table);
    }
    struct pk_column *label = NULL;
    pk_vec_each(column, &table->columns)
        label = column->flags & PK_COLUMN_NAME ||
                        (!label && column->type == PK_CELL_KEY && pk_column_is_text(column))
                    ? column
                    : label;
    if (label)
        label->flags |= PK_COLUMN_LABEL;
}

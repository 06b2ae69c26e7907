#include "reporters/view/table/keys.h"

#define CELL(member) PK_CELL(struct pk_keyed_row, member)

static const struct key_description {
    struct pk_column column;
    uint32_t split, granularity;
} descriptions[PK_KEY_COUNT] = {
    [PK_KEY_HOST] = {{"host", "Host", CELL(host), .flags = PK_COLUMN_NAME}, PK_SPLIT_HOST, 0},
    [PK_KEY_RUN] = {{"run", "Run", CELL(run)}, PK_SPLIT_RUN, 0},
    [PK_KEY_COMM] = {{"comm", "Command", CELL(comm), .flags = PK_COLUMN_NAME}, PK_SPLIT_COMM, 0},
    [PK_KEY_PID] = {{"pid", "Pid", CELL(pid)}, PK_SPLIT_PID, 0},
    [PK_KEY_TID] = {{"tid", "Tid", CELL(tid)}, PK_SPLIT_TID, 0},
    [PK_KEY_CPU] = {{"cpu", "CPU", CELL(cpu)}, PK_SPLIT_CPU, 0},
    [PK_KEY_WAIT] = {{"wait", "Wait", CELL(wait), .flags = PK_COLUMN_OPTIONAL}, PK_SPLIT_WAIT, 0},
    [PK_KEY_DSO] = {{"dso", "Shared Object", CELL(row.dso), .flags = PK_COLUMN_NAME}, 0, 0},
    [PK_KEY_SYMBOL] = {{"symbol", NULL, CELL(row.symbol)}, 0, 0},
    [PK_KEY_SRCLINE] = {{"srcline", "Source:Line", CELL(srcline), .flags = PK_COLUMN_NAME},
                        0,
                        PK_GRANULARITY_LINES},
    [PK_KEY_OFFSET] = {{"offset", "Offset", CELL(offset), .style = PK_STYLE_HEX},
                       0,
                       PK_GRANULARITY_ADDRESSES},
};

bool pk_keys_have(const struct pk_keys *keys, enum pk_key key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (keys->list[i] == key)
            return true;
    return false;
}

void pk_keys_put_last(struct pk_keys *keys, enum pk_key key)
{
    size_t kept = 0;
    for (size_t i = 0; i < keys->count; i++)
        if (keys->list[i] != key)
            keys->list[kept++] = keys->list[i];
    keys->list[kept] = key;
    keys->count = kept + 1;
}

static struct pk_error *parse_key(struct pk_keys *keys, const char *word, const char *const *orders)
{
    PK_CLEANUP(pk_vec_free) pk_text_vec names = {0};
    for (size_t key = 0; key < PK_KEY_COUNT; key++)
        pk_vec_push(&names, descriptions[key].column.field);
    for (; *orders; orders++)
        pk_vec_push(&names, *orders);
    pk_vec_push(&names, NULL);

    int index;
    PK_TRY(pk_parse_choice(strcmp(word, "sym") == 0 ? "symbol" : word, names.items, &index));
    if (index < PK_KEY_COUNT)
        pk_keys_put_last(keys, (enum pk_key)index);
    else if (!keys->order)
        keys->order = names.items[index];
    else
        return pk_fail_usage("rows have one order; give %s or %s", keys->order, word);
    return NULL;
}

struct pk_error *pk_keys_parse(struct pk_keys *keys, const char *text, const char *const *orders)
{
    *keys = (struct pk_keys){0};
    PK_AUTO_FREE char *list = text ? pk_strdup(text) : NULL;
    for (char *rest = list; rest;)
        PK_TRY(pk_error_wrap(parse_key(keys, strsep(&rest, ","), orders), "--sort"));
    keys->is_default = !keys->count;
    if (keys->is_default) {
        pk_keys_put_last(keys, PK_KEY_DSO);
        pk_keys_put_last(keys, PK_KEY_SYMBOL);
    }
    return NULL;
}

void pk_keys_tell_waits_apart(struct pk_keys *keys)
{
    static const enum pk_key defaults[] = {PK_KEY_WAIT, PK_KEY_DSO, PK_KEY_SYMBOL};
    for (size_t i = 0; keys->is_default && i < PK_COUNT(defaults); i++)
        pk_keys_put_last(keys, defaults[i]);
}

struct pk_profile_options pk_keys_profile_options(const struct pk_keys *keys, bool inlines,
                                                  bool stacks)
{
    struct pk_profile_options options = {.stacks = stacks};
    for (size_t i = 0; i < keys->count; i++) {
        options.split |= descriptions[keys->list[i]].split;
        options.granularity |= descriptions[keys->list[i]].granularity;
    }
    if (inlines && (pk_keys_have(keys, PK_KEY_SYMBOL) || pk_keys_have(keys, PK_KEY_SRCLINE)))
        options.granularity |= PK_GRANULARITY_INLINES;
    return options;
}

static struct pk_named_frame project(const struct pk_keys *keys, struct pk_named_frames *source,
                                     const struct pk_named_frame *named_frame)
{
    struct pk_named_frame kept = {
        .offset = named_frame->dso || !pk_keys_have(keys, PK_KEY_OFFSET) ? named_frame->offset
                                                                         : PK_UNKNOWN_U64,
        .dso = pk_keys_have(keys, PK_KEY_DSO) ? named_frame->dso : 0,
        .symbol = pk_keys_have(keys, PK_KEY_SYMBOL) ? named_frame->symbol : 0,
    };
    if (named_frame->file && named_frame->line) {
        const char *file = basename(pk_named_frames_text(source, named_frame->file));
        kept.file = pk_strings_intern_text(&source->texts, file);
        kept.line = named_frame->line;
    } else if (named_frame->flags & PK_NAMED_FRAME_UNSAMPLED &&
               pk_keys_have(keys, PK_KEY_SRCLINE)) {
        kept.file = named_frame->dso;
    }
    return kept;
}

void pk_projection_init(struct pk_projection *projection, const struct pk_keys *keys,
                        struct pk_named_frames *source)
{
    *projection = (struct pk_projection){0};
    PK_CLEANUP(pk_map_deinit) struct pk_map shared = {0};
    for (size_t id = 1; id < source->aliases.count; id++) {
        struct pk_named_frame_alias alias = pk_named_frames_alias(source, id);
        if (alias.folded)
            pk_map_put(&shared, pk_pair(alias.dso, alias.symbol), true);
    }
    for (uint32_t id = 0; id < pk_named_frames_count(source); id++) {
        struct pk_named_frame named_frame = pk_named_frames_get(source, id),
                              kept = project(keys, source, &named_frame);
        uint32_t projected = pk_rows_intern(&projection->named_frames, &kept, sizeof kept);
        pk_vec_push(&projection->of_named_frame, projected);
        pk_vec_extend(&projection->stands_alone, projected + 1);
        projection->stands_alone.items[projected] |= !(named_frame.flags & PK_NAMED_FRAME_INLINED);
        pk_vec_extend(&projection->is_shared, projected + 1);
        projection->is_shared.items[projected] |=
            pk_map_get(&shared, pk_pair(named_frame.dso, named_frame.symbol)) != 0;
    }
}

void pk_projection_deinit(struct pk_projection *projection)
{
    pk_rows_deinit(&projection->named_frames);
    pk_vec_free(&projection->of_named_frame);
    pk_vec_free(&projection->stands_alone);
    pk_vec_free(&projection->is_shared);
}

struct pk_keyed_row pk_keyed_row_named(const char *name)
{
    return (struct pk_keyed_row){
        .shown_symbol = name,
        .pid = PK_UNKNOWN_I64,
        .tid = PK_UNKNOWN_I64,
        .run = PK_UNKNOWN_U64,
        .cpu = PK_UNKNOWN_U64,
        .offset = PK_UNKNOWN_U64,
    };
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
                .symbol = symbol},
        .host = pk_named_frames_text(source->named_frames, context->host),
        .comm = pk_named_frames_text(source->named_frames, context->comm),
        .wait = pk_named_frames_text(source->named_frames, context->wait),
        .srcline = named_frame.file ? format_srcline(source->table,
                                                     pk_named_frames_text(source->named_frames,
                                                                          named_frame.file),
                                                     named_frame.line)
                                    : NULL,
        .shown_symbol = mark ? join(source->table, symbol, mark) : symbol,
        .pid = context->pid == PK_NO_PID ? PK_UNKNOWN_I64 : context->pid,
        .tid = context->tid == PK_NO_PID ? PK_UNKNOWN_I64 : context->tid,
        .run = source->summary ? source->summary->runs.items[context->run].number : 0,
        .cpu = context->cpu == PK_NO_CPU ? PK_UNKNOWN_U64 : context->cpu,
        .offset = named_frame.offset,
        .inlined = inlined,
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
    int order = compare_texts(first->host, second->host);
    order = order ? order : PK_COMPARE(first->run, second->run);
    order = order ? order : compare_texts(first->comm, second->comm);
    order = order ? order : PK_COMPARE(first->pid, second->pid);
    order = order ? order : PK_COMPARE(first->tid, second->tid);
    order = order ? order : PK_COMPARE(first->cpu, second->cpu);
    order = order ? order : compare_texts(first->wait, second->wait);
    order = order ? order : compare_texts(first->row.dso, second->row.dso);
    order = order ? order : compare_texts(first->row.symbol, second->row.symbol);
    order = order ? order : compare_texts(first->srcline, second->srcline);
    return order ? order : PK_COMPARE(first->offset, second->offset);
}

static bool has_waits(const struct pk_table *table)
{
    pk_vec_each(input, &table->inputs)
        pk_vec_each(event, &input->summary->events)
            if (event->is_wait && event->period)
                return true;
    return false;
}

void pk_keys_add_columns(const struct pk_keys *keys, struct pk_table *table)
{
    static const struct pk_column shown_symbol = {NULL, "Symbol", CELL(shown_symbol),
                                                  .flags = PK_COLUMN_NAME | PK_COLUMN_INDENTED};
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->list[i] == PK_KEY_WAIT && keys->is_default && !has_waits(table))
            continue;
        pk_table_add_columns(table, &descriptions[keys->list[i]].column, 1);
        if (keys->list[i] == PK_KEY_SYMBOL)
            pk_table_add_columns(table, &shown_symbol, 1);
    }
    struct pk_column *label = NULL;
    pk_vec_each(column, &table->columns)
        label = column->flags & PK_COLUMN_NAME ? column : label;
    if (label)
        label->flags |= PK_COLUMN_LABEL;
}

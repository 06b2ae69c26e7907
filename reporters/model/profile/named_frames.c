#include "reporters/model/profile/named_frames.h"

#include "readers/elf/demangle.h"

void pk_named_frames_deinit(struct pk_named_frames *named_frames)
{
    pk_rows_deinit(&named_frames->rows);
    pk_rows_deinit(&named_frames->aliases);
    pk_strings_deinit(&named_frames->texts);
    pk_map_deinit(&named_frames->problem_of_dso);
    pk_vec_free(&named_frames->text_of_string);
    pk_vec_free(&named_frames->chain_of_frame);
    pk_vec_free(&named_frames->named_frame_of_symbol);
    pk_vec_free(&named_frames->plain_of_symbol);
    pk_vec_free(&named_frames->dso_of_object);
    pk_vec_free(&named_frames->long_chains);
}

uint32_t pk_granularity_wants(uint32_t granularity)
{
    return PK_WANT_NAMES |
           (granularity & (PK_GRANULARITY_INLINES | PK_GRANULARITY_LINES) ? PK_WANT_LINES : 0U);
}

struct pk_named_frame pk_named_frames_get(const struct pk_named_frames *named_frames,
                                          uint32_t named_frame)
{
    return named_frame ? ((const struct pk_named_frame *)named_frames->rows.items)[named_frame]
                       : (struct pk_named_frame){0};
}

uint32_t pk_named_frames_intern(struct pk_named_frames *named_frames,
                                const struct pk_named_frame *named_frame)
{
    return pk_rows_intern(&named_frames->rows, named_frame, sizeof *named_frame);
}

uint32_t pk_named_frames_unsampled(struct pk_named_frames *named_frames, const char *comm)
{
    PK_AUTO_FREE char *name =
        pk_format(PK_MARKER_UNSAMPLED "%s%s", comm ? " " : "", comm ? comm : "");
    struct pk_named_frame named_frame = {
        .dso = pk_strings_intern_text(&named_frames->texts, PK_MARKER_UNSAMPLED),
        .kind = PK_OBJECT_MARKER,
        .symbol = pk_strings_intern_text(&named_frames->texts, name),
        .flags = PK_NAMED_FRAME_UNSAMPLED};
    return pk_named_frames_intern(named_frames, &named_frame);
}

uint32_t pk_named_frames_copy_text(struct pk_named_frames *named_frames,
                                   const struct pk_named_frames *source, uint32_t text)
{
    struct pk_bytes bytes = pk_strings_get(&source->texts, text);
    return pk_strings_intern(&named_frames->texts, bytes.data, bytes.size);
}

uint32_t pk_named_frames_copy(struct pk_named_frames *named_frames,
                              const struct pk_named_frames *source, uint32_t named_frame)
{
    struct pk_named_frame copy = pk_named_frames_get(source, named_frame);
    uint32_t *const texts[] = {&copy.dso, &copy.path, &copy.build_id, &copy.symbol, &copy.file};
    for (size_t i = 0; i < PK_COUNT(texts); i++)
        *texts[i] = pk_named_frames_copy_text(named_frames, source, *texts[i]);
    return pk_named_frames_intern(named_frames, &copy);
}

void pk_named_frames_label(const struct pk_named_frames *named_frames, uint32_t named_frame,
                           struct pk_output *out)
{
    struct pk_named_frame row = pk_named_frames_get(named_frames, named_frame);
    const char *name = pk_named_frames_text(named_frames, row.symbol ? row.symbol : row.dso);
    bool bracketed = !row.symbol && !(name && name[0] == '[');
    pk_output_text(out, bracketed ? "[" : "");
    pk_output_text(out, name ? name : "unknown");
    pk_output_text(out, bracketed ? "]" : "");
}

uint32_t pk_named_frames_string(struct pk_named_frames *named_frames,
                                const struct pk_dictionary *dictionary, uint32_t string)
{
    pk_vec_extend(&named_frames->text_of_string, dictionary->string_count);
    uint32_t *text = &named_frames->text_of_string.items[string];
    struct pk_bytes bytes = dictionary->strings[string];
    if (!*text && bytes.data[0])
        *text = pk_strings_intern(&named_frames->texts, bytes.data, bytes.size);
    return *text;
}

static uint32_t dso_of_object(struct pk_named_frames *named_frames,
                              const struct pk_dictionary *dictionary, uint32_t object)
{
    pk_vec_extend(&named_frames->dso_of_object, dictionary->object_count);
    uint32_t *text = &named_frames->dso_of_object.items[object];
    if (*text)
        return *text;
    *text = pk_strings_intern_text(&named_frames->texts, pk_object_name(dictionary, object));
    uint32_t problem =
        pk_named_frames_string(named_frames, dictionary, dictionary->objects[object].problem);
    if (problem)
        pk_map_put(&named_frames->problem_of_dso, *text, problem);
    return *text;
}

static struct pk_named_frame describe_symbol(struct pk_named_frames *named_frames,
                                             const struct pk_dictionary *dictionary,
                                             uint32_t symbol)
{
    const struct pk_symbol *row = &dictionary->symbols[symbol];
    const struct pk_object *object = &dictionary->objects[row->object];
    struct pk_named_frame named_frame = {
        .kind = object->kind,
        .symbol = pk_named_frames_symbol_name(named_frames, dictionary, symbol),
        .flags = pk_is_made_up_name(pk_string(dictionary, row->name)) ? PK_NAMED_FRAME_NAMELESS : 0,
    };
    if (!object->path) {
        named_frame.flags |= PK_NAMED_FRAME_UNMAPPED;
    } else if (object->kind != PK_OBJECT_MARKER) {
        named_frame.dso = dso_of_object(named_frames, dictionary, row->object);
        named_frame.path = pk_named_frames_string(named_frames, dictionary, object->path);
        named_frame.build_id = pk_named_frames_string(named_frames, dictionary, object->build_id);
    }
    return named_frame;
}

static void take_new_aliases(struct pk_named_frames *named_frames,
                             const struct pk_dictionary *dictionary)
{
    while (named_frames->attachments_seen < dictionary->attachment_count) {
        struct pk_alias alias = pk_attachment_alias(dictionary, named_frames->attachments_seen++);
        if (!alias.symbol)
            continue;
        struct pk_named_frame own = describe_symbol(named_frames, dictionary, alias.symbol);
        struct pk_named_frame_alias row = {
            own.dso, own.symbol, pk_named_frames_string(named_frames, dictionary, alias.name),
            alias.folded};
        pk_rows_intern(&named_frames->aliases, &row, sizeof row);
    }
}

/* Whether the granularity leaves nothing to say of such a function's frames but their locations. */
static bool has_plain_frames(const struct pk_named_frames *named_frames,
                             const struct pk_named_frame *function)
{
    uint32_t granularity = named_frames->granularity;
    return !(named_frames->exact_only && granularity & PK_GRANULARITY_LINES) &&
           (!(granularity & PK_GRANULARITY_ADDRESSES) || function->flags & PK_NAMED_FRAME_UNMAPPED);
}

/* A recording defines only the symbols that it uses. */
static void expect_names(struct pk_named_frames *named_frames,
                         const struct pk_dictionary *dictionary)
{
    size_t count = dictionary->symbol_count + dictionary->symbol_count / 8U;
    pk_rows_expect(&named_frames->rows, count, sizeof(struct pk_named_frame));
    pk_rows_expect(&named_frames->texts.rows, dictionary->string_count, sizeof(struct pk_bytes));
}

static uint32_t name_symbol(struct pk_named_frames *named_frames,
                            const struct pk_dictionary *dictionary, uint32_t symbol)
{
    if (!named_frames->rows.count)
        expect_names(named_frames, dictionary);
    pk_vec_extend(&named_frames->named_frame_of_symbol, dictionary->symbol_count);
    uint32_t *id = &named_frames->named_frame_of_symbol.items[symbol];
    take_new_aliases(named_frames, dictionary);
    struct pk_named_frame named_frame = describe_symbol(named_frames, dictionary, symbol);
    *id = pk_named_frames_intern(named_frames, &named_frame);
    pk_vec_extend(&named_frames->plain_of_symbol, dictionary->symbol_count);
    if (has_plain_frames(named_frames, &named_frame))
        named_frames->plain_of_symbol.items[symbol] = *id;
    return *id;
}

static inline uint32_t named_frame_of_symbol(struct pk_named_frames *named_frames,
                                             const struct pk_dictionary *dictionary,
                                             uint32_t symbol)
{
    const pk_u32_vec *known = &named_frames->named_frame_of_symbol;
    return symbol < known->count && known->items[symbol]
               ? known->items[symbol]
               : name_symbol(named_frames, dictionary, symbol);
}

/* The named frame of one level of the frame, whose own function is `function`. */
static inline uint32_t named_frame_of_level(struct pk_named_frames *named_frames,
                                            const struct pk_dictionary *dictionary, uint32_t frame,
                                            uint32_t function, struct pk_frame_level level)
{
    bool has_line =
        (named_frames->granularity & PK_GRANULARITY_LINES) && (level.file || level.line);
    bool is_own = !level.inlined && level.function == pk_frame_function(dictionary, frame);
    if (is_own && !has_line && !(named_frames->granularity & PK_GRANULARITY_ADDRESSES))
        return function;
    struct pk_named_frame named_frame = pk_named_frames_get(named_frames, function);
    if (!is_own) {
        named_frame.symbol = pk_named_frames_string(named_frames, dictionary, level.function);
        named_frame.flags = level.inlined ? PK_NAMED_FRAME_INLINED : 0;
    }
    if (has_line) {
        named_frame.file = pk_named_frames_string(named_frames, dictionary, level.file);
        named_frame.line = level.line;
    }
    /* Missing frame pointers give millions of addresses that lie in no object. */
    if (named_frames->granularity & PK_GRANULARITY_ADDRESSES &&
        !(named_frame.flags & PK_NAMED_FRAME_UNMAPPED))
        named_frame.offset = pk_frame_offset(dictionary, frame);
    return pk_named_frames_intern(named_frames, &named_frame);
}

/* The frame's innermost level, as far as the granularity tells levels apart. */
static inline struct pk_frame_level first_level(struct pk_named_frames *named_frames,
                                                const struct pk_dictionary *dictionary,
                                                uint32_t frame)
{
    uint32_t granularity = named_frames->granularity;
    struct pk_frame_level own = {.function = pk_frame_function(dictionary, frame)};
    if (!(pk_granularity_wants(granularity) & PK_WANT_LINES))
        return own;
    struct pk_frame_level level =
        pk_frame_first_level(dictionary, frame, granularity & PK_GRANULARITY_INLINES);
    if (named_frames->exact_only && dictionary->frames[frame].flags & PK_FRAME_APPROXIMATE) {
        named_frames->left_out_approximate |= level.inlined || granularity & PK_GRANULARITY_LINES;
        return own;
    }
    return level;
}

uint32_t pk_named_frames_name_leaf(struct pk_named_frames *named_frames,
                                   const struct pk_dictionary *dictionary, uint32_t frame)
{
    uint32_t function =
        named_frame_of_symbol(named_frames, dictionary, dictionary->frames[frame].symbol);
    return named_frame_of_level(named_frames, dictionary, frame, function,
                                first_level(named_frames, dictionary, frame));
}

static struct pk_stored_chain name_frame(struct pk_named_frames *named_frames,
                                         const struct pk_dictionary *dictionary, uint32_t frame)
{
    uint32_t function =
        named_frame_of_symbol(named_frames, dictionary, dictionary->frames[frame].symbol);
    struct pk_frame_level level = first_level(named_frames, dictionary, frame);
    if (!level.inlined)
        return (struct pk_stored_chain){
            1, named_frame_of_level(named_frames, dictionary, frame, function, level)};
    pk_u32_vec *chains = &named_frames->long_chains;
    size_t first = chains->count;
    do {
        uint32_t named_frame =
            named_frame_of_level(named_frames, dictionary, frame, function, level);
        pk_vec_push(chains, named_frame);
    } while (pk_frame_next_level(dictionary, frame, &level));
    pk_must(chains->count < UINT32_MAX);
    for (size_t inner = first, outer = chains->count - 1; inner < outer; inner++, outer--) {
        uint32_t named_frame = chains->items[inner];
        chains->items[inner] = chains->items[outer];
        chains->items[outer] = named_frame;
    }
    return (struct pk_stored_chain){(uint32_t)(chains->count - first), (uint32_t)first};
}

struct pk_chain pk_named_frames_of_frame(struct pk_named_frames *named_frames,
                                         const struct pk_dictionary *dictionary, uint32_t frame)
{
    uint32_t symbol = dictionary->frames[frame].symbol;
    named_frame_of_symbol(named_frames, dictionary, symbol);
    struct pk_plain_frames plain = pk_plain_frames_of(named_frames, dictionary);
    if (pk_plain_frame(&plain, frame))
        return (struct pk_chain){&plain.of_symbol[symbol], 1};
    if (frame >= named_frames->chain_of_frame.count)
        pk_vec_extend(&named_frames->chain_of_frame, dictionary->frame_count);
    struct pk_stored_chain *chain = &named_frames->chain_of_frame.items[frame];
    if (!chain->count)
        *chain = name_frame(named_frames, dictionary, frame);
    return pk_named_frames_known(named_frames, frame);
}

void pk_named_frames_end_segment(struct pk_named_frames *named_frames)
{
    named_frames->text_of_string.count = 0;
    named_frames->named_frame_of_symbol.count = 0;
    named_frames->plain_of_symbol.count = 0;
    named_frames->chain_of_frame.count = 0;
    named_frames->dso_of_object.count = 0;
    named_frames->long_chains.count = 0;
    named_frames->attachments_seen = 0;
}

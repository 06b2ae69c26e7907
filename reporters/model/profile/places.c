#include "reporters/model/profile/places.h"

#include "readers/elf/demangle.h"

void pk_places_deinit(struct pk_places *places)
{
    pk_rows_deinit(&places->rows);
    pk_rows_deinit(&places->aliases);
    pk_strings_deinit(&places->texts);
    pk_map_deinit(&places->problem_of_dso);
    pk_vec_free(&places->text_of_string);
    pk_vec_free(&places->chain_of_frame);
    pk_vec_free(&places->place_of_symbol);
    pk_vec_free(&places->dso_of_object);
    pk_vec_free(&places->long_chains);
}

uint32_t pk_grain_wants(uint32_t grain)
{
    return PK_WANT_NAMES | (grain & (PK_GRAIN_INLINES | PK_GRAIN_LINES) ? PK_WANT_LINES : 0U);
}

struct pk_place pk_places_get(const struct pk_places *places, uint32_t place)
{
    return place ? ((const struct pk_place *)places->rows.items)[place] : (struct pk_place){0};
}

uint32_t pk_places_intern(struct pk_places *places, const struct pk_place *place)
{
    return pk_rows_intern(&places->rows, place, sizeof *place);
}

uint32_t pk_places_unsampled(struct pk_places *places, const char *comm)
{
    PK_AUTO_FREE char *name =
        pk_format(PK_MARKER_UNSAMPLED "%s%s", comm ? " " : "", comm ? comm : "");
    struct pk_place place = {.dso = pk_strings_intern_text(&places->texts, PK_MARKER_UNSAMPLED),
                             .kind = PK_OBJECT_MARKER,
                             .symbol = pk_strings_intern_text(&places->texts, name),
                             .flags = PK_PLACE_UNSAMPLED};
    return pk_places_intern(places, &place);
}

uint32_t pk_places_copy_text(struct pk_places *places, const struct pk_places *source,
                             uint32_t text)
{
    struct pk_bytes bytes = pk_strings_get(&source->texts, text);
    return pk_strings_intern(&places->texts, bytes.data, bytes.size);
}

uint32_t pk_places_copy(struct pk_places *places, const struct pk_places *source, uint32_t place)
{
    struct pk_place copy = pk_places_get(source, place);
    uint32_t *const texts[] = {&copy.dso, &copy.path, &copy.build_id, &copy.symbol, &copy.file};
    for (size_t i = 0; i < PK_COUNT(texts); i++)
        *texts[i] = pk_places_copy_text(places, source, *texts[i]);
    return pk_places_intern(places, &copy);
}

void pk_places_label(const struct pk_places *places, uint32_t place, struct pk_output *out)
{
    struct pk_place row = pk_places_get(places, place);
    const char *name = pk_places_text(places, row.symbol ? row.symbol : row.dso);
    bool bracketed = !row.symbol && !(name && name[0] == '[');
    pk_output_text(out, bracketed ? "[" : "");
    pk_output_text(out, name ? name : "unknown");
    pk_output_text(out, bracketed ? "]" : "");
}

uint32_t pk_places_string(struct pk_places *places, const struct pk_dictionary *dictionary,
                          uint32_t string)
{
    pk_vec_extend(&places->text_of_string, dictionary->string_count);
    uint32_t *text = &places->text_of_string.items[string];
    struct pk_bytes bytes = dictionary->strings[string];
    if (!*text && bytes.data[0])
        *text = pk_strings_intern(&places->texts, bytes.data, bytes.size);
    return *text;
}

static uint32_t dso_of_object(struct pk_places *places, const struct pk_dictionary *dictionary,
                              uint32_t object)
{
    pk_vec_extend(&places->dso_of_object, dictionary->object_count);
    uint32_t *text = &places->dso_of_object.items[object];
    if (*text)
        return *text;
    *text = pk_strings_intern_text(&places->texts, pk_object_name(dictionary, object));
    uint32_t problem = pk_places_string(places, dictionary, dictionary->objects[object].problem);
    if (problem)
        pk_map_put(&places->problem_of_dso, *text, problem);
    return *text;
}

static struct pk_place describe_symbol(struct pk_places *places,
                                       const struct pk_dictionary *dictionary, uint32_t symbol)
{
    const struct pk_symbol *row = &dictionary->symbols[symbol];
    const struct pk_object *object = &dictionary->objects[row->object];
    struct pk_place place = {
        .kind = object->kind,
        .symbol = pk_places_symbol_name(places, dictionary, symbol),
        .flags = pk_is_made_up_name(pk_string(dictionary, row->name)) ? PK_PLACE_NAMELESS : 0,
    };
    if (!object->path) {
        place.flags |= PK_PLACE_UNMAPPED;
    } else if (object->kind != PK_OBJECT_MARKER) {
        place.dso = dso_of_object(places, dictionary, row->object);
        place.path = pk_places_string(places, dictionary, object->path);
        place.build_id = pk_places_string(places, dictionary, object->build_id);
    }
    return place;
}

static void take_new_aliases(struct pk_places *places, const struct pk_dictionary *dictionary)
{
    while (places->attachments_seen < dictionary->attachment_count) {
        struct pk_alias alias = pk_attachment_alias(dictionary, places->attachments_seen++);
        if (!alias.symbol)
            continue;
        struct pk_place own = describe_symbol(places, dictionary, alias.symbol);
        struct pk_place_alias row = {
            own.dso, own.symbol, pk_places_string(places, dictionary, alias.name), alias.folded};
        pk_rows_intern(&places->aliases, &row, sizeof row);
    }
}

static uint32_t place_of_symbol(struct pk_places *places, const struct pk_dictionary *dictionary,
                                uint32_t symbol)
{
    pk_vec_extend(&places->place_of_symbol, dictionary->symbol_count);
    uint32_t *id = &places->place_of_symbol.items[symbol];
    if (!*id) {
        take_new_aliases(places, dictionary);
        struct pk_place place = describe_symbol(places, dictionary, symbol);
        *id = pk_places_intern(places, &place);
    }
    return *id;
}

/* The place of one link of an inline chain in the frame, whose own function is `function`. */
static uint32_t place_of_link(struct pk_places *places, const struct pk_dictionary *dictionary,
                              uint32_t frame, uint32_t function, struct pk_location link)
{
    bool has_line = (places->grain & PK_GRAIN_LINES) && (link.file || link.line);
    if (!link.function && !has_line && !(places->grain & PK_GRAIN_ADDRESSES))
        return function;
    struct pk_place place = pk_places_get(places, function);
    if (link.function) {
        place.symbol = pk_places_string(places, dictionary, link.function);
        place.flags = PK_PLACE_INLINED;
    }
    if (has_line) {
        place.file = pk_places_string(places, dictionary, link.file);
        place.line = link.line;
    }
    /* Missing frame pointers give millions of addresses that lie in no object. */
    if (places->grain & PK_GRAIN_ADDRESSES && !(place.flags & PK_PLACE_UNMAPPED))
        place.offset = pk_frame_offset(dictionary, frame);
    return pk_places_intern(places, &place);
}

/* The frame's innermost link, as far as the grain tells links apart. */
static struct pk_location first_link(const struct pk_places *places,
                                     const struct pk_dictionary *dictionary, uint32_t frame)
{
    struct pk_location link = {0};
    if (pk_grain_wants(places->grain) & PK_WANT_LINES)
        link = dictionary->locations[pk_frame_detail(dictionary, frame).location];
    if (!(places->grain & PK_GRAIN_INLINES) || !link.caller)
        link.function = link.caller = 0;
    return link;
}

uint32_t pk_places_name_leaf(struct pk_places *places, const struct pk_dictionary *dictionary,
                             uint32_t frame)
{
    uint32_t function = place_of_symbol(places, dictionary, dictionary->frames[frame].symbol);
    return place_of_link(places, dictionary, frame, function,
                         first_link(places, dictionary, frame));
}

static struct pk_stored_chain name_frame(struct pk_places *places,
                                         const struct pk_dictionary *dictionary, uint32_t frame)
{
    struct pk_location link = first_link(places, dictionary, frame);
    if (!link.caller)
        return (struct pk_stored_chain){1, pk_places_name_leaf(places, dictionary, frame)};
    uint32_t function = place_of_symbol(places, dictionary, dictionary->frames[frame].symbol);
    struct pk_stored_chain chain = {1, (uint32_t)places->long_chains.count};
    for (uint32_t caller = link.caller; caller; caller = dictionary->locations[caller].caller)
        chain.count++;
    pk_must(chain.count < UINT32_MAX - chain.first);
    pk_vec_extend(&places->long_chains, chain.first + chain.count);
    for (uint32_t i = chain.count; i--; link = dictionary->locations[link.caller])
        places->long_chains.items[chain.first + i] =
            place_of_link(places, dictionary, frame, function, link);
    return chain;
}

struct pk_chain pk_places_name_frame(struct pk_places *places,
                                     const struct pk_dictionary *dictionary, uint32_t frame)
{
    if (pk_places_is_plain(places, dictionary, frame)) {
        uint32_t symbol = dictionary->frames[frame].symbol;
        place_of_symbol(places, dictionary, symbol);
        return (struct pk_chain){&places->place_of_symbol.items[symbol], 1};
    }
    if (frame >= places->chain_of_frame.count)
        pk_vec_extend(&places->chain_of_frame, dictionary->frame_count);
    struct pk_stored_chain *chain = &places->chain_of_frame.items[frame];
    if (!chain->count)
        *chain = name_frame(places, dictionary, frame);
    return (struct pk_chain){
        chain->count == 1 ? &chain->first : places->long_chains.items + chain->first, chain->count};
}

void pk_places_end_segment(struct pk_places *places)
{
    places->text_of_string.count = 0;
    places->place_of_symbol.count = 0;
    places->chain_of_frame.count = 0;
    places->dso_of_object.count = 0;
    places->long_chains.count = 0;
    places->attachments_seen = 0;
}

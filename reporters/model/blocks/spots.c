#include "reporters/model/blocks/spots.h"

#include <inttypes.h>

#include "readers/elf/demangle.h"

struct key {
    uint64_t offset;
    uint64_t function;
};

void pk_spots_deinit(struct pk_spots *spots)
{
    pk_places_deinit(&spots->places);
    pk_rows_deinit(&spots->keys);
    pk_vec_free(&spots->spots);
    pk_vec_free(&spots->place_of_symbol);
}

static uint32_t keep_text(struct pk_spots *spots, const char *text)
{
    return pk_strings_intern_text(&spots->places.texts, text);
}

static uint32_t function_of(struct pk_spots *spots, const struct pk_dictionary *dictionary,
                            uint32_t id)
{
    pk_vec_extend(&spots->place_of_symbol, dictionary->symbol_count);
    uint32_t *known = &spots->place_of_symbol.items[id];
    if (*known)
        return *known;
    const struct pk_symbol *symbol = &dictionary->symbols[id];
    const struct pk_object *object = &dictionary->objects[symbol->object];
    struct pk_place place = {
        .offset = symbol->offset,
        .dso = keep_text(spots, pk_object_name(dictionary, symbol->object)),
        .path = keep_text(spots, pk_string(dictionary, object->path)),
        .build_id = keep_text(spots, pk_string(dictionary, object->build_id)),
        .symbol = pk_places_symbol_name(&spots->places, dictionary, id),
    };
    *known = pk_places_intern(&spots->places, &place);
    return *known;
}

uint32_t pk_spots_add(struct pk_spots *spots, const struct pk_dictionary *dictionary,
                      uint32_t symbol, uint64_t offset, uint32_t location)
{
    uint32_t function = function_of(spots, dictionary, symbol);
    uint32_t id = pk_rows_intern(&spots->keys, &(struct key){offset, function}, sizeof(struct key));
    pk_vec_extend(&spots->spots, (size_t)id + 1);
    struct pk_spot *spot = &spots->spots.items[id];
    if (!spot->function) {
        uint32_t problem = dictionary->objects[dictionary->symbols[symbol].object].problem;
        struct pk_place place = pk_places_get(&spots->places, function);
        *spot = (struct pk_spot){
            .dso = pk_places_text(&spots->places, place.dso),
            .symbol = pk_places_text(&spots->places, place.symbol),
            .problem = place.symbol
                           ? NULL
                           : pk_places_text(&spots->places,
                                            pk_places_string(&spots->places, dictionary, problem)),
            .symbol_offset = place.offset,
            .offset = offset,
            .function = function,
            .named =
                place.symbol && !pk_is_made_up_name(pk_places_text(&spots->places, place.symbol)),
        };
    }
    if (!spot->line && location && dictionary->locations[location].file) {
        const struct pk_location *source = &dictionary->locations[location];
        uint32_t file = keep_text(spots, pk_string(dictionary, source->file));
        spot->file = pk_places_text(&spots->places, file);
        spot->line = spot->file ? source->line : 0;
    }
    return id;
}

uint32_t pk_spots_add_frame(struct pk_spots *spots, const struct pk_dictionary *dictionary,
                            uint32_t frame)
{
    return pk_spots_add(spots, dictionary, dictionary->frames[frame].symbol,
                        dictionary->frames[frame].offset,
                        pk_frame_detail(dictionary, frame).location);
}

void pk_spots_end_segment(struct pk_spots *spots)
{
    spots->place_of_symbol.count = 0;
    pk_places_end_segment(&spots->places);
}

static int compare_text(const char *first, const char *second)
{
    return first == second ? 0 : strcmp(first ? first : "", second ? second : "");
}

int pk_spot_compare(const struct pk_spot *first, const struct pk_spot *second)
{
    int order = compare_text(first->dso, second->dso);
    if (!order)
        order = compare_text(first->symbol, second->symbol);
    if (!order)
        order = PK_COMPARE(first->symbol_offset, second->symbol_offset);
    if (!order)
        order = PK_COMPARE(first->function, second->function);
    return order ? order : PK_COMPARE(first->offset, second->offset);
}

char *pk_spot_format(const struct pk_spot *spot)
{
    if (spot->offset == PK_NO_OFFSET)
        return pk_strdup("?");
    if (spot->line)
        return pk_format("%s:%" PRIu32, basename(spot->file), spot->line);
    if (spot->named)
        return pk_format("%s+%" PRIu64, spot->symbol, spot->offset);
    return pk_format("0x%" PRIx64, spot->symbol_offset + spot->offset);
}

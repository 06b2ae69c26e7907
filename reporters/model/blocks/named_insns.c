#include "reporters/model/blocks/named_insns.h"

#include <inttypes.h>

#include "readers/elf/demangle.h"

struct key {
    uint64_t offset;
    uint64_t function;
};

void pk_named_insns_deinit(struct pk_named_insns *insns)
{
    pk_named_frames_deinit(&insns->named_frames);
    pk_rows_deinit(&insns->keys);
    pk_vec_free(&insns->insns);
    pk_vec_free(&insns->named_frame_of_symbol);
}

static uint32_t keep_text(struct pk_named_insns *insns, const char *text)
{
    return pk_strings_intern_text(&insns->named_frames.texts, text);
}

static uint32_t function_of(struct pk_named_insns *insns, const struct pk_dictionary *dictionary,
                            uint32_t id)
{
    pk_vec_extend(&insns->named_frame_of_symbol, dictionary->symbol_count);
    uint32_t *known = &insns->named_frame_of_symbol.items[id];
    if (*known)
        return *known;
    const struct pk_symbol *symbol = &dictionary->symbols[id];
    const struct pk_object *object = &dictionary->objects[symbol->object];
    struct pk_named_frame named_frame = {
        .offset = symbol->offset,
        .dso = keep_text(insns, pk_object_name(dictionary, symbol->object)),
        .path = keep_text(insns, pk_string(dictionary, object->path)),
        .build_id = keep_text(insns, pk_string(dictionary, object->build_id)),
        .symbol = pk_named_frames_symbol_name(&insns->named_frames, dictionary, id),
    };
    *known = pk_named_frames_intern(&insns->named_frames, &named_frame);
    return *known;
}

uint32_t pk_named_insns_add(struct pk_named_insns *insns, const struct pk_dictionary *dictionary,
                            uint32_t symbol, uint64_t offset, uint32_t location)
{
    uint32_t function = function_of(insns, dictionary, symbol);
    uint32_t id = pk_rows_intern(&insns->keys, &(struct key){offset, function}, sizeof(struct key));
    pk_vec_extend(&insns->insns, (size_t)id + 1);
    struct pk_named_insn *insn = &insns->insns.items[id];
    if (!insn->function) {
        uint32_t problem = dictionary->objects[dictionary->symbols[symbol].object].problem;
        struct pk_named_frame named_frame = pk_named_frames_get(&insns->named_frames, function);
        *insn = (struct pk_named_insn){
            .dso = pk_named_frames_text(&insns->named_frames, named_frame.dso),
            .symbol = pk_named_frames_text(&insns->named_frames, named_frame.symbol),
            .problem = named_frame.symbol
                           ? NULL
                           : pk_named_frames_text(
                                 &insns->named_frames,
                                 pk_named_frames_string(&insns->named_frames, dictionary, problem)),
            .symbol_offset = named_frame.offset,
            .offset = offset,
            .function = function,
            .named = named_frame.symbol && !pk_is_made_up_name(pk_named_frames_text(
                                               &insns->named_frames, named_frame.symbol)),
        };
    }
    if (!insn->line && location && dictionary->locations[location].file) {
        const struct pk_location *source = &dictionary->locations[location];
        uint32_t file = keep_text(insns, pk_string(dictionary, source->file));
        insn->file = pk_named_frames_text(&insns->named_frames, file);
        insn->line = insn->file ? source->line : 0;
    }
    return id;
}

uint32_t pk_named_insns_add_frame(struct pk_named_insns *insns,
                                  const struct pk_dictionary *dictionary, uint32_t frame)
{
    return pk_named_insns_add(insns, dictionary, dictionary->frames[frame].symbol,
                              dictionary->frames[frame].offset,
                              pk_frame_detail(dictionary, frame).location);
}

void pk_named_insns_end_segment(struct pk_named_insns *insns)
{
    insns->named_frame_of_symbol.count = 0;
    pk_named_frames_end_segment(&insns->named_frames);
}

static int compare_text(const char *first, const char *second)
{
    return first == second ? 0 : strcmp(first ? first : "", second ? second : "");
}

int pk_named_insn_compare(const struct pk_named_insn *first, const struct pk_named_insn *second)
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

char *pk_named_insn_format(const struct pk_named_insn *insn)
{
    if (insn->offset == PK_NO_OFFSET)
        return pk_strdup("?");
    if (insn->line)
        return pk_format("%s:%" PRIu32, basename(insn->file), insn->line);
    if (insn->named)
        return pk_format("%s+%" PRIu64, insn->symbol, insn->offset);
    return pk_format("0x%" PRIx64, insn->symbol_offset + insn->offset);
}

int pk_code_place_compare(const void *first, const void *second)
{
    const struct pk_code_place *a = first, *b = second;
    return PK_COMPARE(a->function, b->function) ?: PK_COMPARE(a->offset, b->offset);
}

void *pk_code_place_find(void *items, size_t count, size_t size, struct pk_code_place place)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (pk_code_place_compare((char *)items + middle * size, &place) <= 0)
            low = middle + 1;
        else
            count = middle;
    }
    void *found = low ? (char *)items + (low - 1) * size : NULL;
    return found && ((struct pk_code_place *)found)->function == place.function ? found : NULL;
}

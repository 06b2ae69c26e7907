#include "reporters/model/blocks/listing.h"

#include <inttypes.h>

#include "readers/code/instructions.h"

struct decoder {
    const struct pk_code_index *index;
    const struct pk_dictionary *dictionary;
    const struct pk_symbol *symbol;
    uint64_t address; /* of the symbol, at link time */
    struct pk_disassembler *disassembler;
    struct pk_arena *arena;
};

static uint64_t start_key(uint32_t object, uint64_t offset)
{
    return pk_hash_u64(object) ^ offset;
}

void pk_code_index_init(struct pk_code_index *index, const struct pk_dictionary *dictionary)
{
    *index = (struct pk_code_index){
        .dictionary = dictionary,
        .first_code = pk_alloc(dictionary->symbol_count, sizeof *index->first_code),
        .next_code = pk_alloc(dictionary->code_count, sizeof *index->next_code)};
    for (size_t id = dictionary->code_count; id-- > 1;) {
        uint32_t *first = &index->first_code[dictionary->code[id].symbol];
        index->next_code[id] = *first;
        *first = (uint32_t)id;
    }
    for (uint32_t id = 1; dictionary->code_count > 1 && id < dictionary->symbol_count; id++) {
        const struct pk_symbol *symbol = &dictionary->symbols[id];
        if (symbol->name)
            pk_map_put(&index->names, start_key(symbol->object, symbol->offset), symbol->name);
    }
}

void pk_code_index_deinit(struct pk_code_index *index)
{
    free(index->first_code);
    free(index->next_code);
    pk_map_deinit(&index->names);
}

static void decoder_deinit(struct decoder *decoder)
{
    pk_disassembler_destroy(decoder->disassembler);
}

static struct pk_error *start(struct decoder *decoder)
{
    const struct pk_object *object = &decoder->dictionary->objects[decoder->symbol->object];
    decoder->address = decoder->symbol->offset + object->link_bias;
    return pk_disassembler_create((uint16_t)object->machine, &decoder->disassembler);
}

/* Says where a direct jump or call leads, in place of the bare address that ends its text. */
static char *name_target(const struct decoder *decoder, struct pk_listed_instruction *listed,
                         struct pk_instruction instruction, const char *text)
{
    uint64_t offset = instruction.target - decoder->address;
    const char *operand = strrchr(text, ' ');
    if (operand && listed->target_offset != PK_NO_OFFSET)
        return pk_format("%.*s +%" PRIu64, (int)(operand - text), text, offset);
    uint32_t name =
        (uint32_t)pk_map_get(&decoder->index->names,
                             start_key(decoder->symbol->object, decoder->symbol->offset + offset));
    if (!name)
        return pk_strdup(text);
    listed->callee = pk_arena_strdup(decoder->arena, pk_string(decoder->dictionary, name));
    return pk_format("%s <%s>", text, listed->callee);
}

static void decode_code(const struct decoder *decoder, const struct pk_code *code,
                        pk_listing *listing)
{
    struct pk_bytes bytes = decoder->dictionary->strings[code->bytes];
    for (size_t at = 0; at < bytes.size;) {
        struct pk_listed_instruction listed = {
            .offset = code->offset + at, .target_offset = PK_NO_OFFSET, .location = code->location};
        struct pk_bytes rest = {bytes.data + at, bytes.size - at};
        uint64_t address = decoder->address + listed.offset;
        struct pk_instruction instruction =
            pk_disassembler_decode(decoder->disassembler, rest, address);
        listed.kind = instruction.kind;
        if (instruction.has_target && instruction.kind != PK_INSTRUCTION_CALL &&
            instruction.target - decoder->address < decoder->symbol->size)
            listed.target_offset = instruction.target - decoder->address;
        if (decoder->arena) {
            char text[PK_INSTRUCTION_TEXT_SIZE];
            pk_disassembler_text(decoder->disassembler, rest, address, text);
            PK_AUTO_FREE char *named =
                instruction.has_target ? name_target(decoder, &listed, instruction, text) : NULL;
            listed.text = pk_arena_strdup(decoder->arena, named ? named : text);
        }
        pk_vec_push(listing, listed);
        at += instruction.length;
    }
}

static void mark_targets(pk_listing *listing)
{
    pk_vec_each(jump, listing)
        if (jump->target_offset != PK_NO_OFFSET)
            listing->items[pk_listing_find(listing, jump->target_offset)].is_target = true;
}

struct pk_error *pk_listing_decode(pk_listing *listing, const struct pk_code_index *index,
                                   uint32_t symbol, struct pk_arena *arena)
{
    const struct pk_dictionary *dictionary = index->dictionary;
    PK_CLEANUP(decoder_deinit)
    struct decoder decoder = {index, dictionary, &dictionary->symbols[symbol], .arena = arena};
    size_t size = 0;
    for (uint32_t id = index->first_code[symbol]; id; id = index->next_code[id]) {
        const struct pk_code *code = &dictionary->code[id];
        size += dictionary->strings[code->bytes].size;
        if (size > PK_MAX_BYTES) {
            listing->count = 0;
            return pk_fail("the function is larger than %u MiB", PK_MAX_BYTES >> 20U);
        }
        if (!decoder.disassembler)
            PK_TRY(start(&decoder));
        decode_code(&decoder, code, listing);
    }
    pk_listing_sort(listing);
    mark_targets(listing);
    return NULL;
}

size_t pk_listing_find(const pk_listing *listing, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = listing->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (listing->items[middle].offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static int compare_offsets(const void *first, const void *second)
{
    const struct pk_listed_instruction *a = first;
    const struct pk_listed_instruction *b = second;
    return PK_COMPARE(a->offset, b->offset);
}

void pk_listing_sort(pk_listing *listing)
{
    pk_vec_sort(listing, compare_offsets);
    size_t kept = 0;
    pk_vec_each(instruction, listing)
        if (!kept || instruction->offset != listing->items[kept - 1].offset)
            listing->items[kept++] = *instruction;
    listing->count = kept;
}

/* Embeds functions' instructions, in runs that share a source position. */
#include "readers/elf/demangle.h"
#include "readers/symbols/namer_state.h"

static bool is_wanted(struct pk_namer *namer, const struct pk_resolution *found, uint32_t symbol,
                      uint64_t offset, enum pk_frame_role role)
{
    const char *wanted = namer->options.code_for;
    if (!wanted)
        return role != PK_ROLE_RETURN;
    const struct pk_dictionary *dictionary = pk_writer_dictionary(namer->writer);
    if (!pk_map_get(&namer->unwanted_symbols, symbol)) {
        if (pk_name_matches(pk_string(dictionary, dictionary->symbols[symbol].name), wanted) ||
            pk_namer_is_called(namer, found, wanted))
            return true;
        pk_map_put(&namer->unwanted_symbols, symbol, true);
    }
    const struct pk_source_link *link =
        pk_inspect_source(found->program, offset + found->link_bias);
    for (; link && link->function; link = link->caller)
        if (pk_name_matches(link->function, wanted))
            return true;
    return false;
}

/* So that a listing can name what the function calls. */
static void add_target(struct pk_namer *namer, const struct pk_resolution *found, uint32_t object,
                       uint64_t offset)
{
    if (offset - found->function.start < found->function.size)
        return;
    struct pk_resolution target = pk_binaries_resolve(&namer->binaries, found->owner, offset, 0);
    if (target.function.size && target.owner == found->owner)
        pk_namer_symbol(namer, &target, object);
}

static void add_row(struct pk_writer *writer, struct pk_code row, struct pk_bytes code, size_t end,
                    const struct pk_source_link *source)
{
    if (end == row.offset)
        return;
    row.bytes = pk_writer_bytes(writer, code.data + row.offset, end - row.offset);
    row.location = pk_write_source(writer, source);
    pk_writer_code(writer, &row);
}

void pk_namer_embed_code(struct pk_namer *namer, const struct pk_resolution *found, uint32_t symbol)
{
    if (!found->program || pk_map_get(&namer->symbols_with_code, symbol))
        return;
    pk_map_put(&namer->symbols_with_code, symbol, true);
    struct pk_function linked = found->function;
    linked.start += found->link_bias;
    struct pk_function_code code = pk_inspect_code(found->program, &linked);
    uint32_t object = pk_writer_dictionary(namer->writer)->symbols[symbol].object;
    struct pk_code row = {.symbol = symbol};
    const struct pk_source_link *source = NULL;
    for (uint32_t at = 0; code.disassembler && at < code.bytes.size;) {
        const struct pk_source_link *here = pk_inspect_source(found->program, linked.start + at);
        if (here != source) {
            add_row(namer->writer, row, code.bytes, at, source);
            row.offset = at;
            source = here;
        }
        struct pk_instruction instruction = pk_disassembler_decode(
            code.disassembler, (struct pk_bytes){code.bytes.data + at, code.bytes.size - at},
            found->function.start + at);
        if (instruction.has_target)
            add_target(namer, found, object, instruction.target);
        at += instruction.length;
    }
    add_row(namer->writer, row, code.bytes, code.bytes.size, source);
}

void pk_namer_offer_code(struct pk_namer *namer, const struct pk_resolution *found, uint32_t symbol,
                         uint64_t offset, enum pk_frame_role role)
{
    if (namer->options.code && !namer->options.live && found->program && found->function.size &&
        !pk_map_get(&namer->symbols_with_code, symbol) &&
        is_wanted(namer, found, symbol, offset, role))
        pk_namer_embed_code(namer, found, symbol);
}

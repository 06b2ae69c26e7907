#include "readers/symbols/inspection.h"

#include "readers/symbols/go_lines.h"

enum {
    MAX_FUNCTION_BYTES = 8 << 20
};

struct pk_inspection {
    struct pk_lines *lines;
    struct pk_go_lines go_lines;
    struct pk_disassembler *disassembler;
    bool tried_disassembler;
    PK_VEC(char) code;
    PK_VEC(struct pk_block_bounds) blocks; /* each function's are together, and in order */
    struct pk_map functions;               /* by start: its first block plus 1, and their count */
};

static struct pk_inspection *inspection_of(struct pk_program *program)
{
    if (!program->inspection)
        program->inspection = PK_NEW(struct pk_inspection);
    return program->inspection;
}

void pk_inspection_destroy(struct pk_inspection *inspection)
{
    if (!inspection)
        return;
    pk_lines_destroy(inspection->lines);
    pk_go_lines_deinit(&inspection->go_lines);
    pk_disassembler_destroy(inspection->disassembler);
    pk_vec_free(&inspection->code);
    pk_vec_free(&inspection->blocks);
    pk_map_deinit(&inspection->functions);
    free(inspection);
}

size_t pk_inspection_shrink(const struct pk_inspection *inspection)
{
    if (!inspection)
        return 0;
    return (inspection->lines ? pk_lines_shrink(inspection->lines) : 0) +
           inspection->go_lines.arena.used +
           inspection->blocks.count * sizeof(struct pk_block_bounds) +
           inspection->functions.capacity * sizeof(struct pk_map_slot);
}

const struct pk_source_link *pk_inspect_source(struct pk_program *program, uint64_t address)
{
    struct pk_inspection *inspection = inspection_of(program);
    const struct pk_source_link *link =
        pk_go_table_covers(program->go, address)
            ? pk_go_lines_find(&inspection->go_lines, program->go, address)
            : NULL;
    if (link || !program->with_dwarf)
        return link && pk_elf_file_is_stale(program->file) ? NULL : link;
    if (!inspection->lines)
        inspection->lines =
            pk_lines_create(program->with_dwarf, program->supplement, program->package);
    return pk_lines_find(inspection->lines, address);
}

struct pk_function_code pk_inspect_code(struct pk_program *program,
                                        const struct pk_function *function)
{
    struct pk_inspection *inspection = inspection_of(program);
    if (!function->size || function->size > MAX_FUNCTION_BYTES)
        return (struct pk_function_code){0};
    pk_vec_reserve(&inspection->code, function->size);
    if (!pk_elf_file_read(program->file, function->start, inspection->code.items, function->size))
        return (struct pk_function_code){0};
    if (!inspection->tried_disassembler)
        pk_error_free(
            pk_disassembler_create(program->file->header.e_machine, &inspection->disassembler));
    inspection->tried_disassembler = true;
    return (struct pk_function_code){{inspection->code.items, function->size},
                                     inspection->disassembler};
}

/*
 * Lists where instructions start, and returns how many there are. Marks where blocks do: at a
 * jump's target and after a jump. A call does not end one.
 */
static size_t scan_code(struct pk_instruction_cache *cache, struct pk_function_code code,
                        uint32_t *starts, bool *starts_block)
{
    size_t size = code.bytes.size;
    size_t count = 0;
    for (uint32_t at = 0; at < size;) {
        struct pk_instruction instruction = pk_instruction_cache_decode(
            cache, code.disassembler, (struct pk_bytes){code.bytes.data + at, size - at}, at);
        starts[count++] = at;
        at += instruction.length;
        if (instruction.kind == PK_INSTRUCTION_PLAIN || instruction.kind == PK_INSTRUCTION_CALL ||
            instruction.kind == PK_INSTRUCTION_INVALID)
            continue;
        starts_block[at] = true;
        if (instruction.has_target && instruction.target < size)
            starts_block[instruction.target] = true;
    }
    return count;
}

static void cut_into_blocks(struct pk_inspection *inspection, struct pk_instruction_cache *cache,
                            struct pk_function_code code)
{
    PK_AUTO_FREE uint32_t *starts = pk_alloc(code.bytes.size, sizeof *starts);
    PK_AUTO_FREE bool *starts_block = pk_alloc(code.bytes.size + 1, sizeof *starts_block);
    size_t count = scan_code(cache, code, starts, starts_block);
    uint32_t first = 0;
    for (size_t i = 1; i <= count; i++) {
        if (i < count && !starts_block[starts[i]])
            continue;
        pk_vec_push(&inspection->blocks, (struct pk_block_bounds){first, starts[i - 1]});
        first = i < count ? starts[i] : 0;
    }
}

static uint64_t blocks_of(struct pk_program *program, struct pk_instruction_cache *cache,
                          const struct pk_function *function)
{
    struct pk_inspection *inspection = inspection_of(program);
    uint64_t entry = pk_map_get(&inspection->functions, function->start);
    if (entry)
        return entry;
    size_t first = inspection->blocks.count;
    struct pk_function_code code = pk_inspect_code(program, function);
    pk_instruction_cache_select(cache, program->file->header.e_machine);
    if (code.disassembler)
        cut_into_blocks(inspection, cache, code);
    entry = pk_pair((uint32_t)first + 1, (uint32_t)(inspection->blocks.count - first));
    pk_map_put(&inspection->functions, function->start, entry);
    return entry;
}

bool pk_inspect_block(struct pk_program *program, struct pk_instruction_cache *cache,
                      const struct pk_function *function, uint64_t address,
                      struct pk_block_bounds *bounds)
{
    uint64_t entry = blocks_of(program, cache, function);
    size_t count = (uint32_t)entry;
    if (!count)
        return false;
    const struct pk_block_bounds *block = &program->inspection->blocks.items[(entry >> 32) - 1];
    for (; count > 1; count -= count / 2)
        if (block[count / 2].first <= address - function->start)
            block += count / 2;
    *bounds = *block;
    return true;
}

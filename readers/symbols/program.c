#include "readers/symbols/program.h"

#include "format/support/hash.h"
#include "readers/code/extent.h"
#include "readers/code/instructions.h"
#include "readers/elf/demangle.h"
#include "readers/elf/elf_symbols.h"
#include "readers/elf/plt.h"
#include "readers/elf/relocatable.h"
#include "readers/symbols/inspection.h"

enum {
    PAGE_BYTES = 4096,
    MAX_ENTRY_BYTES = 256,
    MAX_WRAPPER_BYTES = 16,
    MANY_INSTANCES = 2, /* hashes are stored odd */
};

/* A debug file has lost its segments' file offsets, but the mapping says where the code was. */
static void restore_code_segment(struct pk_elf_file *file, const struct pk_mapped_file *mapped)
{
    GElf_Phdr *code = file->segments.items;
    if (!file->lacks_code || !code || code->p_filesz == code->p_memsz || !mapped->length)
        return;
    code->p_offset = mapped->file_offset + code->p_vaddr % PAGE_BYTES;
    code->p_filesz = code->p_memsz;
}

/* A table that is read from end to end is not needed again, and a recording must stay small. */
static void release_if_live(const struct pk_elf_file *file)
{
    if (file && file->access == PK_FILE_WATCHED)
        pk_elf_file_release_pages(file);
}

static bool has_local_symbols(const struct pk_symbols *symbols)
{
    pk_vec_each(entry, &symbols->entries)
        if (entry->binding == STB_LOCAL)
            return true;
    return false;
}

static void read_symbols(struct pk_program *program)
{
    struct pk_symbols *symbols = &program->symbols;
    bool whole = pk_elf_read_symbols(program->file, SHT_SYMTAB, symbols) && !program->debug;
    whole |= program->debug && pk_elf_read_symbols(program->debug, SHT_SYMTAB, symbols);
    program->is_stripped = !whole;
    if (program->is_stripped)
        program->mini_debug = pk_elf_open_mini_debug(program->file);
    if (program->mini_debug)
        pk_elf_read_symbols(program->mini_debug, SHT_SYMTAB, symbols);
    pk_elf_read_symbols(program->file, SHT_DYNSYM, symbols);
    program->is_stripped |= !has_local_symbols(symbols); /* as by `strip -x` */
    program->go = pk_go_table_read(program->file);
    if (program->go)
        pk_go_table_replace_symbols(program->go, symbols);
    release_if_live(program->file);
    release_if_live(program->debug);
}

static const pk_interval_vec *unwind_ranges(struct pk_program *program)
{
    if (!program->has_unwind_ranges) {
        pk_elf_read_unwind_ranges(program->file, &program->unwind_ranges);
        release_if_live(program->file);
        if (pk_elf_file_was_rewritten(program->file))
            program->unwind_ranges.count = 0;
    }
    program->has_unwind_ranges = true;
    return &program->unwind_ranges;
}

/* Where a function that does nothing but jump goes to; else 0. */
static uint64_t wrapped_address(const struct pk_program *program,
                                const struct pk_disassembler *disassembler,
                                struct pk_interval wrapper)
{
    char code[MAX_WRAPPER_BYTES];
    if (wrapper.size > sizeof code ||
        !pk_elf_file_read(program->file, wrapper.start, code, wrapper.size))
        return 0;
    struct pk_instruction last = {0};
    for (size_t at = 0; at < wrapper.size && last.kind == PK_INSTRUCTION_PLAIN; at += last.length)
        last = pk_disassembler_decode(disassembler, (struct pk_bytes){code + at, wrapper.size - at},
                                      wrapper.start + at);
    return last.kind == PK_INSTRUCTION_JUMP && last.has_target ? last.target : 0;
}

/* The vdso is stripped, and most of what it exports only jumps to a nameless function. */
static void name_wrapped_functions(struct pk_program *program)
{
    PK_CLEANUP(pk_disassembler_destroy_at) struct pk_disassembler *disassembler = NULL;
    pk_error_free(pk_disassembler_create(program->file->header.e_machine, &disassembler));
    PK_CLEANUP(pk_vec_free) pk_interval_vec exported = {0};
    pk_vec_append(&exported, program->symbols.spans.items, program->symbols.spans.count);
    for (size_t i = 0; disassembler && i < exported.count; i++) {
        uint64_t target = wrapped_address(program, disassembler, exported.items[i]);
        const struct pk_interval *body = pk_intervals_find(unwind_ranges(program), target);
        if (!body || body->start != target || pk_symbols_find(&program->symbols, target).size)
            continue;
        const char *name = pk_symbols_find(&program->symbols, exported.items[i].start).name;
        pk_symbols_add(&program->symbols, target, target + body->size,
                       (struct pk_symbol_entry){.name = name});
    }
}

struct pk_program *pk_program_create(const struct pk_finder *finder, struct pk_elf_file *file,
                                     const struct pk_mapped_file *mapped)
{
    struct pk_program *program = PK_NEW(struct pk_program);
    *program =
        (struct pk_program){file, .with_dwarf = file, .inspecting = PTHREAD_MUTEX_INITIALIZER};
    restore_code_segment(file, mapped);
    if (!pk_elf_file_has_dwarf(file, "info")) {
        program->debug = pk_finder_debug_file(finder, file, mapped->path, mapped->pid);
        program->with_dwarf = program->debug;
    }
    if (program->with_dwarf) {
        program->supplement = pk_finder_supplement(finder, program->with_dwarf, mapped->pid);
        program->package =
            pk_finder_package(finder, program->with_dwarf, mapped->path, mapped->pid);
    }
    if (file->header.e_type == ET_REL)
        pk_relocatable_index(file, &program->unlinked_functions);
    else
        read_symbols(program);
    pk_plt_find_sections(file, &program->stub_sections);
    if (program->is_stripped && strcmp(mapped->path, "[vdso]") == 0)
        name_wrapped_functions(program);
    return program;
}

void pk_program_destroy(struct pk_program *program)
{
    if (!program)
        return;
    if (program->rules)
        program->destroy_rules(program->rules);
    pk_inspection_destroy(program->inspection);
    pk_symbols_deinit(&program->symbols);
    pk_symbols_deinit(&program->stubs);
    free(program->go);
    pk_map_deinit(&program->go_rules);
    pk_map_deinit(&program->code_facts);
    pk_map_deinit(&program->rust_instances);
    pk_map_deinit(&program->unlinked_functions);
    pk_vec_free(&program->stub_sections);
    pk_vec_free(&program->unwind_ranges);
    pk_elf_file_close(program->package);
    pk_elf_file_close(program->supplement);
    pk_elf_file_close(program->mini_debug);
    pk_elf_file_close(program->debug);
    pk_elf_file_close(program->file);
    free(program);
}

bool pk_program_is_stale(const struct pk_program *program)
{
    return pk_elf_file_looks_stale(program->file) || pk_elf_file_looks_stale(program->debug);
}

static size_t shrink_file(const struct pk_elf_file *file)
{
    pk_elf_file_release_pages(file);
    /* Live, only an image in memory is sure not to change. */
    return file && file->access == PK_FILE_MAPPED ? (size_t)file->status.st_size : 0;
}

size_t pk_program_shrink(struct pk_program *program)
{
    if (pthread_mutex_trylock(&program->inspecting) == 0) {
        program->inspection_bytes = pk_inspection_shrink(program->inspection);
        pthread_mutex_unlock(&program->inspecting);
    }
    size_t symbol_count = program->symbols.spans.count + program->stubs.spans.count;
    return shrink_file(program->file) + shrink_file(program->debug) +
           shrink_file(program->mini_debug) +
           symbol_count * (sizeof(struct pk_interval) + sizeof(struct pk_symbol_entry)) +
           program->unwind_ranges.count * sizeof(struct pk_interval) +
           (program->go_rules.capacity + program->code_facts.capacity) *
               sizeof(struct pk_map_slot) +
           (program->rules ? program->shrink_rules(program->rules) : 0) + program->inspection_bytes;
}

static struct pk_function find_stub(struct pk_program *program, const struct pk_interval *section,
                                    uint64_t address)
{
    if (!program->has_stubs) {
        pk_plt_read_stubs(program->file, &program->symbols, &program->stubs);
        release_if_live(program->file);
        if (pk_elf_file_was_rewritten(program->file))
            pk_symbols_deinit(&program->stubs);
    }
    program->has_stubs = true;
    struct pk_function stub = pk_symbols_find(&program->stubs, address);
    if (!stub.size)
        stub = (struct pk_function){section->start, section->size, .name = NULL};
    stub.is_stub = true;
    return stub;
}

/* In a stripped file, what lies between an unsized symbol and the next is mostly nameless code. */
static uint32_t measure(struct pk_program *program, struct pk_function function)
{
    const pk_interval_vec *ranges = unwind_ranges(program);
    const struct pk_interval *own = pk_intervals_find(ranges, function.start);
    if (own)
        return (uint32_t)PK_MIN(own->start + own->size - function.start, function.size);
    size_t next = pk_intervals_rank(ranges, function.start);
    uint64_t room = next < ranges->count ? ranges->items[next].start - function.start : UINT64_MAX;
    return pk_code_extent(program->file, function.start, (uint32_t)PK_MIN(room, function.size));
}

struct pk_function pk_program_function(struct pk_program *program, uint64_t address)
{
    const struct pk_interval *stubs = pk_intervals_find(&program->stub_sections, address);
    if (stubs)
        return find_stub(program, stubs, address);
    struct pk_function function = pk_symbols_find(&program->symbols, address);
    if (function.is_unsized && program->is_stripped) {
        pk_symbols_set_size(&program->symbols, function.start, measure(program, function));
        function = pk_symbols_find(&program->symbols, address);
    }
    const struct pk_interval *range =
        function.size ? NULL : pk_intervals_find(unwind_ranges(program), address);
    return range ? (struct pk_function){range->start, range->size, .name = NULL} : function;
}

static bool has_edge_within(const pk_interval_vec *spans, uint64_t start, uint32_t size)
{
    size_t rank = pk_intervals_rank(spans, start + size - 1);
    for (size_t back = 1; back <= PK_MIN(rank, (size_t)PK_INTERVALS_NESTING); back++) {
        const struct pk_interval *span = &spans->items[rank - back];
        if (span->start > start || span->start + span->size - start - 1 < size - 1)
            return true;
    }
    return false;
}

bool pk_program_is_uniform(const struct pk_program *program, uint64_t start, uint32_t size)
{
    return !has_edge_within(&program->stub_sections, start, size) &&
           !has_edge_within(&program->stubs.spans, start, size) &&
           !has_edge_within(&program->symbols.spans, start, size) &&
           !has_edge_within(&program->unwind_ranges, start, size);
}

static uint64_t rust_path_key(const char *linkage)
{
    return XXH3_64bits(linkage, (size_t)(pk_rust_hash(linkage) - linkage));
}

static void count_rust_instances(struct pk_program *program)
{
    pk_vec_each(entry, &program->symbols.entries) {
        const char *hash = pk_rust_hash(entry->name);
        if (!hash)
            continue;
        uint64_t path = rust_path_key(entry->name);
        uint64_t instance = XXH3_64bits(hash, PK_RUST_HASH_SIZE) | 1;
        uint64_t seen = pk_map_get(&program->rust_instances, path);
        pk_map_put(&program->rust_instances, path,
                   seen && seen != instance ? MANY_INSTANCES : instance);
    }
}

bool pk_program_has_other_instance(struct pk_program *program, const char *linkage)
{
    if (!pk_rust_hash(linkage))
        return false;
    if (!program->rust_instances.count)
        count_rust_instances(program);
    return pk_map_get(&program->rust_instances, rust_path_key(linkage)) == MANY_INSTANCES;
}

bool pk_program_is_entry(struct pk_program *program, uint64_t address)
{
    uint64_t entry = program->file->header.e_entry;
    if (!entry || address - entry >= MAX_ENTRY_BYTES)
        return false;
    /* Old linkers give every library an entry. Unlike the loader, a library imports versions. */
    struct pk_elf_section section;
    if (pk_elf_file_section(program->file, ".gnu.version_r", &section) &&
        !pk_elf_file_section(program->file, ".interp", &section))
        return false;
    const pk_interval_vec *ranges = unwind_ranges(program);
    return ranges->count && !pk_intervals_find(ranges, entry) &&
           pk_intervals_rank(ranges, address) == pk_intervals_rank(ranges, entry);
}

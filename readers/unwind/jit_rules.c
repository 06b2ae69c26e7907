#include "readers/unwind/jit_rules.h"

#include "readers/elf/elf_symbols.h"
#include "readers/elf/image.h"
#include "readers/symbols/namer_state.h"

enum {
    WORD_BYTES = 8,
    STACK_ALIGNMENT = 16,
    TRAMPOLINE_BITS = 4, /* one is no longer than 16 bytes */
};

/* ---- Python's trampolines ---- */

/*
 * A trampoline only calls the interpreter. Around the call it has either a frame record or, as in
 * CPython 3.12 on x86-64, one word of padding.
 */
static struct pk_rule trampoline_rule(const struct pk_walk *walk)
{
    const struct pk_architecture *architecture = walk->architecture;
    uint64_t fp;
    if (pk_register_get(&walk->registers, architecture->fp, &fp) && fp == pk_walk_sp(walk)) {
        struct pk_rule rule = {.kind = PK_RULE_OFFSETS,
                               .cfa_register = architecture->sp,
                               .cfa_offset = 2 * WORD_BYTES};
        for (size_t i = 0; i < architecture->saved_count; i++)
            rule.saved_at[i] = architecture->saved[i] == architecture->fp ? -2 * WORD_BYTES : 0;
        rule.saved_at[architecture->saved_count - 1] = -WORD_BYTES;
        return rule;
    }
    if (architecture->machine != EM_X86_64)
        return (struct pk_rule){.kind = PK_RULE_NONE};
    return pk_rule_after_entry(architecture, pk_walk_sp(walk) % STACK_ALIGNMENT ? 0 : WORD_BYTES);
}

bool pk_is_known_trampoline(const struct pk_binary *binary, uint64_t address)
{
    return pk_map_get(&binary->trampolines, address >> TRAMPOLINE_BITS);
}

/* CPython holds its jitdump in a buffer until it exits, but nothing else calls its loop. */
static bool is_python_loop(const struct pk_walk *walk, uint64_t address)
{
    static const char loop[] = "_PyEval_EvalFrameDefault";
    const struct pk_mapping *mapping = pk_space_find(walk->space, address);
    if (!mapping || mapping->binary->kind != PK_OBJECT_FILE ||
        !strstr(mapping->binary->path, "python"))
        return false;
    struct pk_code_site site = pk_walk_locate(walk, address);
    const char *name = site.program ? pk_program_function(site.program, site.address).name : NULL;
    return name && strncmp(name, loop, strlen(loop)) == 0;
}

/* ---- A jitdump's tables ---- */

/*
 * The table's addresses assume that it follows the code, at a multiple of 8. Compilers get that
 * wrong, so a lone entry is taken to start where the function does.
 */
static struct pk_rule read_rule(const struct pk_code_version *version,
                                const struct pk_architecture *architecture, uint64_t offset)
{
    const struct pk_function *function = &version->function;
    const struct pk_image_section section = {
        ".eh_frame", function->start + ((function->size + UINT64_C(7)) & ~UINT64_C(7)),
        version->table.entries};
    PK_CLEANUP(pk_vec_free) pk_u8_vec image = {0};
    pk_elf_image_write(&image, architecture->machine, &section, 1);
    PK_CLEANUP(pk_elf_file_close_at)
    struct pk_elf_file *file =
        pk_elf_file_of_bytes((struct pk_bytes){(const char *)image.items, image.count}, "");
    if (!file)
        return (struct pk_rule){.kind = PK_RULE_NONE};
    PK_CLEANUP(pk_vec_free) pk_interval_vec ranges = {0};
    pk_elf_read_unwind_ranges(file, &ranges);
    return pk_lasting_rule(file, architecture,
                           (ranges.count == 1 ? ranges.items->start : function->start) + offset);
}

struct pk_rule pk_jit_rule(const struct pk_walk *walk, struct pk_binary *binary, uint64_t callee)
{
    struct pk_binaries *binaries = &walk->namer->binaries;
    uint64_t inside = pk_walk_pc(walk) - !walk->interrupted;
    if (walk->stack.is_narrow)
        return (struct pk_rule){.kind = PK_RULE_NONE};
    if (pk_is_known_trampoline(binary, inside))
        return trampoline_rule(walk);
    const struct pk_code_version *version =
        pk_jit_find_to_unwind(binaries->jit, binary->mapped.pid, inside, walk->time_ns);
    if (version ? pk_is_python_trampoline(&version->function)
                : !walk->interrupted && is_python_loop(walk, callee)) {
        pk_map_put(&binary->trampolines, inside >> TRAMPOLINE_BITS, true);
        return trampoline_rule(walk);
    }
    if (!version)
        return (struct pk_rule){.kind = PK_RULE_NONE};
    uint64_t offset = inside - version->function.start;
    uint64_t key = pk_hash_u64(version->table.hash + version->function.size) + offset;
    uint64_t entry = pk_map_get(&binaries->jit_rule_ids, key);
    if (!entry) {
        struct pk_rule rule = read_rule(version, walk->architecture, offset);
        entry = pk_rows_intern(&binaries->jit_rules, &rule, sizeof rule) + UINT64_C(1);
        pk_map_put(&binaries->jit_rule_ids, key, entry);
    }
    return ((const struct pk_rule *)binaries->jit_rules.items)[entry - 1];
}

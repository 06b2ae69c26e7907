#include "readers/unwind/rules/prologue.h"

#include <elf.h>

enum {
    MOST_BYTES = 384,
    MOST_DEPTH = 1 << 30,
};

struct reading {
    const struct pk_architecture *architecture;
    struct pk_registers offsets; /* of those that point into the frame, from the return address */
    uint64_t written;            /* the registers that no longer have the caller's values */
    struct pk_prologue prologue;
};

static void note_store(struct reading *reading, const struct pk_stack_effect *effect)
{
    const struct pk_architecture *architecture = reading->architecture;
    uint64_t base, offset;
    if (reading->prologue.alignment && effect->stored >= 0 && effect->base == architecture->sp &&
        effect->displacement >= 0 &&
        pk_register_get(&reading->offsets, (uint64_t)effect->stored, &offset) && !offset)
        reading->prologue.stores_entry_sp = true;
    if (effect->stored < 0 || reading->written >> effect->stored & 1 ||
        !pk_register_get(&reading->offsets, (uint64_t)effect->base, &base))
        return;
    int64_t from_cfa = (int64_t)base + effect->displacement - (int64_t)sizeof base;
    for (size_t i = 0; i < architecture->saved_count; i++)
        if (architecture->saved[i] == effect->stored && from_cfa < 0 && from_cfa >= INT16_MIN)
            reading->prologue.rule.saved_at[i] = (int16_t)from_cfa;
}

static void apply(struct reading *reading, const struct pk_stack_effect *effect, bool is_stated)
{
    struct pk_registers *offsets = &reading->offsets;
    unsigned sp = reading->architecture->sp;
    uint64_t source = 0, height = 0;
    note_store(reading, effect);
    bool copies = effect->copied >= 0 && pk_register_get(offsets, (uint64_t)effect->base, &source);
    bool moves = is_stated && pk_register_get(offsets, sp, &height);
    offsets->known &= ~(uint64_t)effect->written;
    reading->written |= effect->written;
    if (moves)
        pk_register_set(offsets, sp, height + (uint64_t)effect->change);
    if (copies)
        pk_register_set(offsets, (unsigned)effect->copied, source + (uint64_t)effect->displacement);
    if (is_stated)
        reading->prologue.depth -= (uint64_t)effect->change;
    else
        reading->prologue.alignment = effect->alignment;
    reading->prologue.is_variable |= !is_stated && !effect->alignment;
}

/* The stack pointer if it is known, else a register that calls preserve, else any. */
static bool choose_base(struct reading *reading)
{
    const struct pk_architecture *architecture = reading->architecture;
    uint64_t known = reading->offsets.known, preserved = 0;
    for (size_t i = 0; i < architecture->saved_count; i++)
        preserved |= UINT64_C(1) << architecture->saved[i];
    uint64_t choice = (known & UINT64_C(1) << architecture->sp) ?: (known & preserved) ?: known;
    if (!choice)
        return false;
    unsigned base = (unsigned)__builtin_ctzll(choice);
    uint64_t depth = -reading->offsets.values[base];
    reading->prologue.rule.cfa_register = (uint16_t)base;
    reading->prologue.rule.cfa_offset += (int32_t)(depth % MOST_DEPTH);
    return depth < MOST_DEPTH;
}

struct pk_prologue pk_prologue_read(const struct pk_program *program,
                                    const struct pk_disassembler *disassembler,
                                    struct pk_function function, uint64_t address)
{
    const struct pk_architecture *architecture = pk_architecture_of(EM_X86_64);
    struct reading reading = {architecture, .prologue.rule = pk_rule_after_entry(architecture, 0)};
    reading.prologue.rule.kind = PK_RULE_INFERRED;
    pk_register_set(&reading.offsets, architecture->sp, 0);
    char code[MOST_BYTES];
    size_t size = PK_MIN(sizeof code, function.size);
    if (!size || !pk_elf_file_read(program->file, function.start, code, size))
        return reading.prologue;
    struct pk_instruction next = {0};
    for (size_t at = 0; at < PK_MIN(size, address - function.start); at += next.length) {
        struct pk_bytes rest = {code + at, size - at};
        next = pk_disassembler_decode(disassembler, rest, function.start + at);
        if (next.kind == PK_INSTRUCTION_CALL || next.kind == PK_INSTRUCTION_CONDITIONAL)
            continue;
        struct pk_stack_effect effect;
        bool is_stated = pk_disassembler_stack_effect(disassembler, rest, &effect);
        /* An early way out begins here, and `address` lies on another path. */
        if (next.kind != PK_INSTRUCTION_PLAIN ||
            (effect.change > 0 && !reading.prologue.alignment) || effect.copied == architecture->sp)
            break;
        apply(&reading, &effect, is_stated);
    }
    uint64_t fp;
    reading.prologue.sets_frame_pointer =
        pk_register_get(&reading.offsets, architecture->fp, &fp) && fp == -sizeof fp;
    reading.prologue.has_rule = choose_base(&reading);
    return reading.prologue;
}

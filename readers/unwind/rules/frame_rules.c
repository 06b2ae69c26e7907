#include "readers/unwind/rules/frame_rules.h"

#include <dwarf.h>

#include "format/support/intern.h"
#include "format/support/map.h"
#include "readers/code/extent.h"
#include "readers/unwind/rules/cfi.h"
#include "readers/unwind/rules/code_rules.h"

enum {
    MOST_FIRST_FUNCTION_BYTES = 4096,
    MOST_BARE_ENTRY_BYTES = 128,
    LIBDW_BYTES_A_RULE = 64, /* for the entries that it has parsed, as measured */
};

struct pk_frame_rules {
    /* The id in `distinct` plus 1; by the offset and, in two bits, enum pk_rule_question. */
    struct pk_map by_offset;
    struct pk_rows distinct;
    struct pk_cfi *eh_frame, *debug_frame;
    struct pk_dwarf_file dwarf; /* has `debug_frame` */
    struct pk_disassembler *disassembler;
    bool tried_debug_frame, tried_disassembler;
};

static void destroy_rules(struct pk_frame_rules *rules)
{
    for (size_t id = 0; id < rules->distinct.count; id++)
        free(((struct pk_rule *)rules->distinct.items)[id].frame);
    pk_rows_deinit(&rules->distinct);
    pk_map_deinit(&rules->by_offset);
    pk_cfi_destroy(rules->eh_frame);
    pk_cfi_destroy(rules->debug_frame);
    pk_dwarf_file_close(&rules->dwarf);
    pk_disassembler_destroy(rules->disassembler);
    free(rules);
}

static size_t shrink_rules(const struct pk_frame_rules *rules)
{
    return pk_dwarf_file_shrink(&rules->dwarf) + rules->by_offset.count * LIBDW_BYTES_A_RULE +
           rules->by_offset.capacity * sizeof(struct pk_map_slot);
}

/* ---- Rules from the tables ---- */

static struct pk_cfi *debug_frame_of(struct pk_program *program)
{
    struct pk_frame_rules *rules = program->rules;
    const struct pk_elf_file *const files[] = {program->file, program->debug, program->mini_debug};
    if (!rules->tried_debug_frame) {
        for (size_t i = 0; !rules->dwarf.file && i < PK_COUNT(files); i++)
            if (files[i] && pk_elf_file_has_dwarf(files[i], "frame"))
                pk_dwarf_file_open(&rules->dwarf, files[i], PK_DWARF_FOR_UNWINDING);
        rules->debug_frame = pk_cfi_of_debug_frame(&rules->dwarf);
    }
    rules->tried_debug_frame = true;
    return pk_elf_file_is_stale(rules->dwarf.file) ? NULL : rules->debug_frame;
}

/* False unless the register is unchanged, or saved near the frame's start. */
static bool compact_register(Dwarf_Frame *frame, int number, int16_t *saved_at)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return false;
    /* libdw calls rbx undefined where a table does not mention it, so that means unchanged too. */
    if (!count)
        return true;
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
        return false;
    *saved_at = (int16_t)ops[1].number;
    return *saved_at && *saved_at == (int64_t)ops[1].number;
}

static bool compact(Dwarf_Frame *frame, const struct pk_architecture *architecture,
                    struct pk_rule *rule)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    /* Code that switches stacks, as longjmp does, says where the stack pointer is. */
    if (dwarf_frame_register(frame, architecture->sp, room, &ops, &count) != 0 ||
        (count && (count != 2 || ops[1].atom != DW_OP_stack_value)))
        return false;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx ||
        ops->number >= PK_REGISTER_COUNT || (int32_t)ops->number2 != (int64_t)ops->number2)
        return false;
    *rule = (struct pk_rule){.kind = PK_RULE_OFFSETS,
                             .cfa_register = (uint16_t)ops->number,
                             .cfa_offset = (int32_t)ops->number2};
    for (size_t i = 0; i < architecture->saved_count; i++)
        if (!compact_register(frame, architecture->saved[i], &rule->saved_at[i]))
            return false;
    return true;
}

/* Takes `frame`. */
static struct pk_rule rule_of_frame(Dwarf_Frame *frame, const struct pk_architecture *architecture)
{
    bool is_signal;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    struct pk_rule rule = {.kind = PK_RULE_OUTERMOST};
    bool has_no_caller =
        dwarf_frame_register(frame, return_column, room, &ops, &count) == 0 && !count && ops;
    bool is_usual =
        !is_signal && return_column == architecture->saved[architecture->saved_count - 1];
    if (!has_no_caller && !(is_usual && compact(frame, architecture, &rule)))
        return (struct pk_rule){frame, .kind = is_signal ? PK_RULE_SIGNAL : PK_RULE_GENERAL};
    free(frame);
    return rule;
}

/* ---- Rules ---- */

struct pk_rule pk_rule_after_entry(const struct pk_architecture *architecture, int32_t pushed_bytes)
{
    struct pk_rule rule = {
        .kind = PK_RULE_OFFSETS, .cfa_register = architecture->sp, .cfa_offset = pushed_bytes};
    if (architecture->link == PK_NO_REGISTER) {
        int16_t word_size = architecture->machine == EM_386 ? 4 : 8;
        rule.cfa_offset += word_size;
        rule.saved_at[architecture->saved_count - 1] = (int16_t)-word_size;
    }
    return rule;
}

struct pk_rule pk_lasting_rule(const struct pk_elf_file *file,
                               const struct pk_architecture *architecture, uint64_t address)
{
    static const struct pk_rule none = {.kind = PK_RULE_NONE};
    struct pk_cfi *cfi = pk_cfi_of_eh_frame(file);
    Dwarf_Frame *frame = pk_cfi_frame(cfi, address);
    struct pk_rule rule = frame ? rule_of_frame(frame, architecture) : none;
    free(rule.frame);
    pk_cfi_destroy(cfi);
    return rule.kind == PK_RULE_OFFSETS ? rule : none;
}

/* The system call that returns from a signal is the last instruction that its table covers. */
static Dwarf_Frame *frame_in_signal_return(const struct pk_program *program, uint64_t address)
{
    Dwarf_Frame *frame = pk_cfi_frame(program->rules->eh_frame, address - 1);
    bool is_signal = false;
    if (frame && dwarf_frame_info(frame, NULL, NULL, &is_signal) >= 0 && is_signal)
        return frame;
    free(frame);
    return NULL;
}

/* A program may start in compiled code, whose table does not know that it has no caller. */
static bool is_in_first_function(struct pk_program *program, uint64_t address)
{
    const GElf_Ehdr *header = &program->file->header;
    if (header->e_type != ET_EXEC || address - header->e_entry >= MOST_FIRST_FUNCTION_BYTES)
        return false;
    /* A stripped program without tables, as Free Pascal makes them, has no bounds of functions. */
    struct pk_function function = pk_program_function(program, address);
    return function.size
               ? function.start == header->e_entry
               : address - header->e_entry <
                     pk_code_extent(program->file, header->e_entry, MOST_BARE_ENTRY_BYTES);
}

static struct pk_rule make_rule(struct pk_program *program,
                                const struct pk_architecture *architecture, uint64_t offset,
                                enum pk_rule_question question)
{
    bool is_return = question == PK_RULE_AT_RETURN;
    /* A call may be the last instruction of its function. */
    uint64_t inside;
    if (program->file->header.e_machine != architecture->machine ||
        !pk_elf_file_address(program->file, offset - is_return, &inside))
        return (struct pk_rule){.kind = PK_RULE_NONE};
    if (architecture->machine == EM_AARCH64 &&
        pk_is_arm64_signal_return(program, inside + is_return))
        return (struct pk_rule){.kind = PK_RULE_SIGCONTEXT};
    if (question == PK_RULE_FROM_CODE)
        return pk_rule_without_table(program, architecture, inside, false);
    if (is_in_first_function(program, inside))
        return (struct pk_rule){.kind = PK_RULE_OUTERMOST};
    Dwarf_Frame *frame = pk_cfi_frame(program->rules->eh_frame, inside)
                             ?: pk_cfi_frame(debug_frame_of(program), inside);
    if (!frame && !is_return)
        frame = frame_in_signal_return(program, inside);
    uint64_t address = inside + is_return;
    Dwarf_Addr start = 0, end = address;
    bool is_signal = false;
    if (frame)
        dwarf_frame_info(frame, &start, &end, &is_signal);
    if (is_return && !is_signal && end == address && pk_is_planted(program, address)) {
        free(frame);
        return (struct pk_rule){.kind = PK_RULE_PLANTED};
    }
    if (!frame)
        return pk_rule_without_table(program, architecture, address, is_return);
    struct pk_rule rule = rule_of_frame(frame, architecture);
    return pk_rule_ignores_prologue(program, &rule, start, inside)
               ? pk_rule_without_table(program, architecture, address, is_return)
               : rule;
}

static struct pk_frame_rules *rules_of(struct pk_program *program)
{
    if (!program->rules) {
        program->rules = PK_NEW(struct pk_frame_rules);
        program->rules->eh_frame = pk_cfi_of_eh_frame(program->file);
        if (pk_elf_file_was_rewritten(program->file))
            pk_cfi_destroy(PK_TAKE(program->rules->eh_frame));
        program->shrink_rules = shrink_rules;
        program->destroy_rules = destroy_rules;
    }
    return program->rules;
}

const struct pk_disassembler *pk_rules_disassembler(struct pk_program *program)
{
    struct pk_frame_rules *rules = rules_of(program);
    if (!rules->tried_disassembler)
        pk_error_free(
            pk_disassembler_create(program->file->header.e_machine, &rules->disassembler));
    rules->tried_disassembler = true;
    return rules->disassembler;
}

const struct pk_rule *pk_frame_rule(struct pk_program *program,
                                    const struct pk_architecture *architecture, uint64_t offset,
                                    enum pk_rule_question question)
{
    struct pk_frame_rules *rules = rules_of(program);
    uint64_t key = offset << 2 | question;
    uint64_t entry = pk_map_get(&rules->by_offset, key);
    if (!entry) {
        if (pk_elf_file_looks_stale(program->file))
            return NULL;
        struct pk_rule rule = make_rule(program, architecture, offset, question);
        entry = pk_rows_intern(&rules->distinct, &rule, sizeof rule) + UINT64_C(1);
        pk_map_put(&rules->by_offset, key, entry);
    }
    return (const struct pk_rule *)rules->distinct.items + entry - 1;
}

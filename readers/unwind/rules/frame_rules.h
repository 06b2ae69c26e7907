/* How to get from a frame's registers to its caller's, cached by address in a compact form. */
#pragma once

#include <elfutils/libdw.h>

#include "readers/code/instructions.h"
#include "readers/symbols/program.h"
#include "readers/unwind/rules/registers.h"

enum pk_rule_kind {
    PK_RULE_NONE,       /* the tables say nothing of this address */
    PK_RULE_OUTERMOST,  /* there is no caller */
    PK_RULE_OFFSETS,    /* nearly all others */
    PK_RULE_GENERAL,    /* needs expressions: `frame` has them */
    PK_RULE_SIGNAL,     /* likewise, and the caller was interrupted */
    PK_RULE_SIGCONTEXT, /* arm64's return from a signal, which has no table */
    PK_RULE_CLONE,      /* as OFFSETS, but in the new thread there is no caller */
    PK_RULE_INFERRED,   /* as OFFSETS, but inferred from code, so its result must be checked */
    PK_RULE_PLANTED,    /* a fiber's first return address, which no call has left */
};

/* Has no padding: equal rules are stored once. */
struct pk_rule {
    Dwarf_Frame *frame;
    int32_t cfa_offset; /* the caller's stack pointer is cfa_register plus this */
    uint16_t cfa_register;
    uint16_t kind;
    int16_t
        saved_at[PK_MAX_SAVED_REGISTERS]; /* from there, for architecture->saved; 0: unchanged */
};

struct pk_frame_rules;

/* The rule where `pushed_bytes` have been pushed since a function was entered. */
struct pk_rule pk_rule_after_entry(const struct pk_architecture *architecture,
                                   int32_t pushed_bytes);

enum pk_rule_question {
    PK_RULE_AT_INSTRUCTION,
    PK_RULE_AT_RETURN,
    PK_RULE_FROM_CODE, /* at an instruction whose table has led nowhere */
};

/* The rule at a file offset. It lasts until the next call. NULL when the file has been rewritten.
 */
const struct pk_rule *pk_frame_rule(struct pk_program *program,
                                    const struct pk_architecture *architecture, uint64_t offset,
                                    enum pk_rule_question question);

/* From the .eh_frame of a file that is about to be closed. PK_RULE_NONE if it needs expressions. */
struct pk_rule pk_lasting_rule(const struct pk_elf_file *file,
                               const struct pk_architecture *architecture, uint64_t address);

/* For the program's code; NULL when there is none. */
const struct pk_disassembler *pk_rules_disassembler(struct pk_program *program);

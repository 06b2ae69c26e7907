/* Decodes machine code: x86-64, i386 and arm64. The disassemblers are loaded on first use. */
#pragma once

#include "format/support/memory.h"

enum pk_instruction_kind {
    PK_INSTRUCTION_PLAIN,
    PK_INSTRUCTION_CALL,
    PK_INSTRUCTION_JUMP,
    PK_INSTRUCTION_CONDITIONAL, /* a jump that may fall through */
    PK_INSTRUCTION_RETURN,
    PK_INSTRUCTION_TRAP,    /* execution does not go on after it */
    PK_INSTRUCTION_INVALID, /* bytes to step over */
};

struct pk_instruction {
    uint64_t target; /* of a direct call or jump, counted as `address` is */
    bool has_target;
    uint8_t head_length; /* on x86, its bytes before any constant, which decide all but `target`;
                            else 0 */
    uint32_t length;     /* at least 1, and never past the code given */
    enum pk_instruction_kind kind;
};

enum {
    PK_INSTRUCTION_TEXT_SIZE = 160
};

struct pk_disassembler;

/* `machine` is an ELF e_machine. The error says what is unsupported or not installed. */
struct pk_error *pk_disassembler_create(uint16_t machine, struct pk_disassembler **disassembler);
void pk_disassembler_destroy(struct pk_disassembler *disassembler);
PK_DEFINE_CLEANUP(struct pk_disassembler, pk_disassembler_destroy)

/* The first instruction of `code`, which is not empty and lies at `address`. */
struct pk_instruction pk_disassembler_decode(const struct pk_disassembler *disassembler,
                                             struct pk_bytes code, uint64_t address);

/* What an x86 instruction other than a call or return does to the stack and to registers. */
struct pk_stack_effect {
    int64_t change;
    uint64_t alignment; /* that it gives the stack pointer, or 0 */
    /* Registers have their DWARF numbers, and -1 is none. */
    uint32_t written; /* a bit for each */
    int popped;
    int copied; /* is given `base` plus `displacement` */
    int stored; /* is written to that address */
    int base;
    int64_t displacement;
};

/* False when the stack pointer changes by an amount that the instruction does not state. */
bool pk_disassembler_stack_effect(const struct pk_disassembler *disassembler, struct pk_bytes code,
                                  struct pk_stack_effect *effect);

/* Its mnemonic and operands, AT&T style on x86. A direct target is the last operand, as 0xHEX. */
void pk_disassembler_text(const struct pk_disassembler *disassembler, struct pk_bytes code,
                          uint64_t address, char text[PK_INSTRUCTION_TEXT_SIZE]);

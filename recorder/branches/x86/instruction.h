/* An instruction as the interpreter keeps it, and the tables that say what each one does. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

/* Indexes of general registers, and of what else an address is made of. */
enum pk_x86_register {
    PK_RAX,
    PK_RCX,
    PK_RDX,
    PK_RBX,
    PK_RSP,
    PK_RBP,
    PK_RSI,
    PK_RDI,
    PK_RIP = 16, /* while an instruction runs, that of the next */
    PK_FS_BASE,
    PK_GS_BASE,
    PK_ZERO,
    PK_X86_REGISTER_COUNT,
};

enum pk_x86_operand_kind {
    PK_X86_GENERAL,
    PK_X86_HIGH_BYTE,
    PK_X86_MEMORY,
    PK_X86_IMMEDIATE,
    PK_X86_VECTOR,
    PK_X86_MASK,
};

/* A vector register's size is its whole width, however little of it is used. */
struct pk_x86_operand {
    uint8_t kind, size, index;
};

enum {
    PK_X86_LONGEST = 15,
    PK_X86_MOST_OPERANDS = 4,
};

struct pk_x86_instruction {
    uint8_t bytes[PK_X86_LONGEST];
    uint8_t length;
    const struct pk_x86_operation *operation;
    int64_t immediate;
    int32_t displacement;
    uint8_t base, index, scale, segment;
    /* In Intel's order, without a write mask. A vector operation's immediate is not among them. */
    struct pk_x86_operand operands[PK_X86_MOST_OPERANDS];
    uint8_t count;
    uint8_t size; /* of a general operand that is not spelt out */
    uint8_t opcode, modrm;
    uint8_t mask;      /* the register that picks the elements to write, or 0 */
    uint8_t broadcast; /* the size of a memory element that fills its whole operand, or 0 */
    uint8_t alignment; /* address bits that must be 0 */
    bool has_immediate : 1, short_address : 1, repeats : 1, while_unequal : 1;
    bool clears_upper : 1, zeroes_masked : 1;
    bool needs_more : 1;                    /* than memory, the general registers and the flags */
    bool reads_first : 1, writes_first : 1; /* operand. To write part of a register is to read it */
    bool reads_xmm0 : 1;                    /* without naming it */
    uint16_t mnemonic;
};

struct pk_x86_machine;
typedef void pk_x86_action(struct pk_x86_machine *machine, const struct pk_x86_instruction *in);

enum pk_x86_trait {
    PK_X86_ON_VECTORS = 1 << 0,
    PK_X86_ALIGNED = 1 << 1,   /* in every encoding */
    PK_X86_UNALIGNED = 1 << 2, /* even in SSE's */
    PK_X86_MASKABLE = 1 << 3,
    PK_X86_FLOATING = 1 << 4,     /* it uses MXCSR */
    PK_X86_BY_IMMEDIATE = 1 << 5, /* it has a stub for each */
    PK_X86_NO_OPERANDS = 1 << 6,  /* none that matter */
};

/*
 * Most results come from a *stub*: the same instruction on fixed registers, assembled into pkrec.
 * So they are the CPU's own to the last bit, and yet none of the workload's code is run.
 */
struct pk_x86_operation {
    uint16_t mnemonic;
    pk_x86_action *run; /* NULL ends a table */
    uint8_t traits;
    uint8_t element; /* its size in bytes */
    uint8_t detail;  /* whatever `run` makes of it */
    const char *stub;
};

#define PK_X86_ROW(name, ...) {ZYDIS_MNEMONIC_##name, __VA_ARGS__},

/* Assembles `text` under a C name, for tables to point at. */
#define PK_X86_STUB(name, text)                                                               \
    extern const char pk_x86_stub_##name[] __attribute__((visibility("hidden")));             \
    __asm__(".pushsection .text.pk_x86_stub_" #name ",\"ax\",@progbits\n.balign 16\n"         \
            ".globl pk_x86_stub_" #name "\n.hidden pk_x86_stub_" #name "\npk_x86_stub_" #name \
            ":\n" text "\n.popsection");

/* A call must not write below the stack pointer, where the compiler may keep variables. */
#define PK_X86_CALL_STUB "lea -128(%%rsp), %%rsp\ncall *%[stub]\nlea 128(%%rsp), %%rsp\n"

extern const struct pk_x86_operation pk_x86_arithmetic[], pk_x86_moves[], pk_x86_control[],
    pk_x86_strings[], pk_x86_lanes[], pk_x86_vector_moves[], pk_x86_masks[];
extern const struct pk_x86_operation pk_x86_x87, pk_x86_unhandled;

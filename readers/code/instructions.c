#include "readers/code/instructions.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "format/command/library.h"

struct zydis {
    PK_IMPORTED(ZydisDecoderInit);
    PK_IMPORTED(ZydisDecoderEnableMode);
    PK_IMPORTED(ZydisDecoderDecodeInstruction);
    PK_IMPORTED(ZydisDecoderDecodeFull);
    PK_IMPORTED(ZydisRegisterGetLargestEnclosing);
    PK_IMPORTED(ZydisFormatterInit);
    PK_IMPORTED(ZydisFormatterSetProperty);
    PK_IMPORTED(ZydisFormatterFormatInstruction);
    ZydisDecoder minimal, full;
    ZydisFormatter formatter;
    int word_size;
};

struct capstone {
    PK_IMPORTED(cs_open);
    PK_IMPORTED(cs_close);
    PK_IMPORTED(cs_disasm);
    PK_IMPORTED(cs_free);
    csh handle;
};

struct pk_disassembler {
    uint16_t machine;
    struct zydis zydis;
    struct capstone capstone;
};

/* ---- x86 ---- */

static void choose_style(struct zydis *zydis)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    zydis->ZydisFormatterInit(&zydis->formatter, ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < PK_COUNT(settings); i++)
        zydis->ZydisFormatterSetProperty(&zydis->formatter, settings[i].property,
                                         settings[i].value);
}

static struct pk_error *load_zydis(struct zydis *zydis, bool is_64_bit)
{
    const struct pk_import imports[] = {
        PK_IMPORT(zydis, ZydisDecoderInit),
        PK_IMPORT(zydis, ZydisDecoderEnableMode),
        PK_IMPORT(zydis, ZydisDecoderDecodeInstruction),
        PK_IMPORT(zydis, ZydisDecoderDecodeFull),
        PK_IMPORT(zydis, ZydisRegisterGetLargestEnclosing),
        PK_IMPORT(zydis, ZydisFormatterInit),
        PK_IMPORT(zydis, ZydisFormatterSetProperty),
        PK_IMPORT(zydis, ZydisFormatterFormatInstruction),
        {0},
    };
    PK_TRY(pk_library_import(PK_SONAME_Zydis, imports));
    zydis->ZydisDecoderInit(&zydis->full,
                            is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                            is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    zydis->word_size = is_64_bit ? 8 : 4;
    zydis->minimal = zydis->full;
    zydis->ZydisDecoderEnableMode(&zydis->minimal, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    choose_style(zydis);
    return NULL;
}

static enum pk_instruction_kind x86_kind(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return PK_INSTRUCTION_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return PK_INSTRUCTION_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return PK_INSTRUCTION_RETURN;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
        return PK_INSTRUCTION_TRAP;
    default:
        return decoded->raw.imm[0].is_relative ? PK_INSTRUCTION_CONDITIONAL : PK_INSTRUCTION_PLAIN;
    }
}

static uint8_t x86_head_length(const ZydisDecodedInstruction *decoded)
{
    /* These have their opcode in place of a constant. */
    if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
        return 0;
    return decoded->raw.disp.size     ? decoded->raw.disp.offset
           : decoded->raw.imm[0].size ? decoded->raw.imm[0].offset
                                      : decoded->length;
}

static struct pk_instruction decode_x86(const struct zydis *zydis, struct pk_bytes code,
                                        uint64_t address)
{
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(zydis->ZydisDecoderDecodeInstruction(&zydis->minimal, NULL, code.data,
                                                         code.size, &decoded)))
        return (struct pk_instruction){.length = 1, .kind = PK_INSTRUCTION_INVALID};
    return (struct pk_instruction){address + decoded.length + decoded.raw.imm[0].value.u,
                                   decoded.raw.imm[0].is_relative, x86_head_length(&decoded),
                                   decoded.length, x86_kind(&decoded)};
}

static bool print_x86(const struct zydis *zydis, struct pk_bytes code, uint64_t address, char *text)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    return ZYAN_SUCCESS(zydis->ZydisDecoderDecodeFull(&zydis->full, code.data, code.size, &decoded,
                                                      operands)) &&
           ZYAN_SUCCESS(zydis->ZydisFormatterFormatInstruction(
               &zydis->formatter, &decoded, operands, decoded.operand_count_visible, text,
               PK_INSTRUCTION_TEXT_SIZE, address, NULL));
}

/* The DWARF number of a general register of any width, or -1. */
static int number_of(const struct zydis *zydis, ZydisRegister part)
{
    static const int8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    ZydisRegister whole = zydis->ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return -1;
    int code = (int)(whole - ZYDIS_REGISTER_RAX);
    return zydis->word_size == 8 ? numbers[code] : code;
}

static int whole_register(const struct zydis *zydis, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 8 * zydis->word_size
               ? number_of(zydis, operand->reg.value)
               : -1;
}

/* Takes an address that is a register plus a constant. */
static bool take_address(const struct zydis *zydis, const ZydisDecodedOperand *operand,
                         struct pk_stack_effect *effect)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
        return false;
    effect->base = number_of(zydis, operand->mem.base);
    effect->displacement = operand->mem.disp.value;
    return effect->base >= 0;
}

static void describe_move(const struct zydis *zydis, ZydisMnemonic mnemonic,
                          const ZydisDecodedOperand *operands, struct pk_stack_effect *effect)
{
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
        effect->stored = whole_register(zydis, operands);
        effect->base = number_of(zydis, ZYDIS_REGISTER_RSP);
        effect->displacement = -zydis->word_size;
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA && take_address(zydis, &operands[1], effect)) {
        effect->copied = whole_register(zydis, operands);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV && take_address(zydis, operands, effect)) {
        effect->stored = whole_register(zydis, &operands[1]);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV && whole_register(zydis, &operands[1]) >= 0) {
        effect->base = whole_register(zydis, &operands[1]);
        effect->copied = whole_register(zydis, operands);
    }
}

bool pk_disassembler_stack_effect(const struct pk_disassembler *disassembler, struct pk_bytes code,
                                  struct pk_stack_effect *effect)
{
    const struct zydis *zydis = &disassembler->zydis;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    *effect = (struct pk_stack_effect){.popped = -1, .copied = -1, .stored = -1, .base = -1};
    if (disassembler->machine == EM_AARCH64 ||
        ZYAN_FAILED(
            zydis->ZydisDecoderDecodeFull(&zydis->full, code.data, code.size, &decoded, operands)))
        return false;
    for (size_t i = 0; i < decoded.operand_count; i++) {
        bool is_written = operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                          operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        int number = is_written ? number_of(zydis, operands[i].reg.value) : -1;
        effect->written |= number >= 0 ? 1U << number : 0;
    }
    describe_move(zydis, decoded.mnemonic, operands, effect);
    int sp = number_of(zydis, ZYDIS_REGISTER_RSP);
    if (!(effect->written >> sp & 1))
        return true;
    bool has_constant = operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        effect->change = -zydis->word_size;
        return true;
    case ZYDIS_MNEMONIC_POP:
        effect->change = zydis->word_size;
        effect->popped = whole_register(zydis, operands);
        return effect->popped != sp;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (has_constant)
            effect->change =
                operands[1].imm.value.s * (decoded.mnemonic == ZYDIS_MNEMONIC_SUB ? -1 : 1);
        return has_constant;
    case ZYDIS_MNEMONIC_LEA:
        if (effect->base != sp)
            return false;
        effect->change = effect->displacement;
        effect->copied = -1;
        return true;
    case ZYDIS_MNEMONIC_AND:
        effect->alignment = has_constant ? -operands[1].imm.value.u : 0;
        return false;
    default:
        return false;
    }
}

/* ---- arm64 ---- */

static struct pk_error *load_capstone(struct capstone *capstone)
{
    const struct pk_import imports[] = {
        PK_IMPORT(capstone, cs_open),
        PK_IMPORT(capstone, cs_close),
        PK_IMPORT(capstone, cs_disasm),
        PK_IMPORT(capstone, cs_free),
        {0},
    };
    PK_TRY(pk_library_import(PK_SONAME_capstone, imports));
    if (capstone->cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone->handle) != CS_ERR_OK)
        return pk_fail("%s was built without arm64", PK_SONAME_capstone);
    return NULL;
}

/* Branches are told by their encoding: capstone lacks those with pointer authentication. */
static struct pk_instruction decode_arm64(struct pk_bytes code, uint64_t address)
{
    static const struct encoding {
        uint32_t mask, value;
        enum pk_instruction_kind kind;
        unsigned target_shift, target_bits;
    } encodings[] = {
        {0xfc000000, 0x14000000, PK_INSTRUCTION_JUMP, 0, 26},        /* b */
        {0xfc000000, 0x94000000, PK_INSTRUCTION_CALL, 0, 26},        /* bl */
        {0xff000000, 0x54000000, PK_INSTRUCTION_CONDITIONAL, 5, 19}, /* b.cond */
        {0x7e000000, 0x34000000, PK_INSTRUCTION_CONDITIONAL, 5, 19}, /* cbz, cbnz */
        {0x7e000000, 0x36000000, PK_INSTRUCTION_CONDITIONAL, 5, 14}, /* tbz, tbnz */
        {0xfeff0000, 0xd61f0000, PK_INSTRUCTION_JUMP, 0, 0},         /* br, braa */
        {0xfeff0000, 0xd63f0000, PK_INSTRUCTION_CALL, 0, 0},         /* blr, blraa */
        {0xffff0000, 0xd65f0000, PK_INSTRUCTION_RETURN, 0, 0},       /* ret, retaa */
        {0xffe0001f, 0xd4200000, PK_INSTRUCTION_TRAP, 0, 0},         /* brk */
    };
    uint32_t word;
    if (code.size < sizeof word)
        return (struct pk_instruction){.length = (uint32_t)code.size,
                                       .kind = PK_INSTRUCTION_INVALID};
    memcpy(&word, code.data, sizeof word);
    for (const struct encoding *is = encodings; is < encodings + PK_COUNT(encodings); is++) {
        if ((word & is->mask) != is->value)
            continue;
        uint64_t range = UINT64_C(1) << is->target_bits;
        uint64_t words = (((word >> is->target_shift) % range) ^ range / 2) - range / 2;
        return (struct pk_instruction){address + words * sizeof word, is->target_bits > 0,
                                       .length = sizeof word, .kind = is->kind};
    }
    return (struct pk_instruction){.length = sizeof word};
}

static bool print_arm64(const struct capstone *capstone, struct pk_bytes code, uint64_t address,
                        char *text)
{
    cs_insn *decoded;
    if (!capstone->cs_disasm(capstone->handle, (const uint8_t *)code.data, code.size, address, 1,
                             &decoded))
        return false;
    struct pk_instruction instruction = decode_arm64(code, address);
    const char *target = instruction.has_target ? strrchr(decoded->op_str, '#') : NULL;
    int kept = (int)(target ? (size_t)(target - decoded->op_str) : strlen(decoded->op_str));
    snprintf(text, PK_INSTRUCTION_TEXT_SIZE, target ? "%s%s%.*s0x%" PRIx64 : "%s%s%.*s",
             decoded->mnemonic, *decoded->op_str ? " " : "", kept, decoded->op_str,
             instruction.target);
    capstone->cs_free(decoded, 1);
    return true;
}

/* ---- Either ---- */

struct pk_error *pk_disassembler_create(uint16_t machine, struct pk_disassembler **disassembler)
{
    PK_AUTO_FREE struct pk_disassembler *created = PK_NEW(struct pk_disassembler);
    created->machine = machine;
    if (machine == EM_X86_64 || machine == EM_386)
        PK_TRY(load_zydis(&created->zydis, machine == EM_X86_64));
    else if (machine == EM_AARCH64)
        PK_TRY(load_capstone(&created->capstone));
    else
        return pk_fail("only x86 and arm64 code can be decoded, not ELF machine %u", machine);
    *disassembler = PK_TAKE(created);
    return NULL;
}

void pk_disassembler_destroy(struct pk_disassembler *disassembler)
{
    if (disassembler && disassembler->machine == EM_AARCH64)
        disassembler->capstone.cs_close(&disassembler->capstone.handle);
    free(disassembler);
}

struct pk_instruction pk_disassembler_decode(const struct pk_disassembler *disassembler,
                                             struct pk_bytes code, uint64_t address)
{
    return disassembler->machine == EM_AARCH64 ? decode_arm64(code, address)
                                               : decode_x86(&disassembler->zydis, code, address);
}

void pk_disassembler_text(const struct pk_disassembler *disassembler, struct pk_bytes code,
                          uint64_t address, char text[PK_INSTRUCTION_TEXT_SIZE])
{
    bool is_arm64 = disassembler->machine == EM_AARCH64;
    if (is_arm64 ? print_arm64(&disassembler->capstone, code, address, text)
                 : print_x86(&disassembler->zydis, code, address, text))
        return;
    uint32_t raw = 0;
    memcpy(&raw, code.data, is_arm64 ? PK_MIN(code.size, sizeof raw) : 1);
    snprintf(text, PK_INSTRUCTION_TEXT_SIZE, "%s 0x%02x", is_arm64 ? ".inst" : ".byte", raw);
}

#include "recorder/branches/x86/decoder.h"

#include <assert.h>
#include <cpuid.h>

#include "recorder/branches/x86/machine.h"

/* ---- Setting up ---- */

static void find_extensions(bool *has)
{
    unsigned unused, basic = 0, later = 0, latest = 0;
    __get_cpuid(1, &unused, &unused, &basic, &unused);
    __get_cpuid_count(7, 0, &unused, &later, &latest, &unused);
    bool avx = __builtin_cpu_supports("avx");
    bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
    /* clang-format off */
#define SET(name) has[ZYDIS_ISA_SET_##name]
#define WIDTHS(name) SET(name##_128) = SET(name##_128N) = SET(name##_256) = SET(name##_512) = \
    SET(name##_KOP)
    SET(I86) = SET(I186) = SET(I286PROTECTED) = SET(I386) = SET(I486REAL) = SET(PENTIUMREAL) =
        SET(PENTIUMMMX) = SET(PPRO) = SET(CMOV) = SET(LONGMODE) = SET(FAT_NOP) = SET(PAUSE) =
        SET(CET) = SET(PREFETCH_NOP) = SET(SSE_PREFETCH) = SET(X87) = SET(FCMOV) = SET(SSE) =
        SET(SSE2) = SET(SSEMXCSR) = SET(LAHF) = SET(LZCNT) = true;
    SET(RDTSCP) = SET(RDPMC) = SET(RDPID) = SET(RDRAND) = SET(RDSEED) = true; /* they end a burst */
    SET(SSE3) = SET(SSE3X87) = basic & bit_SSE3;
    SET(SSSE3) = basic & bit_SSSE3;
    SET(SSE4) = basic & bit_SSE4_1;
    SET(SSE42) = basic & bit_SSE4_2;
    SET(POPCNT) = basic & bit_POPCNT;
    SET(MOVBE) = basic & bit_MOVBE;
    SET(CMPXCHG16B) = basic & bit_CMPXCHG16B;
    SET(AES) = basic & bit_AES;
    SET(PCLMULQDQ) = basic & bit_PCLMUL;
    SET(BMI1) = later & bit_BMI;
    SET(BMI2) = later & bit_BMI2;
    SET(RTM) = later & bit_RTM;
    SET(ADOX_ADCX) = later & bit_ADX;
    SET(AVX) = avx && SET(PCLMULQDQ);
    SET(AVXAES) = avx && SET(AES);
    SET(AVX2) = avx && later & bit_AVX2;
    SET(FMA) = avx && basic & bit_FMA;
    SET(VAES) = avx && latest & bit_VAES;
    SET(VPCLMULQDQ) = avx && latest & bit_VPCLMULQDQ;
    WIDTHS(AVX512F) = WIDTHS(AVX512BW) = WIDTHS(AVX512DQ) = SET(AVX512F_SCALAR) = avx512;
    /* clang-format on */
}

struct pk_error *pk_x86_decoder_init(struct pk_x86_decoder *decoder)
{
    const struct pk_import imports[] = {PK_IMPORT(decoder, ZydisDecoderInit),
                                        PK_IMPORT(decoder, ZydisDecoderDecodeFull),
                                        PK_IMPORT(decoder, ZydisMnemonicGetString),
                                        {0}};
    PK_TRY(pk_library_import(PK_SONAME_Zydis, imports));
    decoder->ZydisDecoderInit(&decoder->zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    const struct pk_x86_operation *const tables[] = {pk_x86_arithmetic,   pk_x86_moves,
                                                     pk_x86_control,      pk_x86_lanes,
                                                     pk_x86_vector_moves, pk_x86_masks};
    for (size_t i = 0; i < PK_COUNT(tables); i++)
        for (const struct pk_x86_operation *row = tables[i]; row->run; row++) {
            assert(!decoder->operations[row->mnemonic]);
            decoder->operations[row->mnemonic] = row;
        }
    find_extensions(decoder->cpu_has);
    return NULL;
}

/* ---- Operands ---- */

static bool convert_register(ZydisRegister name, struct pk_x86_operand *operand)
{
    static const struct {
        ZydisRegister first, last;
        struct pk_x86_operand operand; /* of the first */
    } ranges[] = {
        {ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_R15, {PK_X86_GENERAL, 8}},
        {ZYDIS_REGISTER_EAX, ZYDIS_REGISTER_R15D, {PK_X86_GENERAL, 4}},
        {ZYDIS_REGISTER_NONE, ZYDIS_REGISTER_NONE, {PK_X86_GENERAL, 8, PK_ZERO}},
        {ZYDIS_REGISTER_RIP, ZYDIS_REGISTER_RIP, {PK_X86_GENERAL, 8, PK_RIP}},
        {ZYDIS_REGISTER_AX, ZYDIS_REGISTER_R15W, {PK_X86_GENERAL, 2}},
        {ZYDIS_REGISTER_AL, ZYDIS_REGISTER_BL, {PK_X86_GENERAL, 1}},
        {ZYDIS_REGISTER_SPL, ZYDIS_REGISTER_R15B, {PK_X86_GENERAL, 1, PK_RSP}},
        {ZYDIS_REGISTER_AH, ZYDIS_REGISTER_BH, {PK_X86_HIGH_BYTE, 1}},
        {ZYDIS_REGISTER_XMM0, ZYDIS_REGISTER_XMM31, {PK_X86_VECTOR, 16}},
        {ZYDIS_REGISTER_YMM0, ZYDIS_REGISTER_YMM31, {PK_X86_VECTOR, 32}},
        {ZYDIS_REGISTER_ZMM0, ZYDIS_REGISTER_ZMM31, {PK_X86_VECTOR, 64}},
        {ZYDIS_REGISTER_K0, ZYDIS_REGISTER_K7, {PK_X86_MASK, 8}},
    };
    for (size_t i = 0; i < PK_COUNT(ranges); i++) {
        if (name < ranges[i].first || name > ranges[i].last)
            continue;
        *operand = ranges[i].operand;
        operand->index += (uint8_t)(name - ranges[i].first);
        return true;
    }
    return false;
}

static bool convert_address(const ZydisDecodedOperand *from, struct pk_x86_instruction *in)
{
    struct pk_x86_operand base, index;
    if (!convert_register(from->mem.base, &base) || !convert_register(from->mem.index, &index))
        return false;
    in->base = base.index;
    in->index = index.index;
    in->scale = from->mem.scale;
    in->displacement = (int32_t)from->mem.disp.value;
    return index.kind == PK_X86_GENERAL && in->displacement == from->mem.disp.value;
}

static bool add_operand(const ZydisDecodedOperand *from, struct pk_x86_instruction *in)
{
    if (from->encoding == ZYDIS_OPERAND_ENCODING_MASK)
        return true;
    if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        in->has_immediate = true;
        in->immediate = from->imm.value.s;
        if (in->operation->traits & PK_X86_ON_VECTORS)
            return true;
    }
    if (in->count == PK_X86_MOST_OPERANDS)
        return false;
    struct pk_x86_operand *operand = &in->operands[in->count++];
    if (from->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return convert_register(from->reg.value, operand);
    *operand = (struct pk_x86_operand){in->has_immediate ? PK_X86_IMMEDIATE : PK_X86_MEMORY,
                                       (uint8_t)(from->size / 8)};
    return in->has_immediate ||
           (from->type == ZYDIS_OPERAND_TYPE_MEMORY && convert_address(from, in));
}

static bool add_x87_operand(const ZydisDecodedOperand *from, struct pk_x86_instruction *in)
{
    if (from->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return true;
    in->operands[0] = (struct pk_x86_operand){
        PK_X86_MEMORY, (uint8_t)(from->size / 8),
        from->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? PK_MAY_WRITE : PK_MAY_READ};
    return convert_address(from, in);
}

/* Notes what the memory operand of a vector instruction demands. */
static void describe_memory(const ZydisDecodedInstruction *from, struct pk_x86_instruction *in,
                            uint8_t size)
{
    unsigned traits = in->operation->traits;
    bool is_sse = traits & PK_X86_ON_VECTORS && !in->clears_upper && size == PK_X86_LANE;
    if (traits & PK_X86_ALIGNED || (is_sse && !(traits & PK_X86_UNALIGNED)))
        in->alignment = (uint8_t)(size - 1);
    if (from->avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID && size <= sizeof(uint64_t) &&
        !from->avx.broadcast.is_static)
        in->broadcast = size;
}

/* ---- Instructions ---- */

static const struct pk_x86_operation *find_operation(const struct pk_x86_decoder *decoder,
                                                     const ZydisDecodedInstruction *from)
{
    bool is_x87 = from->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
                  from->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && from->opcode >> 3 == 0xd8 >> 3;
    if (is_x87 || from->mnemonic == ZYDIS_MNEMONIC_FWAIT)
        return &pk_x86_x87;
    /* MOVSD and CMPSD each name two instructions. */
    if (from->meta.category != ZYDIS_CATEGORY_STRINGOP)
        return decoder->operations[from->mnemonic];
    const struct pk_x86_operation *row = pk_x86_strings;
    while (row->run && row->mnemonic != from->mnemonic)
        row++;
    return row->run ? row : NULL;
}

/* Makers disagree on branches with an operand-size prefix, unless REX.W overrides it. */
static bool has_plain_form(const ZydisDecodedInstruction *from, const struct pk_x86_instruction *in)
{
    unsigned traits = in->operation->traits;
    bool is_short_branch = from->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
                           from->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !from->raw.rex.W;
    return from->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR && !is_short_branch &&
           from->avx.rounding.mode == ZYDIS_ROUNDING_MODE_INVALID && !from->avx.has_sae &&
           (!in->mask || traits & PK_X86_MASKABLE) &&
           (in->has_immediate || !(traits & PK_X86_BY_IMMEDIATE));
}

/* Encodings that no compiler emits, and that Zydis reads otherwise than the CPU does. */
static bool is_misread(const ZydisDecodedInstruction *from)
{
    bool lacks_base = from->attributes & ZYDIS_ATTRIB_HAS_SIB && !from->raw.modrm.mod &&
                      from->raw.sib.base == PK_RBP;
    bool prefetches_register = from->mnemonic == ZYDIS_MNEMONIC_NOP && from->opcode == 0x0d;
    return (lacks_base && from->address_width < 64) || prefetches_register ||
           (from->mnemonic == ZYDIS_MNEMONIC_PAUSE && from->raw.rex.B);
}

static void describe_use(const ZydisDecodedInstruction *from, const ZydisDecodedOperand *operands,
                         struct pk_x86_instruction *in)
{
    in->needs_more = in->operation->traits & PK_X86_ON_VECTORS || in->operation == &pk_x86_x87 ||
                     in->segment != PK_ZERO;
    for (size_t i = 0; i < in->count; i++)
        in->needs_more |= in->operands[i].kind >= PK_X86_VECTOR;
    if (!in->count)
        return;
    /* Zydis has the scalar roundings write the whole register. */
    bool is_part = (in->operands[0].kind == PK_X86_VECTOR && operands->size < 8 * PK_X86_LANE) ||
                   in->mnemonic == ZYDIS_MNEMONIC_ROUNDSS || in->mnemonic == ZYDIS_MNEMONIC_ROUNDSD;
    in->writes_first = operands->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    in->reads_first = operands->actions != ZYDIS_OPERAND_ACTION_WRITE || is_part;
    for (size_t i = from->operand_count_visible; i < from->operand_count; i++)
        in->reads_xmm0 |= operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                          operands[i].reg.value == ZYDIS_REGISTER_XMM0 &&
                          operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ;
}

static bool convert(const ZydisDecodedInstruction *from, const ZydisDecodedOperand *operands,
                    struct pk_x86_instruction *in)
{
    if (is_misread(from))
        return false;
    if (in->operation->traits & PK_X86_NO_OPERANDS)
        return true;
    for (size_t i = 0; i < from->operand_count_visible; i++) {
        if (!(in->operation == &pk_x86_x87 ? add_x87_operand : add_operand)(&operands[i], in))
            return false;
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            describe_memory(from, in, (uint8_t)(operands[i].size / 8));
    }
    return has_plain_form(from, in);
}

bool pk_x86_decode(const struct pk_x86_decoder *decoder, const uint8_t *bytes, size_t size,
                   struct pk_x86_instruction *in)
{
    ZydisDecodedInstruction from;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!ZYAN_SUCCESS(
            decoder->ZydisDecoderDecodeFull(&decoder->zydis, bytes, size, &from, operands)))
        return false;
    ZydisInstructionAttributes has = from.attributes;
    bool is_masked = from.avx.mask.reg > ZYDIS_REGISTER_K0;
    /* Versions of Zydis divide the x87's instructions into different sets. */
    bool is_runnable =
        decoder->cpu_has[from.meta.isa_set] || from.meta.isa_ext == ZYDIS_ISA_EXT_X87;
    *in = (struct pk_x86_instruction){
        .length = from.length,
        .operation = is_runnable ? find_operation(decoder, &from) : NULL,
        .base = PK_ZERO,
        .index = PK_ZERO,
        .segment = has & ZYDIS_ATTRIB_HAS_SEGMENT_FS   ? PK_FS_BASE
                   : has & ZYDIS_ATTRIB_HAS_SEGMENT_GS ? PK_GS_BASE
                                                       : PK_ZERO,
        .size = from.operand_width / 8,
        .opcode = from.opcode,
        .modrm = bytes[from.raw.modrm.offset],
        .mask = is_masked ? (uint8_t)(from.avx.mask.reg - ZYDIS_REGISTER_K0) : 0,
        .short_address = from.address_width < 64,
        .repeats = has & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
        .while_unequal = has & ZYDIS_ATTRIB_HAS_REPNE,
        .clears_upper = from.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY,
        .zeroes_masked = from.avx.mask.mode == ZYDIS_MASK_MODE_ZEROING,
        .mnemonic = (uint16_t)from.mnemonic,
    };
    memcpy(in->bytes, bytes, from.length);
    if (!in->operation || !convert(&from, operands, in)) {
        in->operation = &pk_x86_unhandled;
        in->alignment = 0;
    } else {
        describe_use(&from, operands, in);
    }
    return true;
}

/* Vector instructions that only move or test bits, across lanes too. */
#include "recorder/branches/x86/machine.h"

enum {
    LEGACY_VECTORS = 16,
    MXCSR_BITS = 0xffff,
};

static union pk_x86_vector operand(struct pk_x86_machine *machine,
                                   const struct pk_x86_instruction *in, unsigned which)
{
    union pk_x86_vector value;
    pk_x86_read_vector(machine, in, which, &value);
    return value;
}

static void move(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector value = operand(machine, in, 1);
    pk_x86_write_vector(machine, in, &value);
}

/* The immediate says which element, or else `detail`. */
static size_t element_offset(const struct pk_x86_instruction *in, unsigned size)
{
    unsigned index = in->has_immediate ? (uint8_t)in->immediate : in->operation->detail;
    return index * in->operation->element % size;
}

static void extract(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector whole = operand(machine, in, 1), value = {0};
    memcpy(value.bytes, whole.bytes + element_offset(in, in->operands[1].size),
           in->operation->element);
    pk_x86_write_vector(machine, in, &value);
}

static void insert(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector value = operand(machine, in, in->count - 2U);
    union pk_x86_vector part = operand(machine, in, in->count - 1U);
    memcpy(value.bytes + element_offset(in, in->operands[0].size), part.bytes,
           in->operation->element);
    pk_x86_write_vector(machine, in, &value);
}

static void move_scalar(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    bool merges = in->operands[0].kind == PK_X86_VECTOR && in->operands[1].kind == PK_X86_VECTOR;
    (merges ? insert : extract)(machine, in);
}

static void move_half(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    (in->operands[0].kind == PK_X86_VECTOR ? insert : extract)(machine, in);
}

static void broadcast(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector value = operand(machine, in, 1);
    for (size_t size = in->operation->element; size < sizeof value; size *= 2)
        memcpy(value.bytes + size, value.bytes, size);
    pk_x86_write_vector(machine, in, &value);
}

static void permute_lanes(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector sources[] = {operand(machine, in, 1), operand(machine, in, 2)}, value = {0};
    for (unsigned i = 0, choice = (uint8_t)in->immediate; i < 2; i++, choice >>= 4)
        if (!(choice & 8))
            value.lanes[i] = sources[choice >> 1 & 1].lanes[choice & 1];
    pk_x86_write_vector(machine, in, &value);
}

/* An immediate chooses within each group of four elements. */
static void permute(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    size_t element = in->operation->element, count = in->operands[0].size / element;
    union pk_x86_vector source = operand(machine, in, in->count - 1U), value = {0};
    union pk_x86_vector indexes = operand(machine, in, in->count - 2U);
    for (size_t i = 0; i < count; i++) {
        size_t index = in->has_immediate ? i / 4 * 4 + ((size_t)in->immediate >> i % 4 * 2 & 3)
                                         : indexes.bytes[i * element] % count;
        memcpy(value.bytes + i * element, source.bytes + index * element, element);
    }
    pk_x86_write_vector(machine, in, &value);
}

/* SSE's form takes its choices from XMM0. */
static void blend(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    unsigned first = in->clears_upper, element = in->operation->element;
    union pk_x86_vector value = operand(machine, in, first),
                        other = operand(machine, in, first + 1);
    const union pk_x86_vector *choices = &machine->vectors[first ? in->operands[3].index : 0];
    for (unsigned at = 0; at < in->operands[0].size; at += element)
        if (choices->bytes[at + element - 1] >> 7)
            memcpy(value.bytes + at, other.bytes + at, element);
    pk_x86_write_vector(machine, in, &value);
}

static void gather_signs(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_write(machine, in, 0,
                 pk_x86_signs(&machine->vectors[in->operands[1].index], in->operands[1].size,
                              in->operation->element));
}

/* With an `element`, only the signs count. */
static void test(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector first = operand(machine, in, 0), second = operand(machine, in, 1);
    uint64_t common = 0, extra = 0, counted = UINT64_MAX;
    for (size_t i = 0; i < PK_COUNT(first.words); i++) {
        common |= first.words[i] & second.words[i];
        extra |= ~first.words[i] & second.words[i];
    }
    if (in->operation->element)
        counted = 1ULL << 63 | 1ULL << (8 * in->operation->element - 1);
    machine->flags = (common & counted ? 0 : PK_X86_ZF) | (extra & counted ? 0 : PK_X86_CF);
}

/* `detail` is how many bytes are kept. */
static void clear(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    for (size_t i = 0, kept = in->operation->detail; i < LEGACY_VECTORS; i++)
        memset(machine->vectors[i].bytes + kept, 0, PK_X86_WIDEST - kept);
}

static void load_mxcsr(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint64_t value = pk_x86_read(machine, in, 0);
    if (value > MXCSR_BITS)
        pk_x86_end(machine, PK_BURST_FAULT);
    else
        machine->fpu.mxcsr = (unsigned)value;
}

static void store_mxcsr(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_write(machine, in, 0, machine->fpu.mxcsr);
}

/* clang-format off */
#define ONLY(name, run, ...) PK_X86_ROW(name, run, PK_X86_ON_VECTORS | __VA_ARGS__)
#define BOTH(name, ...) ONLY(name, __VA_ARGS__) ONLY(V##name, __VA_ARGS__)
#define ALIGNED (PK_X86_ALIGNED | PK_X86_MASKABLE)
#define UNALIGNED (PK_X86_UNALIGNED | PK_X86_MASKABLE)
#define PART(type, element) \
    ONLY(VINSERT##type, insert, 0, element) ONLY(VEXTRACT##type, extract, 0, element)
#define PARTS(shape, element) PART(I##shape, element) PART(F##shape, element)

const struct pk_x86_operation pk_x86_vector_moves[] = {
    BOTH(MOVAPS, move, ALIGNED, 4) BOTH(MOVAPD, move, ALIGNED, 8) BOTH(MOVDQA, move, ALIGNED)
    BOTH(MOVUPS, move, UNALIGNED, 4) BOTH(MOVUPD, move, UNALIGNED, 8) BOTH(MOVDQU, move, UNALIGNED)
    BOTH(MOVNTPS, move, ALIGNED) BOTH(MOVNTPD, move, ALIGNED) BOTH(MOVNTDQ, move, ALIGNED)
    BOTH(MOVNTDQA, move, ALIGNED) BOTH(LDDQU, move, UNALIGNED)
    ONLY(VMOVDQA32, move, ALIGNED, 4) ONLY(VMOVDQA64, move, ALIGNED, 8)
    ONLY(VMOVDQU8, move, UNALIGNED, 1) ONLY(VMOVDQU16, move, UNALIGNED, 2)
    ONLY(VMOVDQU32, move, UNALIGNED, 4) ONLY(VMOVDQU64, move, UNALIGNED, 8)

    BOTH(MOVD, extract, 0, 4) BOTH(MOVQ, extract, 0, 8)
    BOTH(MOVSS, move_scalar, 0, 4) BOTH(MOVSD, move_scalar, 0, 8)
    BOTH(MOVLPS, move_half, 0, 8, 0) BOTH(MOVLPD, move_half, 0, 8, 0)
    BOTH(MOVHPS, move_half, 0, 8, 1) BOTH(MOVHPD, move_half, 0, 8, 1)
    BOTH(PINSRB, insert, 0, 1) BOTH(PINSRW, insert, 0, 2) BOTH(PINSRD, insert, 0, 4)
    BOTH(PINSRQ, insert, 0, 8) BOTH(PEXTRB, extract, 0, 1) BOTH(PEXTRW, extract, 0, 2)
    BOTH(PEXTRD, extract, 0, 4) BOTH(PEXTRQ, extract, 0, 8) BOTH(EXTRACTPS, extract, 0, 4)
    PARTS(128, 16) PARTS(32X4, 16) PARTS(64X2, 16) PARTS(32X8, 32) PARTS(64X4, 32)

    ONLY(VPBROADCASTB, broadcast, PK_X86_MASKABLE, 1)
    ONLY(VPBROADCASTW, broadcast, PK_X86_MASKABLE, 2)
    ONLY(VPBROADCASTD, broadcast, PK_X86_MASKABLE, 4)
    ONLY(VPBROADCASTQ, broadcast, PK_X86_MASKABLE, 8)
    ONLY(VBROADCASTSS, broadcast, PK_X86_MASKABLE, 4)
    ONLY(VBROADCASTSD, broadcast, PK_X86_MASKABLE, 8)
    ONLY(VBROADCASTI128, broadcast, 0, 16) ONLY(VBROADCASTF128, broadcast, 0, 16)
    ONLY(VBROADCASTI32X4, broadcast, 0, 16) ONLY(VBROADCASTF32X4, broadcast, 0, 16)
    ONLY(VPERM2I128, permute_lanes, 0) ONLY(VPERM2F128, permute_lanes, 0)
    ONLY(VPERMD, permute, 0, 4) ONLY(VPERMPS, permute, 0, 4)
    ONLY(VPERMQ, permute, 0, 8) ONLY(VPERMPD, permute, 0, 8)
    BOTH(PBLENDVB, blend, 0, 1) BOTH(BLENDVPS, blend, 0, 4) BOTH(BLENDVPD, blend, 0, 8)

    BOTH(PMOVMSKB, gather_signs, 0, 1) BOTH(MOVMSKPS, gather_signs, 0, 4)
    BOTH(MOVMSKPD, gather_signs, 0, 8)
    ONLY(VPMOVB2M, gather_signs, 0, 1) ONLY(VPMOVW2M, gather_signs, 0, 2)
    ONLY(VPMOVD2M, gather_signs, 0, 4) ONLY(VPMOVQ2M, gather_signs, 0, 8)
    BOTH(PTEST, test, 0) ONLY(VTESTPS, test, 0, 4) ONLY(VTESTPD, test, 0, 8)
    ONLY(VZEROUPPER, clear, 0, 0, PK_X86_LANE) ONLY(VZEROALL, clear, 0)
    BOTH(LDMXCSR, load_mxcsr, 0) BOTH(STMXCSR, store_mxcsr, 0)
    {0},
};
/* clang-format on */

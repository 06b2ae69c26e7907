/*
 * Vector arithmetic. Nearly all of it works on each lane of 16 bytes apart, so one stub serves an
 * instruction's SSE, AVX and AVX-512 forms.
 */
#include <xmmintrin.h>

#include "recorder/branches/x86/machine.h"

enum {
    STUB_STRIDE = 8,
    EXCEPTION_FLAGS = 0x3f, /* in MXCSR */
    EXCEPTION_MASK_SHIFT = 7,
    UNDERFLOW = 0x10,
};

/* What a stub works on. */
struct lane_registers {
    pk_x86_lane xmm0, xmm1, xmm2;
    uint64_t rcx;
    uint16_t flags;
};

static void call_stub(const struct pk_x86_machine *machine, const char *stub,
                      struct lane_registers *lane)
{
    register pk_x86_lane xmm0 __asm__("xmm0") = lane->xmm0;
    register pk_x86_lane xmm1 __asm__("xmm1") = lane->xmm1;
    register pk_x86_lane xmm2 __asm__("xmm2") = lane->xmm2;
    uint64_t rax = machine->registers[PK_RAX];
    __asm__ volatile(PK_X86_CALL_STUB "lahf\nseto %%al"
                     : "+x"(xmm0), "+x"(xmm1), "+c"(lane->rcx), "+a"(rax)
                     : "x"(xmm2), "d"(machine->registers[PK_RDX]), [stub] "D"(stub)
                     : "cc");
    lane->xmm0 = xmm0;
    lane->flags = (uint16_t)rax;
}

/* Exceptions stay masked here. One that the thread has unmasked would send it a signal. */
static void compute(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                    unsigned variant, struct lane_registers *lane)
{
    const char *stub = in->operation->stub + (size_t)STUB_STRIDE * (uint8_t)variant;
    if (!(in->operation->traits & PK_X86_FLOATING)) {
        call_stub(machine, stub, lane);
        return;
    }
    unsigned *theirs = &machine->fpu.mxcsr, ours = _mm_getcsr();
    unsigned unmasked = ~*theirs >> EXCEPTION_MASK_SHIFT & EXCEPTION_FLAGS;
    _mm_setcsr((*theirs & ~unmasked) | EXCEPTION_FLAGS << EXCEPTION_MASK_SHIFT);
    call_stub(machine, stub, lane);
    unsigned raised = _mm_getcsr() & EXCEPTION_FLAGS;
    _mm_setcsr(ours);
    *theirs |= raised;
    /* While it is masked, an exact underflow leaves no trace. */
    if ((raised | UNDERFLOW) & unmasked)
        pk_x86_end(machine, raised & unmasked ? PK_BURST_FAULT : PK_BURST_UNHANDLED);
}

/* The last two operands. The first of them may be the destination, and go unused. */
static void read_sources(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                         union pk_x86_vector *first, union pk_x86_vector *second)
{
    pk_x86_read_vector(machine, in, in->count - 1U, second);
    if (in->count > 1 && in->operands[in->count - 2].kind == PK_X86_VECTOR)
        *first = machine->vectors[in->operands[in->count - 2].index];
    else
        *first = *second;
}

/* `detail` is how many bits of the immediate each lane uses up, or 0 if they all share it. */
static void compute_lanes(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                          union pk_x86_vector *first, const union pk_x86_vector *second)
{
    unsigned size = in->operands[in->operands[0].kind == PK_X86_MASK].size;
    unsigned variant = in->operation->traits & PK_X86_BY_IMMEDIATE ? (uint8_t)in->immediate : 0;
    for (unsigned i = 0; i < size / PK_X86_LANE; i++, variant >>= in->operation->detail) {
        struct lane_registers lane = {first->lanes[i], second->lanes[i]};
        compute(machine, in, variant, &lane);
        first->lanes[i] = lane.xmm0;
    }
    pk_x86_write_vector(machine, in, first);
}

static void binary(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector first, second;
    read_sources(machine, in, &first, &second);
    compute_lanes(machine, in, &first, &second);
}

static void unary(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector value;
    pk_x86_read_vector(machine, in, in->count - 1U, &value);
    compute_lanes(machine, in, &value, &value);
}

/* One count, from an immediate or the last operand, serves every lane. */
static void shift(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector first, second;
    read_sources(machine, in, &first, &second);
    pk_x86_lane count = in->has_immediate ? (pk_x86_lane){(uint8_t)in->immediate} : second.lanes[0];
    union pk_x86_vector counts = {.lanes = {count, count, count, count}};
    compute_lanes(machine, in, in->has_immediate ? &second : &first, &counts);
}

/* From memory there is only the one element to choose. */
static void insert_float(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector first, second;
    read_sources(machine, in, &first, &second);
    if (in->operands[in->count - 1].kind == PK_X86_MEMORY)
        second.words[1] = second.words[0] |= second.words[0] << 32;
    compute_lanes(machine, in, &first, &second);
}

/* `element` is how many bytes of the source make a lane. */
static void widen(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector packed, value;
    pk_x86_read_vector(machine, in, 1, &packed);
    for (size_t i = 0; i < PK_COUNT(value.lanes); i++)
        memcpy(&value.lanes[i], packed.bytes + i * in->operation->element, PK_X86_LANE);
    compute_lanes(machine, in, &value, &value);
}

static void narrow(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector value, packed = {0};
    pk_x86_read_vector(machine, in, 1, &value);
    for (unsigned i = 0; i < in->operands[1].size / PK_X86_LANE; i++) {
        struct lane_registers lane = {.xmm1 = value.lanes[i]};
        compute(machine, in, 0, &lane);
        packed.words[i] = (uint64_t)lane.xmm0[0];
    }
    if (in->broadcast)
        pk_x86_end(machine, PK_BURST_UNHANDLED);
    pk_x86_write_vector(machine, in, &packed);
}

static void fused(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector first = machine->vectors[in->operands[0].index], second, third;
    read_sources(machine, in, &second, &third);
    for (unsigned i = 0; i < in->operands[0].size / PK_X86_LANE; i++) {
        struct lane_registers lane = {first.lanes[i], second.lanes[i], third.lanes[i]};
        compute(machine, in, 0, &lane);
        first.lanes[i] = lane.xmm0;
    }
    pk_x86_write_vector(machine, in, &first);
}

/* ---- On one lane, with general registers or flags ---- */

static struct lane_registers compute_once(struct pk_x86_machine *machine,
                                          const struct pk_x86_instruction *in, unsigned variant)
{
    union pk_x86_vector first, second;
    read_sources(machine, in, &first, &second);
    struct lane_registers lane = {first.lanes[0], second.lanes[0], .rcx = second.words[0]};
    compute(machine, in, variant, &lane);
    return lane;
}

static void from_integer(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    bool is_wide = in->operands[in->count - 1].size == sizeof(uint64_t);
    union pk_x86_vector value = {.lanes = {compute_once(machine, in, is_wide).xmm0}};
    pk_x86_write_vector(machine, in, &value);
}

static void to_integer(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    bool is_wide = in->operands[0].size == sizeof(uint64_t);
    pk_x86_write(machine, in, 0, compute_once(machine, in, is_wide).rcx);
}

static void to_flags(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    machine->flags = compute_once(machine, in, 0).flags;
}

/* `detail` says that the result is a mask in XMM0, not an index. */
static void compare_strings(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    struct lane_registers lane = compute_once(machine, in, (uint8_t)in->immediate);
    machine->flags = lane.flags;
    if (in->size == sizeof(uint64_t))
        pk_x86_end(machine, PK_BURST_UNHANDLED);
    if (!in->operation->detail)
        machine->registers[PK_RCX] = lane.rcx;
    else if (in->clears_upper)
        machine->vectors[0] = (union pk_x86_vector){.lanes = {lane.xmm0}};
    else
        machine->vectors[0].lanes[0] = lane.xmm0;
}

/* ---- The table ---- */

/* clang-format off */
#define SSE(name) #name " %xmm1,%xmm0\nret"
#define AVX(name) #name " %xmm1,%xmm0,%xmm0\nret"
#define EACH_IMMEDIATE(name, operands) \
    ".set .Lvalue,0\n.rept 256\n" #name " $.Lvalue," operands "\nret\n.balign 8\n" \
    ".set .Lvalue,.Lvalue+1\n.endr"
#define IMM(name) EACH_IMMEDIATE(name, "%xmm1,%xmm0")
#define TO_RCX(name) #name " %xmm1,%ecx\nret\n.balign 8\n" #name " %xmm1,%rcx\nret"
#define FROM_RCX(name) #name " %ecx,%xmm0\nret\n.balign 8\n" #name " %rcx,%xmm0\nret"

#define FP PK_X86_FLOATING
#define BY_IMM PK_X86_BY_IMMEDIATE

/*
 * BOTH(name, stub, run, traits, element, detail) is an SSE instruction and its V form, ONLY() is
 * one of them, and ALIAS(name, of, ...) shares another's stub.
 */
#define INT(name, element) BOTH(name, SSE(name), binary, PK_X86_MASKABLE, element)
#define INT_IMM(name, element, step) \
    BOTH(name, IMM(name), binary, PK_X86_MASKABLE | BY_IMM, element, step)
#define PLAIN(name) BOTH(name, SSE(name), binary, 0)
#define SHIFT(name, element) BOTH(name, SSE(name), shift, PK_X86_MASKABLE, element)
#define LOGIC(name) PLAIN(name) ALIAS(V##name##D, name, binary, PK_X86_MASKABLE, 4) \
    ALIAS(V##name##Q, name, binary, PK_X86_MASKABLE, 8)
#define FLOAT(name) BOTH(name, SSE(name), binary, FP)
#define FLOATS(name) FLOAT(name##PS) FLOAT(name##PD) FLOAT(name##SS) FLOAT(name##SD)
#define FLOAT_IMM(name) BOTH(name, IMM(name), binary, FP | BY_IMM)
#define COMPARE(name, element) ONLY(name, IMM(name), binary, FP | BY_IMM) \
    ONLY(V##name, EACH_IMMEDIATE(V##name, "%xmm1,%xmm0,%xmm0"), binary, FP | BY_IMM, element)
#define WIDEN(name, bytes) BOTH(name, SSE(name), widen, 0, bytes)
#define WIDENS(name) WIDEN(name##BW, 8) WIDEN(name##BD, 4) WIDEN(name##BQ, 2) \
    WIDEN(name##WD, 8) WIDEN(name##WQ, 4) WIDEN(name##DQ, 8)
#define FMA(name) ONLY(name, #name " %xmm2,%xmm1,%xmm0\nret", fused, FP)
#define FMA_ORDERS(name, type) FMA(name##132##type) FMA(name##213##type) FMA(name##231##type)
#define FMA_PACKED(name) FMA_ORDERS(name, PS) FMA_ORDERS(name, PD)
#define FMAS(name) FMA_PACKED(name) FMA_ORDERS(name, SS) FMA_ORDERS(name, SD)
#define STRINGS(name, to_mask) \
    BOTH(name, IMM(name), compare_strings, PK_X86_UNALIGNED | BY_IMM, 0, to_mask)

#define OPERATIONS \
    INT(PADDB, 1) INT(PADDW, 2) INT(PADDD, 4) INT(PADDQ, 8) \
    INT(PSUBB, 1) INT(PSUBW, 2) INT(PSUBD, 4) INT(PSUBQ, 8) \
    INT(PADDSB, 1) INT(PADDSW, 2) INT(PADDUSB, 1) INT(PADDUSW, 2) \
    INT(PSUBSB, 1) INT(PSUBSW, 2) INT(PSUBUSB, 1) INT(PSUBUSW, 2) \
    INT(PMULLW, 2) INT(PMULLD, 4) INT(PMULHW, 2) INT(PMULHUW, 2) INT(PMULHRSW, 2) \
    INT(PMULDQ, 8) INT(PMULUDQ, 8) INT(PMADDWD, 4) INT(PMADDUBSW, 2) INT(PAVGB, 1) INT(PAVGW, 2) \
    INT(PMINUB, 1) INT(PMINUW, 2) INT(PMINUD, 4) INT(PMINSB, 1) INT(PMINSW, 2) INT(PMINSD, 4) \
    INT(PMAXUB, 1) INT(PMAXUW, 2) INT(PMAXUD, 4) INT(PMAXSB, 1) INT(PMAXSW, 2) INT(PMAXSD, 4) \
    INT(PABSB, 1) INT(PABSW, 2) INT(PABSD, 4) PLAIN(PSIGNB) PLAIN(PSIGNW) PLAIN(PSIGND) \
    PLAIN(PHADDW) PLAIN(PHADDD) PLAIN(PHSUBW) PLAIN(PHSUBD) PLAIN(PSADBW) PLAIN(PHMINPOSUW) \
    INT(PCMPEQB, 1) INT(PCMPEQW, 2) INT(PCMPEQD, 4) INT(PCMPEQQ, 8) \
    INT(PCMPGTB, 1) INT(PCMPGTW, 2) INT(PCMPGTD, 4) INT(PCMPGTQ, 8) \
    LOGIC(PAND) LOGIC(PANDN) LOGIC(POR) LOGIC(PXOR) \
    INT(ANDPS, 4) INT(ANDNPS, 4) INT(ORPS, 4) INT(XORPS, 4) \
    INT(ANDPD, 8) INT(ANDNPD, 8) INT(ORPD, 8) INT(XORPD, 8) \
    SHIFT(PSLLW, 2) SHIFT(PSLLD, 4) SHIFT(PSLLQ, 8) SHIFT(PSRLW, 2) SHIFT(PSRLD, 4) \
    SHIFT(PSRLQ, 8) SHIFT(PSRAW, 2) SHIFT(PSRAD, 4) \
    ONLY(VPSLLVD, AVX(VPSLLVD), binary, 0) ONLY(VPSLLVQ, AVX(VPSLLVQ), binary, 0) \
    ONLY(VPSRLVD, AVX(VPSRLVD), binary, 0) ONLY(VPSRLVQ, AVX(VPSRLVQ), binary, 0) \
    ONLY(VPSRAVD, AVX(VPSRAVD), binary, 0) \
    BOTH(PSLLDQ, EACH_IMMEDIATE(PSLLDQ, "%xmm0"), unary, BY_IMM) \
    BOTH(PSRLDQ, EACH_IMMEDIATE(PSRLDQ, "%xmm0"), unary, BY_IMM) \
    \
    INT(PUNPCKLBW, 1) INT(PUNPCKLWD, 2) INT(PUNPCKLDQ, 4) INT(PUNPCKLQDQ, 8) \
    INT(PUNPCKHBW, 1) INT(PUNPCKHWD, 2) INT(PUNPCKHDQ, 4) INT(PUNPCKHQDQ, 8) \
    INT(UNPCKLPS, 4) INT(UNPCKHPS, 4) INT(UNPCKLPD, 8) INT(UNPCKHPD, 8) \
    INT(PACKSSWB, 1) INT(PACKUSWB, 1) INT(PACKSSDW, 2) INT(PACKUSDW, 2) INT(PSHUFB, 1) \
    INT(MOVSLDUP, 4) INT(MOVSHDUP, 4) INT(MOVDDUP, 8) PLAIN(MOVHLPS) PLAIN(MOVLHPS) \
    INT_IMM(PSHUFD, 4, 0) INT_IMM(PSHUFLW, 2, 0) INT_IMM(PSHUFHW, 2, 0) INT_IMM(PALIGNR, 1, 0) \
    INT_IMM(SHUFPS, 4, 0) INT_IMM(SHUFPD, 8, 2) \
    INT_IMM(PBLENDW, 2, 0) INT_IMM(BLENDPS, 4, 4) INT_IMM(BLENDPD, 8, 2) \
    ALIAS(VPBLENDD, BLENDPS, binary, BY_IMM, 4, 4) ALIAS(VPERMILPS, PSHUFD, unary, BY_IMM) \
    ALIAS(VPERMILPD, SHUFPD, unary, BY_IMM, 8, 2) \
    BOTH(INSERTPS, IMM(INSERTPS), insert_float, BY_IMM) WIDENS(PMOVZX) WIDENS(PMOVSX) \
    \
    FLOATS(ADD) FLOATS(SUB) FLOATS(MUL) FLOATS(DIV) FLOATS(MIN) FLOATS(MAX) FLOATS(SQRT) \
    FLOAT(RCPPS) FLOAT(RCPSS) FLOAT(RSQRTPS) FLOAT(RSQRTSS) FLOAT(ADDSUBPS) FLOAT(ADDSUBPD) \
    FLOAT(HADDPS) FLOAT(HADDPD) FLOAT(HSUBPS) FLOAT(HSUBPD) \
    FLOAT_IMM(ROUNDPS) FLOAT_IMM(ROUNDPD) FLOAT_IMM(ROUNDSS) FLOAT_IMM(ROUNDSD) \
    COMPARE(CMPPS, 4) COMPARE(CMPPD, 8) COMPARE(CMPSS, 0) COMPARE(CMPSD, 0) \
    FMAS(VFMADD) FMAS(VFMSUB) FMAS(VFNMADD) FMAS(VFNMSUB) \
    FMA_PACKED(VFMADDSUB) FMA_PACKED(VFMSUBADD) \
    BOTH(COMISS, SSE(COMISS), to_flags, FP) BOTH(UCOMISS, SSE(UCOMISS), to_flags, FP) \
    BOTH(COMISD, SSE(COMISD), to_flags, FP) BOTH(UCOMISD, SSE(UCOMISD), to_flags, FP) \
    FLOAT(CVTSS2SD) FLOAT(CVTSD2SS) FLOAT(CVTDQ2PS) FLOAT(CVTPS2DQ) FLOAT(CVTTPS2DQ) \
    BOTH(CVTPS2PD, SSE(CVTPS2PD), widen, FP, 8) BOTH(CVTDQ2PD, SSE(CVTDQ2PD), widen, FP, 8) \
    BOTH(CVTPD2PS, SSE(CVTPD2PS), narrow, FP) BOTH(CVTPD2DQ, SSE(CVTPD2DQ), narrow, FP) \
    BOTH(CVTTPD2DQ, SSE(CVTTPD2DQ), narrow, FP) \
    BOTH(CVTSI2SS, FROM_RCX(CVTSI2SS), from_integer, FP) \
    BOTH(CVTSI2SD, FROM_RCX(CVTSI2SD), from_integer, FP) \
    BOTH(CVTSS2SI, TO_RCX(CVTSS2SI), to_integer, FP) \
    BOTH(CVTSD2SI, TO_RCX(CVTSD2SI), to_integer, FP) \
    BOTH(CVTTSS2SI, TO_RCX(CVTTSS2SI), to_integer, FP) \
    BOTH(CVTTSD2SI, TO_RCX(CVTTSD2SI), to_integer, FP) \
    \
    STRINGS(PCMPISTRI, false) STRINGS(PCMPISTRM, true) \
    STRINGS(PCMPESTRI, false) STRINGS(PCMPESTRM, true) \
    PLAIN(AESENC) PLAIN(AESENCLAST) PLAIN(AESDEC) PLAIN(AESDECLAST) \
    BOTH(PCLMULQDQ, IMM(PCLMULQDQ), binary, BY_IMM)

#define BOTH(name, text, ...) ONLY(name, text, __VA_ARGS__) ALIAS(V##name, name, __VA_ARGS__)

#define ONLY(name, text, ...) PK_X86_STUB(name, text)
#define ALIAS(...)
OPERATIONS
#undef ONLY
#undef ALIAS

#define ONLY(name, text, ...) ALIAS(name, name, __VA_ARGS__)
#define ALIAS(name, of, run, ...) \
    PK_X86_ROW(name, run, PK_X86_ON_VECTORS | __VA_ARGS__, .stub = pk_x86_stub_##of)
const struct pk_x86_operation pk_x86_lanes[] = {OPERATIONS {0}};
/* clang-format on */

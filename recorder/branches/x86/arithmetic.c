/* Integer arithmetic and logic. */
#include "recorder/branches/x86/machine.h"

enum {
    STUB_STRIDE = 16
};

/* Runs the stub for operands of `size` bytes, which works on RSI, RCX and RDX. Returns RSI. */
static inline uint64_t compute(struct pk_x86_machine *machine, const char *stubs, unsigned size,
                               uint64_t first, uint64_t second, uint64_t third)
{
    const char *stub = stubs + STUB_STRIDE * (size_t)__builtin_ctz(size);
    __asm__("add $0x7f, %%al\nsahf\n" PK_X86_CALL_STUB "lahf\nseto %%al"
            : "+a"(machine->flags), "+S"(first), "+c"(second), "+d"(third)
            : [stub] "D"(stub)
            : "cc");
    return first;
}

/* On the last two operands, or twice on the only one. */
static inline uint64_t compute_last(struct pk_x86_machine *machine,
                                    const struct pk_x86_instruction *in)
{
    unsigned last = in->count - 1U, before = last - (last > 0);
    uint64_t second = pk_x86_read(machine, in, last);
    struct pk_x86_operand first = in->operands[before];
    return compute(machine, in->operation->stub, in->operands[0].size,
                   first.kind == PK_X86_GENERAL ? machine->registers[first.index]
                                                : pk_x86_read(machine, in, before),
                   second, 0);
}

static void compare(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    compute_last(machine, in);
}

/* A register that is also a source takes the result whole: what BSF does with 0 is up to the CPU.
 */
static void calculate(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint64_t result = compute_last(machine, in);
    if (in->count < 3 && in->operands[0].kind == PK_X86_GENERAL)
        machine->registers[in->operands[0].index] = result;
    else
        pk_x86_write(machine, in, 0, result);
}

static void calculate_quietly(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint16_t flags = machine->flags;
    calculate(machine, in);
    machine->flags = flags;
}

static void checksum(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_write(machine, in, 0,
                 compute(machine, in->operation->stub, in->operands[1].size,
                         pk_x86_read(machine, in, 0), pk_x86_read(machine, in, 1), 0));
}

static void shift_double(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    pk_x86_write(machine, in, 0,
                 compute(machine, in->operation->stub, in->operands[0].size,
                         pk_x86_read(machine, in, 0), pk_x86_read(machine, in, 2),
                         pk_x86_read(machine, in, 1)));
}

/* A register counts bits from the memory operand on, past its end or before its start. */
static void on_bit(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    unsigned size = in->operands[0].size;
    if (in->operands[1].kind == PK_X86_GENERAL)
        machine->address +=
            (uint64_t)(pk_x86_extend(pk_x86_read(machine, in, 1), size) >> 3) & -(uint64_t)size;
    if (in->short_address)
        pk_x86_end(machine, PK_BURST_UNHANDLED);
    (in->mnemonic == ZYDIS_MNEMONIC_BT ? compare : calculate)(machine, in);
}

static void exchange_and_add(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint64_t old = pk_x86_read(machine, in, 0), sum = compute_last(machine, in);
    pk_x86_write(machine, in, 1, old);
    pk_x86_write(machine, in, 0, sum);
}

/* Memory is written either way. */
static void compare_and_exchange(struct pk_x86_machine *machine,
                                 const struct pk_x86_instruction *in)
{
    unsigned size = in->operands[0].size;
    uint64_t old = pk_x86_read(machine, in, 0);
    pk_x86_compare(machine, size, machine->registers[PK_RAX], old);
    if (machine->flags & PK_X86_ZF) {
        pk_x86_write(machine, in, 0, pk_x86_read(machine, in, 1));
        return;
    }
    if (in->operands[0].kind == PK_X86_MEMORY)
        pk_x86_write(machine, in, 0, old);
    pk_x86_set_register(machine, PK_RAX, size, old);
}

static void compare_and_exchange_pair(struct pk_x86_machine *machine,
                                      const struct pk_x86_instruction *in)
{
    unsigned half = in->operands[0].size / 2U;
    const uint64_t *registers = machine->registers;
    uint64_t low = pk_x86_load(machine, machine->address, half);
    uint64_t high = pk_x86_load(machine, machine->address + half, half);
    bool equal = !pk_x86_truncate((low ^ registers[PK_RAX]) | (high ^ registers[PK_RDX]), half);
    pk_x86_store(machine, machine->address, half, equal ? registers[PK_RBX] : low);
    pk_x86_store(machine, machine->address + half, half, equal ? registers[PK_RCX] : high);
    machine->flags = (uint16_t)((machine->flags & ~PK_X86_ZF) | (equal ? PK_X86_ZF : 0));
    if (!equal) {
        pk_x86_set_register(machine, PK_RAX, half, low);
        pk_x86_set_register(machine, PK_RDX, half, high);
    }
}

/* ---- Results of double width ---- */

static void set_pair(struct pk_x86_machine *machine, unsigned size, uint64_t high, uint64_t low)
{
    if (size == 1) {
        pk_x86_set_register(machine, PK_RAX, 2, high << 8 | (low & 0xff));
        return;
    }
    pk_x86_set_register(machine, PK_RAX, size, low);
    pk_x86_set_register(machine, PK_RDX, size, high);
}

static __int128 widen(uint64_t value, unsigned size, bool is_signed)
{
    return is_signed ? (__int128)pk_x86_extend(value, size) : pk_x86_truncate(value, size);
}

static void multiply(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    if (in->count > 1) {
        calculate(machine, in);
        return;
    }
    unsigned size = in->operands[0].size;
    bool is_signed = in->mnemonic == ZYDIS_MNEMONIC_IMUL;
    __uint128_t product = (__uint128_t)widen(machine->registers[PK_RAX], size, is_signed) *
                          (__uint128_t)widen(pk_x86_read(machine, in, 0), size, is_signed);
    set_pair(machine, size, (uint64_t)(product >> 8 * size), (uint64_t)product);
    bool fits = product == (__uint128_t)widen((uint64_t)product, size, is_signed);
    machine->flags = fits ? 0 : PK_X86_CF | PK_X86_OF;
}

static void multiply_quietly(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    unsigned size = in->operands[0].size;
    __uint128_t product = (__uint128_t)pk_x86_truncate(machine->registers[PK_RDX], size) *
                          pk_x86_read(machine, in, 2);
    pk_x86_write(machine, in, 1, (uint64_t)product);
    pk_x86_write(machine, in, 0, (uint64_t)(product >> 8 * size));
}

static void divide(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    unsigned size = in->operands[0].size;
    bool is_signed = in->mnemonic == ZYDIS_MNEMONIC_IDIV;
    uint64_t low = machine->registers[PK_RAX];
    uint64_t high = size == 1 ? low >> 8 : machine->registers[PK_RDX];
    __uint128_t dividend =
        (__uint128_t)widen(high, size, is_signed) << 8 * size | pk_x86_truncate(low, size);
    __int128 divisor = widen(pk_x86_read(machine, in, 0), size, is_signed);
    if (!divisor) {
        pk_x86_end(machine, PK_BURST_FAULT);
        return;
    }
    __uint128_t quotient = !is_signed      ? dividend / (__uint128_t)divisor
                           : divisor == -1 ? -dividend
                                           : (__uint128_t)((__int128)dividend / divisor);
    if (quotient != (__uint128_t)widen((uint64_t)quotient, size, is_signed))
        pk_x86_end(machine, PK_BURST_FAULT);
    set_pair(machine, size, (uint64_t)(dividend - quotient * (__uint128_t)divisor),
             (uint64_t)quotient);
}

/* ---- The table ---- */

/* clang-format off */
#define AND_RETURN "\nret\n.balign 16\n"
#define SIZES(b, w, d, q) b AND_RETURN w AND_RETURN d AND_RETURN q AND_RETURN
#define ONE(op) SIZES(op " %sil", op " %si", op " %esi", op " %rsi")
#define TWO(op) SIZES(op " %cl,%sil", op " %cx,%si", op " %ecx,%esi", op " %rcx,%rsi")
#define SHIFT(op) ONE(op " %cl,")
#define NO_BYTE(op) SIZES("", op " %cx,%si", op " %ecx,%esi", op " %rcx,%rsi")
#define WIDE(op) SIZES("", "", op " %ecx,%esi", op " %rcx,%rsi")
#define THREE(op) SIZES("", "", op " %ecx,%esi,%esi", op " %rcx,%rsi,%rsi")
#define DOUBLE(op) SIZES("", op " %cl,%dx,%si", op " %cl,%edx,%esi", op " %cl,%rdx,%rsi")

#define WITH_STUBS(X) \
    X(ADD, calculate, TWO("add")) X(ADC, calculate, TWO("adc")) \
    X(SUB, calculate, TWO("sub")) X(SBB, calculate, TWO("sbb")) \
    X(AND, calculate, TWO("and")) X(OR, calculate, TWO("or")) X(XOR, calculate, TWO("xor")) \
    X(CMP, compare, TWO("cmp")) X(TEST, compare, TWO("test")) \
    X(INC, calculate, ONE("inc")) X(DEC, calculate, ONE("dec")) \
    X(NEG, calculate, ONE("neg")) X(NOT, calculate, ONE("not")) \
    X(SHL, calculate, SHIFT("shl")) X(SHR, calculate, SHIFT("shr")) \
    X(SAR, calculate, SHIFT("sar")) X(ROL, calculate, SHIFT("rol")) \
    X(ROR, calculate, SHIFT("ror")) X(RCL, calculate, SHIFT("rcl")) \
    X(RCR, calculate, SHIFT("rcr")) X(RORX, calculate_quietly, SHIFT("ror")) \
    X(SHLD, shift_double, DOUBLE("shld")) X(SHRD, shift_double, DOUBLE("shrd")) \
    X(SHLX, calculate, THREE("shlx")) X(SHRX, calculate, THREE("shrx")) \
    X(SARX, calculate, THREE("sarx")) X(IMUL, multiply, NO_BYTE("imul")) \
    X(BSF, calculate, NO_BYTE("bsf")) X(BSR, calculate, NO_BYTE("bsr")) \
    X(TZCNT, calculate, NO_BYTE("tzcnt")) X(LZCNT, calculate, NO_BYTE("lzcnt")) \
    X(POPCNT, calculate, NO_BYTE("popcnt")) \
    X(BT, on_bit, NO_BYTE("bt")) X(BTS, on_bit, NO_BYTE("bts")) \
    X(BTR, on_bit, NO_BYTE("btr")) X(BTC, on_bit, NO_BYTE("btc")) \
    X(ADCX, calculate, WIDE("adcx")) X(ADOX, calculate, WIDE("adox")) \
    X(BLSI, calculate, WIDE("blsi")) X(BLSR, calculate, WIDE("blsr")) \
    X(BLSMSK, calculate, WIDE("blsmsk")) X(ANDN, calculate, THREE("andn")) \
    X(BEXTR, calculate, THREE("bextr")) X(BZHI, calculate, THREE("bzhi")) \
    X(PDEP, calculate, THREE("pdep")) X(PEXT, calculate, THREE("pext")) \
    X(XADD, exchange_and_add, TWO("add")) \
    X(BSWAP, calculate, SIZES("", ".byte 0x66\nbswap %esi", "bswap %esi", "bswap %rsi")) \
    X(CRC32, checksum, SIZES("crc32b %cl,%esi", "crc32w %cx,%esi", "crc32l %ecx,%esi", \
                             "crc32q %rcx,%rsi"))

#define STUB(name, run, text) PK_X86_STUB(name, text)
#define ROW(name, run, text) PK_X86_ROW(name, run, .stub = pk_x86_stub_##name)

WITH_STUBS(STUB)

const struct pk_x86_operation pk_x86_arithmetic[] = {
    WITH_STUBS(ROW)
    PK_X86_ROW(MUL, multiply) PK_X86_ROW(MULX, multiply_quietly)
    PK_X86_ROW(DIV, divide) PK_X86_ROW(IDIV, divide)
    PK_X86_ROW(CMPXCHG, compare_and_exchange)
    PK_X86_ROW(CMPXCHG8B, compare_and_exchange_pair)
    PK_X86_ROW(CMPXCHG16B, compare_and_exchange_pair, PK_X86_ALIGNED)
    {0},
};
/* clang-format on */

void pk_x86_compare(struct pk_x86_machine *machine, unsigned size, uint64_t first, uint64_t second)
{
    compute(machine, pk_x86_stub_CMP, size, first, second, 0);
}

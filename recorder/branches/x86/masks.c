/* What AVX-512 adds: mask registers, and the vector instructions that make and combine masks. */
#include "recorder/branches/x86/machine.h"

/* Truth tables of up to three inputs, the first of which is the highest bit of an index. */
enum {
    FIRST = 0xf0,
    SECOND = 0xcc,
};

/* The predicates of VPCMP, less the bit that negates them. */
enum {
    EQUAL,
    LESS,
    LESS_OR_EQUAL,
    NEGATED = 4,
};

static uint64_t apply_table(unsigned table, uint64_t first, uint64_t second, uint64_t third)
{
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? first : ~first) & (row & 2 ? second : ~second) &
                      (row & 1 ? third : ~third);
    return result;
}

/* ---- On mask registers, of which `element` bytes are used ---- */

static uint64_t get(struct pk_x86_machine *machine, const struct pk_x86_instruction *in,
                    unsigned which)
{
    return pk_x86_truncate(pk_x86_read(machine, in, which), in->operation->element);
}

static void set(struct pk_x86_machine *machine, const struct pk_x86_instruction *in, uint64_t value)
{
    pk_x86_write(machine, in, 0, pk_x86_truncate(value, in->operation->element));
}

/* `detail` is the truth table. */
static void combine(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    set(machine, in,
        apply_table(in->operation->detail, get(machine, in, 1), get(machine, in, in->count - 1U),
                    0));
}

static void add(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    set(machine, in, get(machine, in, 1) + get(machine, in, 2));
}

static void join(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    unsigned half = in->operation->element / 2U;
    set(machine, in, get(machine, in, 1) << 8 * half | pk_x86_truncate(get(machine, in, 2), half));
}

/* `detail` says leftwards. */
static void shift(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint64_t value = get(machine, in, 1), count = (uint8_t)in->immediate;
    set(machine, in, count > 63 ? 0 : in->operation->detail ? value << count : value >> count);
}

static void test_either(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint64_t either = get(machine, in, 0) | get(machine, in, 1);
    machine->flags = (either ? 0 : PK_X86_ZF) |
                     (pk_x86_truncate(~either, in->operation->element) ? 0 : PK_X86_CF);
}

static void test_both(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    uint64_t first = get(machine, in, 0), second = get(machine, in, 1);
    machine->flags = (first & second ? 0 : PK_X86_ZF) | (~first & second ? 0 : PK_X86_CF);
}

/* ---- On vectors ---- */

enum element_test {
    SIGNED,
    UNSIGNED,
    SHARE_BITS,
    SHARE_NONE,
};

static bool passes(const struct pk_x86_instruction *in, uint64_t first, uint64_t second)
{
    unsigned test = in->operation->detail, size = in->operation->element;
    if (test >= SHARE_BITS)
        return !(first & second) == (test == SHARE_NONE);
    bool is_less =
        test == SIGNED ? pk_x86_extend(first, size) < pk_x86_extend(second, size) : first < second;
    const bool outcomes[NEGATED] = {
        [EQUAL] = first == second, [LESS] = is_less, [LESS_OR_EQUAL] = is_less || first == second};
    return outcomes[in->immediate & (NEGATED - 1)] != !!(in->immediate & NEGATED);
}

static void test_elements(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector firsts, seconds, outcomes = {0};
    pk_x86_read_vector(machine, in, 1, &firsts);
    pk_x86_read_vector(machine, in, 2, &seconds);
    for (size_t at = 0, size = in->operation->element; at < in->operands[1].size; at += size) {
        uint64_t first = 0, second = 0;
        memcpy(&first, firsts.bytes + at, size);
        memcpy(&second, seconds.bytes + at, size);
        outcomes.bytes[at + size - 1] = passes(in, first, second) ? UINT8_MAX : 0;
    }
    pk_x86_write_vector(machine, in, &outcomes);
}

static void combine_three(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    union pk_x86_vector values[3];
    for (unsigned i = 0; i < PK_COUNT(values); i++)
        pk_x86_read_vector(machine, in, i, &values[i]);
    for (size_t i = 0; i < PK_COUNT(values->words); i++)
        values[0].words[i] = apply_table((uint8_t)in->immediate, values[0].words[i],
                                         values[1].words[i], values[2].words[i]);
    pk_x86_write_vector(machine, in, values);
}

/* clang-format off */
#define SIZES(name, run, traits, detail) \
    PK_X86_ROW(name##B, run, traits, 1, (uint8_t)(detail)) \
    PK_X86_ROW(name##W, run, traits, 2, (uint8_t)(detail)) \
    PK_X86_ROW(name##D, run, traits, 4, (uint8_t)(detail)) \
    PK_X86_ROW(name##Q, run, traits, 8, (uint8_t)(detail))
#define ON_MASKS(name, run, detail) SIZES(name, run, PK_X86_ON_VECTORS, detail)
#define MASKABLE (PK_X86_ON_VECTORS | PK_X86_MASKABLE)
/* UNALIGNED keeps a load from touching the elements that are masked off. */
#define TESTS(name, test) SIZES(name, test_elements, MASKABLE | PK_X86_UNALIGNED, test)

const struct pk_x86_operation pk_x86_masks[] = {
    ON_MASKS(KMOV, combine, FIRST) ON_MASKS(KNOT, combine, ~FIRST)
    ON_MASKS(KAND, combine, FIRST & SECOND) ON_MASKS(KANDN, combine, ~FIRST & SECOND)
    ON_MASKS(KOR, combine, FIRST | SECOND) ON_MASKS(KXOR, combine, FIRST ^ SECOND)
    ON_MASKS(KXNOR, combine, ~(FIRST ^ SECOND)) ON_MASKS(KADD, add, 0)
    ON_MASKS(KSHIFTL, shift, true) ON_MASKS(KSHIFTR, shift, false)
    ON_MASKS(KORTEST, test_either, 0) ON_MASKS(KTEST, test_both, 0)
    PK_X86_ROW(KUNPCKBW, join, PK_X86_ON_VECTORS, 2) PK_X86_ROW(KUNPCKWD, join, PK_X86_ON_VECTORS, 4)
    PK_X86_ROW(KUNPCKDQ, join, PK_X86_ON_VECTORS, 8)
    TESTS(VPCMP, SIGNED) TESTS(VPCMPU, UNSIGNED) TESTS(VPTESTM, SHARE_BITS)
    TESTS(VPTESTNM, SHARE_NONE)
    PK_X86_ROW(VPTERNLOGD, combine_three, MASKABLE, 4)
    PK_X86_ROW(VPTERNLOGQ, combine_three, MASKABLE, 8)
    {0},
};
/* clang-format on */

#include "recorder/probes/operands.h"

#include <inttypes.h>

#include "format/support/scanner.h"
#include "recorder/events/plan.h"

static const bool IS_X86 = PK_HOST_MACHINE == EM_X86_64;

const struct pk_calling_convention *pk_calling_convention(bool is_go)
{
    static const struct pk_calling_convention x86[] = {
        {{"%di", "%si", "%dx", "%cx", "%r8", "%r9"}, "%ax", "+0(%sp)", 8, NULL, NULL},
        {{"%ax", "%bx", "%cx", "%di", "%si", "%r8"}, "%ax", "+0(%sp)", 8, "%r14", "+8(%r14)"},
    };
    static const struct pk_calling_convention arm64[] = {
        {{"%x0", "%x1", "%x2", "%x3", "%x4", "%x5"}, "%x0", "%x30", 0, NULL, NULL},
        {{"%x0", "%x1", "%x2", "%x3", "%x4", "%x5"}, "%x0", "%x30", 0, "%x28", "+8(%x28)"},
    };
    return IS_X86 ? &x86[is_go] : &arm64[is_go];
}

/* ---- Operands ---- */

/* Each gives the kernel's name for the register of which this is the low part, or NULL. */
static char *take_x86_register(struct pk_scanner *text)
{
    static const char *const names[][4] = {
        {"ax", "rax", "eax", "al"},  {"bx", "rbx", "ebx", "bl"},  {"cx", "rcx", "ecx", "cl"},
        {"dx", "rdx", "edx", "dl"},  {"si", "rsi", "esi", "sil"}, {"di", "rdi", "edi", "dil"},
        {"bp", "rbp", "ebp", "bpl"}, {"sp", "rsp", "esp", "spl"},
    };
    if (!pk_scanner_take(text, "%"))
        return NULL;
    struct pk_bytes word = pk_scanner_word(text);
    for (size_t i = 0; i < PK_COUNT(names); i++)
        for (size_t j = 0; j < PK_COUNT(names[i]); j++)
            if (pk_text_is(word, names[i][j]))
                return pk_format("%%%s", names[i][0]);
    struct pk_scanner name = pk_scanner_over(word);
    uint64_t number;
    return pk_scanner_take(&name, "r") && pk_scanner_digits(&name, 10, &number) && number >= 8 &&
                   number <= 15
               ? pk_format("%%r%" PRIu64, number)
               : NULL;
}

static char *take_arm64_register(struct pk_scanner *text)
{
    if (pk_scanner_take(text, "sp"))
        return pk_strdup("%sp");
    uint64_t number;
    return (pk_scanner_take(text, "x") || pk_scanner_take(text, "w")) &&
                   pk_scanner_digits(text, 10, &number) && number <= 30
               ? pk_format("%%x%" PRIu64, number)
               : NULL;
}

static char *take_x86_operand(struct pk_scanner *text)
{
    int64_t number = 0;
    if (pk_scanner_take(text, "$"))
        return pk_scanner_integer(text, &number) ? pk_format("\\%" PRId64, number) : NULL;
    if (pk_scanner_peek(text) == '%')
        return take_x86_register(text);
    pk_scanner_integer(text, &number);
    PK_AUTO_FREE char *base = pk_scanner_take(text, "(") ? take_x86_register(text) : NULL;
    return base && pk_scanner_take(text, ")") ? pk_format("%+" PRId64 "(%s)", number, base) : NULL;
}

static char *take_arm64_operand(struct pk_scanner *text)
{
    int64_t number = 0;
    if (pk_scanner_integer(text, &number))
        return pk_format("\\%" PRId64, number);
    if (!pk_scanner_take(text, "["))
        return take_arm64_register(text);
    PK_AUTO_FREE char *base = take_arm64_register(text);
    if (pk_scanner_take(text, ",")) {
        pk_scanner_blanks(text);
        pk_scanner_take(text, "#");
        pk_scanner_integer(text, &number);
    }
    return base && pk_scanner_take(text, "]") ? pk_format("%+" PRId64 "(%s)", number, base) : NULL;
}

const char *pk_operand_fetch(struct pk_bytes operand, struct pk_arena *arena)
{
    struct pk_scanner text = pk_scanner_over(operand);
    PK_AUTO_FREE char *fetch = IS_X86 ? take_x86_operand(&text) : take_arm64_operand(&text);
    return fetch && text.at == text.end ? pk_arena_strdup(arena, fetch) : NULL;
}

/* ---- Conditional jumps ---- */

static bool decode_x86_condition(struct pk_bytes code, struct pk_jump_condition *condition)
{
    const uint8_t *bytes = (const uint8_t *)code.data;
    bool is_short = code.size == 2 && bytes[0] >> 4 == 7;
    bool is_long = code.size == 6 && bytes[0] == 0x0f && bytes[1] >> 4 == 8;
    *condition = (struct pk_jump_condition){PK_JUMP_X86_FLAGS, bytes[is_long] & 0xfU};
    return is_short || is_long;
}

bool pk_jump_condition_decode(struct pk_bytes code, struct pk_jump_condition *condition,
                              const char **operand, struct pk_arena *arena)
{
    *operand = IS_X86 ? "%flags" : "%pstate";
    if (IS_X86)
        return decode_x86_condition(code, condition);
    uint32_t word;
    memcpy(&word, code.data, sizeof word);
    if (word >> 24 == 0x54) { /* b.cond */
        *condition = (struct pk_jump_condition){PK_JUMP_ARM64_FLAGS, word & 0xf};
        return true;
    }
    bool tests_bit = word >> 25 & 1, is_wide = word >> 31; /* tbz and tbnz; else cbz and cbnz */
    condition->test = word >> 24 & 1 ? PK_JUMP_UNLESS_ZERO : PK_JUMP_IF_ZERO;
    condition->value = tests_bit ? UINT64_C(1) << ((word >> 19 & 31) + (is_wide ? 32 : 0))
                       : is_wide ? UINT64_MAX
                                 : UINT32_MAX;
    PK_AUTO_FREE char *name = pk_format("x%" PRIu32, word & 31);
    *operand = pk_operand_fetch(pk_text_of(name), arena);
    return *operand;
}

/* On both machines an odd code is the opposite of the even one before it. */
static bool x86_condition_holds(uint64_t code, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    bool sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign != overflow;
    const bool even[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return even[code / 2] != (code & 1);
}

static bool arm64_condition_holds(uint64_t code, uint64_t flags)
{
    bool sign = flags >> 31 & 1, zero = flags >> 30 & 1, carry = flags >> 29 & 1;
    bool overflow = flags >> 28 & 1, less = sign != overflow;
    const bool even[] = {zero, carry, sign, overflow, carry && !zero, !less, !less && !zero};
    return code / 2 == PK_COUNT(even) || even[code / 2] != (code & 1);
}

bool pk_jump_is_taken(struct pk_jump_condition condition, uint64_t operand)
{
    switch (condition.test) {
    case PK_JUMP_X86_FLAGS:
        return x86_condition_holds(condition.value, operand);
    case PK_JUMP_ARM64_FLAGS:
        return arm64_condition_holds(condition.value, operand);
    case PK_JUMP_IF_ZERO:
        return !(operand & condition.value);
    case PK_JUMP_UNLESS_ZERO:
        return operand & condition.value;
    default:
        return true;
    }
}

bool pk_can_probe_instruction(struct pk_bytes code)
{
    /* It refuses locks and segment prefixes; older kernels take vector codes for other ones. */
    static const uint8_t refused[] = {0xf0, 0x26, 0x2e, 0x36, 0x3e, 0xc4, 0xc5, 0x62};
    size_t first = code.size > 1 && code.data[0] == 0x66;
    return !IS_X86 || !memchr(refused, code.data[first], sizeof refused);
}

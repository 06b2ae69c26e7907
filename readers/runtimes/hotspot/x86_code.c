#include "readers/runtimes/hotspot/x86_code.h"

/*
 * The assembler is HotSpot's own and writes these sequences in one way, so they are matched as
 * bytes. That needs no disassembler, and can look backwards.
 */
#define PUSH_RBP "55"
#define MOV_RSP_TO_RBP "488bec"
#define STACK_BANG "898424....ffff"
#define STACK_BANG_FAR "898424....feff"

enum {
    MOST_SKIPPED = 32,
    MOST_PROLOGUE_BYTES = 256,
    MOST_SLOW_PATH_BYTES = 512, /* on either side of its call */
};

static unsigned digit(char hex)
{
    return (unsigned)(hex <= '9' ? hex - '0' : hex - 'a' + 10);
}

bool pk_jvm_code_is(const struct pk_jvm_blob *blob, uint64_t address, const char *pattern)
{
    struct pk_bytes code = pk_jvm_blob_code(blob, address);
    for (size_t i = 0; *pattern; i++, pattern += 2)
        if (i == code.size || (*pattern != '.' && (uint8_t)code.data[i] !=
                                                      (digit(pattern[0]) << 4 | digit(pattern[1]))))
            return false;
    return true;
}

uint64_t pk_jvm_code_find(const struct pk_jvm_blob *blob, const struct pk_jvm_routine *routine,
                          const char *pattern)
{
    uint64_t end = PK_MIN(routine->end, blob->code_begin + blob->code.count);
    for (uint64_t address = routine->begin; address < end; address++)
        if (pk_jvm_code_is(blob, address, pattern))
            return address;
    return 0;
}

static bool ends_at(const struct pk_jvm_blob *blob, uint64_t address, const char *pattern)
{
    return pk_jvm_code_is(blob, address - strlen(pattern) / 2, pattern);
}

static uint64_t operand(const struct pk_jvm_blob *blob, uint64_t address, size_t size)
{
    return pk_jvm_field(pk_jvm_blob_code(blob, address), 0, size);
}

bool pk_jvm_follows_call(const struct pk_jvm_blob *blob, uint64_t address, uint64_t *target)
{
    *target = 0;
    if (ends_at(blob, address, "49ba................41ffd2")) /* mov $target, %r10; call *%r10 */
        *target = operand(blob, address - 11, 8);
    else if (ends_at(blob, address, "48b8................ffd0")) /* likewise through rax */
        *target = operand(blob, address - 10, 8);
    else if (ends_at(blob, address, "e8........"))
        *target = address + (uint64_t)(int32_t)operand(blob, address - 4, 4);
    /* Through any register, or a slot of a virtual table. */
    return *target || (operand(blob, address - 2, 2) & 0xf8ff) == 0xd0ff ||
           ends_at(blob, address, "ff50..") || ends_at(blob, address, "ff90........");
}

bool pk_jvm_is_call_stub(const struct pk_jvm_blob *blob, uint64_t address)
{
    static const char stub[] = "48bb................e9"; /* mov $method, %rbx; jmp */
    return address >= blob->stubs &&
           (pk_jvm_code_is(blob, address, stub) || ends_at(blob, address + 1, stub));
}

/* The address after all the instructions at `address` that are among `patterns`. */
static uint64_t skip(const struct pk_jvm_blob *blob, uint64_t address, const char *const *patterns)
{
    for (size_t i = 0, skipped = 0; patterns[i] && skipped < MOST_SKIPPED;) {
        if (pk_jvm_code_is(blob, address, patterns[i])) {
            address += strlen(patterns[i]) / 2;
            skipped++;
            i = 0;
        } else {
            i++;
        }
    }
    return address;
}

/* The constant of an instruction that adds it to rsp or subtracts it, or 0. */
static uint64_t rsp_operand(const struct pk_jvm_blob *blob, uint64_t address, uint8_t operation)
{
    uint64_t offset = address - blob->code_begin;
    if (offset >= blob->code.count || blob->code.count - offset < 3)
        return 0;
    const uint8_t *code = blob->code.items + offset;
    if (code[2] != operation || code[0] != 0x48 || (code[1] != 0x83 && code[1] != 0x81))
        return 0;
    return operand(blob, address + 3, code[1] == 0x83 ? 1 : 4);
}

static uint64_t reserved_at(const struct pk_jvm_blob *blob, uint64_t address)
{
    return rsp_operand(blob, address, 0xec);
}

static uint64_t released_at(const struct pk_jvm_blob *blob, uint64_t address)
{
    return rsp_operand(blob, address, 0xc4);
}

/* The nearest changes of rsp on both sides must undo each other, and not be those of the frame. */
uint64_t pk_jvm_spilled_bytes(const struct pk_jvm_blob *blob, uint64_t address)
{
    uint64_t after = address, before = address - 1;
    while (!released_at(blob, after))
        if (reserved_at(blob, after) || ++after - address > MOST_SLOW_PATH_BYTES)
            return 0;
    while (!reserved_at(blob, before))
        if (released_at(blob, before) || address - --before > MOST_SLOW_PATH_BYTES)
            return 0;
    uint64_t size = reserved_at(blob, before);
    bool is_frame = before < blob->frame_complete || ends_at(blob, before, PUSH_RBP) ||
                    ends_at(blob, before, PUSH_RBP MOV_RSP_TO_RBP);
    return size == released_at(blob, after) && !is_frame ? size : 0;
}

static bool is_about_to_push_rbp(const struct pk_jvm_blob *blob, uint64_t address)
{
    static const char *const bangs[] = {STACK_BANG, STACK_BANG_FAR, NULL};
    address = skip(blob, address, bangs);
    return pk_jvm_code_is(blob, address, PUSH_RBP) &&
           (pk_jvm_code_is(blob, address + 1, MOV_RSP_TO_RBP) ||
            reserved_at(blob, address + 1) + 16 == blob->frame_size);
}

/* Between a frame's removal and the return, code only looks for a safepoint or an exception. */
static bool is_about_to_return(const struct pk_jvm_blob *blob, uint64_t address)
{
    static const char *const checks[] = {
        "493ba7........",   /* cmp disp(%r15), %rsp */
        "493b67..",         /* likewise */
        "4d8b97........",   /* mov disp(%r15), %r10 */
        "4d8b57..",         /* likewise */
        "418502",           /* test %eax, (%r10) */
        "8505........",     /* test %eax, disp(%rip) */
        "49817f0800000000", /* cmpq $0, 8(%r15) */
        "49837f0800",       /* likewise */
        "0f87........",     /* ja */
        "0f85........",     /* jne */
        "c5f877",           /* vzeroupper */
        NULL,
    };
    return pk_jvm_code_is(blob, skip(blob, address, checks), "c3");
}

/* Checks, and the fast path of Object.hashCode, come before the frame is made. */
static bool is_before_prologue(const struct pk_jvm_blob *blob, uint64_t address)
{
    for (uint64_t at = address; at < blob->frame_complete && at - address < MOST_PROLOGUE_BYTES;
         at++)
        if (is_about_to_push_rbp(blob, at) || reserved_at(blob, at) + 8 == blob->frame_size)
            return true;
    return address <= blob->entry;
}

static enum pk_jvm_frame_state state_of_compiled(const struct pk_jvm_blob *blob, uint64_t address)
{
    uint64_t reserved = reserved_at(blob, address);
    /* A frame that is left by a jump, to pass an exception on. */
    bool removed =
        ends_at(blob, address, "4883c4..5d") || ends_at(blob, address, "4881c4........5d");
    if (is_before_prologue(blob, address) || !blob->frame_size || removed ||
        reserved + 8 == blob->frame_size)
        return PK_JVM_NO_FRAME;
    if (pk_jvm_code_is(blob, address, "5d") ||
        (reserved && reserved + 16 == blob->frame_size &&
         (ends_at(blob, address, PUSH_RBP) || ends_at(blob, address, PUSH_RBP MOV_RSP_TO_RBP))))
        return PK_JVM_RBP_PUSHED;
    bool saves_rbp =
        pk_jvm_code_is(blob, address, "48896c24") || pk_jvm_code_is(blob, address, "4889ac24");
    return saves_rbp && address < blob->frame_complete ? PK_JVM_RBP_UNSAVED : PK_JVM_IN_FRAME;
}

enum pk_jvm_frame_state pk_jvm_frame_state(const struct pk_jvm_blob *blob, uint64_t address)
{
    if (blob->kind == PK_JVM_FRAMELESS || is_about_to_push_rbp(blob, address) ||
        is_about_to_return(blob, address))
        return PK_JVM_NO_FRAME;
    if (pk_jvm_code_is(blob, address - 1, PUSH_RBP MOV_RSP_TO_RBP))
        return PK_JVM_RBP_PUSHED;
    return blob->kind == PK_JVM_COMPILED ? state_of_compiled(blob, address) : PK_JVM_IN_FRAME;
}

/*
 * check_instructions SEED CANDIDATES: compares the interpreter with the CPU. It makes random
 * instructions, and gives each form of each that the interpreter handles a few random states, in
 * which a child is single-stepped. Prints every difference, then the totals.
 */
#include <stdio.h>

#ifdef __x86_64__

#include <cpuid.h>
#include <elf.h>
#include <pmmintrin.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "format/support/map.h"
#include "recorder/branches/x86/interpreter.h"

enum {
    TRIALS_A_FORM = 6,
    DATA_SIZE = 2 * PK_PAGE_SIZE, /* then a page that is read-only, and one that is not even that */
    ARITHMETIC_FLAGS = 0x8d5,
    XSAVE_ROOM = 16384,
};

static struct pk_x86_decoder decoder;
static struct pk_x86_interpreter *interpreter;
static uint8_t *code, *data;
static pid_t child;
static uint64_t seed;
static unsigned agreed[ZYDIS_MNEMONIC_MAX_VALUE + 1], tried[ZYDIS_MNEMONIC_MAX_VALUE + 1];
static unsigned wrong, faults, held_count;

static uint64_t random_bits(void)
{
    return pk_hash_u64(pk_hash_u64(seed += 0x9e3779b97f4a7c15U));
}

static bool one_in(unsigned count)
{
    return random_bits() % count == 0;
}

static uint64_t random_word(void)
{
    uint64_t bits = random_bits();
    union {
        double one;
        float two[2];
        uint64_t bits;
    } number = {.one = (double)(int16_t)bits / 16};
    switch (random_bits() % 8) {
    case 0:
        return bits % 3 - 1;
    case 1:
        return bits % 70;
    case 2:
        return (1ULL << bits % 64) - (bits >> 63);
    case 3:
        return bits & 0x8101810181018101U;
    case 4:
        number.two[0] = (float)(int8_t)bits / 4;
        return number.bits;
    case 5:
        return number.bits;
    default:
        return bits;
    }
}

static void fill(void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        memcpy((char *)bytes + at, &(uint64_t){random_word()}, sizeof(uint64_t));
}

/* ---- Instructions ---- */

static void random_instruction(uint8_t *bytes)
{
    static const uint8_t rare[] = {0x67, 0x64, 0x65, 0xf0, 0x3e, 0x66},
                         usual[] = {0x66, 0xf2, 0xf3};
    for (size_t i = 0; i < PK_X86_LONGEST; i++)
        bytes[i] = (uint8_t)random_bits();
    uint8_t *at = bytes, map = random_bits() % 4, unused_source = one_in(2) ? 0x78 : 0;
    if (one_in(8))
        *at++ = rare[random_bits() % sizeof rare];
    if (map && one_in(2)) {
        bool is_evex = one_in(2);
        at[0] = is_evex ? 0x62 : 0xc4;
        at[1] = (at[1] & (is_evex ? 0xf0 : 0xe0)) | map | (unused_source ? 0x80 : 0);
        at[2] |= unused_source | (is_evex ? 4 : 0);
        if (is_evex)
            at[3] = (at[3] & (one_in(2) ? 0xff : 0x68)) | (unused_source & 8);
        return;
    }
    if (one_in(2))
        *at++ = usual[random_bits() % sizeof usual];
    if (one_in(2))
        *at++ = 0x40 | (random_bits() & 15);
    if (map)
        *at++ = 0x0f;
    if (map > 1)
        *at = map == 2 ? 0x38 : 0x3a;
}

static uint64_t form_of(const struct pk_x86_instruction *in)
{
    uint64_t form = in->mnemonic;
    for (size_t i = 0; i < PK_COUNT(in->operands); i++)
        form = form * 1021 + (uint64_t)in->operands[i].kind * 128 + in->operands[i].size;
    return pk_hash_u64(form) + (unsigned)(in->has_immediate | in->repeats << 1 |
                                          in->while_unequal << 2 | !in->mask << 3 |
                                          in->zeroes_masked << 4 | !in->broadcast << 5 |
                                          in->short_address << 6 | (in->segment == PK_ZERO) << 7);
}

/* ---- States ---- */

static uint64_t random_address(void)
{
    uint64_t offset = random_bits() % (one_in(8) ? 2 * DATA_SIZE : DATA_SIZE);
    return (uintptr_t)data + (one_in(4) ? offset : offset & ~63ULL);
}

static void set_registers(const struct pk_x86_instruction *in, struct user_regs_struct *to)
{
    uint64_t registers[PK_X86_REGISTER_COUNT];
    fill(registers, sizeof registers);
    registers[PK_RSP] = random_address();
    registers[PK_FS_BASE] = 64;
    registers[PK_GS_BASE] = 128;
    registers[PK_ZERO] = 0;
    if (in->mnemonic == ZYDIS_MNEMONIC_LEAVE)
        registers[PK_RBP] = random_address();
    if (!in->count && in->operation->element) {
        registers[PK_RSI] = random_address();
        registers[PK_RDI] = one_in(2) ? registers[PK_RSI] + random_bits() % 16 : random_address();
        registers[PK_RCX] = random_bits() % 50;
    }
    if (in->base < PK_RIP)
        registers[in->base] =
            random_address() - registers[in->index] * in->scale - (uint64_t)in->displacement;
    ptrace(PTRACE_GETREGS, child, 0, to);
    unsigned long long *const fields[] = {&to->rax, &to->rcx, &to->rdx,     &to->rbx,    &to->rsp,
                                          &to->rbp, &to->rsi, &to->rdi,     &to->r8,     &to->r9,
                                          &to->r10, &to->r11, &to->r12,     &to->r13,    &to->r14,
                                          &to->r15, &to->rip, &to->fs_base, &to->gs_base};
    for (size_t i = 0; i < PK_COUNT(fields); i++)
        *fields[i] = registers[i];
    to->rip = (uintptr_t)code;
    to->orig_rax = -1ULL;
    to->eflags = (random_bits() & ARITHMETIC_FLAGS) | (one_in(4) ? 0x400 : 0);
    ptrace(PTRACE_SETREGS, child, 0, to);
}

static void set_vectors(void)
{
    static const unsigned parts[] = {2, 5, 6, 7};
    static unsigned sizes[PK_COUNT(parts)], offsets[PK_COUNT(parts)];
    static _Alignas(64) uint8_t saved[XSAVE_ROOM];
    static struct iovec all = {saved, sizeof saved};
    if (all.iov_len == sizeof saved) {
        ptrace(PTRACE_GETREGSET, child, NT_X86_XSTATE, &all);
        for (unsigned i = 0, unused; i < PK_COUNT(parts); i++)
            if (i ? __builtin_cpu_supports("avx512f") : __builtin_cpu_supports("avx"))
                __cpuid_count(0xd, parts[i], sizes[i], offsets[i], unused, unused);
    }
    struct user_fpregs_struct *fpu = (void *)saved;
    fill(fpu->xmm_space, sizeof fpu->xmm_space);
    for (size_t i = 0; i < 8; i++)
        memcpy(fpu->st_space + 4 * i, &(long double){(int16_t)random_bits() / 8.0L}, 10);
    fpu->cwd = 0x37f | (random_bits() & 0xc00);
    fpu->swd = 0;
    fpu->ftw = 0x7f;
    fpu->mxcsr = (one_in(16) ? 0x1000 : 0x1f80) | (one_in(2) ? random_bits() & 0xe07f : 0);
    saved[sizeof *fpu] = 3;
    for (size_t i = 0; i < PK_COUNT(parts); i++) {
        fill(saved + offsets[i], sizes[i]);
        saved[sizeof *fpu] |= (uint8_t)(!!sizes[i] << parts[i]);
    }
    if (ptrace(PTRACE_SETREGSET, child, NT_X86_XSTATE, &all) < 0)
        abort();
}

/* ---- Comparing ---- */

/* A string instruction traps at each repeat. False if it faults. */
static bool step(const struct pk_x86_instruction *in, struct user_regs_struct *registers)
{
    int status;
    do {
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
        waitpid(child, &status, 0);
        ptrace(PTRACE_GETREGS, child, 0, registers);
    } while (WSTOPSIG(status) == SIGTRAP && in->repeats && registers->rip == (uintptr_t)code);
    return WSTOPSIG(status) == SIGTRAP;
}

static unsigned defined_flags(void)
{
    ZydisDecodedInstruction in;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    decoder.ZydisDecoderDecodeFull(&decoder.zydis, code, PK_X86_LONGEST, &in, operands);
    unsigned defined = ARITHMETIC_FLAGS & ~in.cpu_flags->undefined;
    return (defined << 8 & 0xff00) | defined >> 11;
}

static bool bytes_differ(const void *first, const void *second, size_t size)
{
    return memcmp(first, second, size) != 0;
}

static const char *find_difference(const struct pk_x86_machine *ours,
                                   const struct pk_x86_machine *real)
{
#define DIFFERS(field) bytes_differ(&ours->field, &real->field, sizeof ours->field)
    for (size_t i = 0; i < 8; i++)
        if (memcmp(ours->fpu.st_space + 4 * i, real->fpu.st_space + 4 * i, 10) != 0)
            return "x87 registers";
    return DIFFERS(registers)                                         ? "registers"
           : (ours->flags ^ real->flags) & defined_flags()            ? "flags"
           : DIFFERS(backwards)                                       ? "direction"
           : DIFFERS(vectors) || DIFFERS(masks)                       ? "vectors"
           : DIFFERS(fpu.mxcsr)                                       ? "MXCSR"
           : DIFFERS(fpu.cwd) || DIFFERS(fpu.swd) || DIFFERS(fpu.ftw) ? "x87 status"
                                                                      : NULL;
}

/* What an instruction does when some registers are not known, and hold anything. */
struct held_outcome {
    struct pk_x86_machine machine;
    struct pk_x86_known known;
    uint8_t data[DATA_SIZE];
    bool is_unknown[DATA_SIZE];
};

static void run_held(const struct pk_stop *stop, struct held_outcome *held)
{
    struct pk_x86_machine *machine = &interpreter->machine;
    struct pk_x86_known *known = &interpreter->known;
    pk_x86_begin(interpreter, stop);
    interpreter->is_held = true;
    bool has_usual_modes = !(machine->fpu.mxcsr & (_MM_ROUND_MASK | _MM_DENORMALS_ZERO_MASK));
    for (size_t i = 0; i < PK_COUNT(known->vectors); i++) {
        size_t size = known->vectors[i] = (uint8_t[]){0, 16, 64, 64}[random_bits() % 4];
        memset(machine->vectors[i].bytes + size, (uint8_t)random_bits(), PK_X86_WIDEST - size);
    }
    for (size_t i = 0; i < PK_COUNT(known->masks); i++)
        if (!(known->masks[i] = one_in(4) ? 0 : sizeof *machine->masks))
            machine->masks[i] = random_bits();
    pk_x86_run(interpreter, &(uint32_t){1});
    if (!has_usual_modes)
        pk_x86_end(machine, PK_BURST_UNKNOWN);
    held->machine = *machine;
    held->known = *known;
    memset(held->is_unknown, false, sizeof held->is_unknown);
    if (pk_pages_access(&interpreter->pages, (uintptr_t)data, held->data, DATA_SIZE, PK_MAY_READ))
        for (size_t i = 0; i < DATA_SIZE; i++)
            held->is_unknown[i] = pk_pages_access(&interpreter->pages, (uintptr_t)data + i,
                                                  &held->data[i], 1, PK_MAY_READ);
    pk_x86_finish(interpreter);
}

static const char *find_held_difference(struct held_outcome *held,
                                        const struct pk_x86_machine *real)
{
    struct pk_x86_machine *machine = &held->machine;
    if (machine->end)
        return NULL;
    for (size_t i = 0; i < PK_COUNT(machine->vectors); i++) {
        size_t size = held->known.vectors[i];
        memcpy(machine->vectors[i].bytes + size, real->vectors[i].bytes + size,
               PK_X86_WIDEST - size);
    }
    for (size_t i = 0; i < PK_COUNT(machine->masks); i++)
        if (!held->known.masks[i])
            machine->masks[i] = real->masks[i];
    machine->fpu = real->fpu;
    for (size_t i = 0; i < DATA_SIZE; i++)
        if (!held->is_unknown[i] && held->data[i] != data[i])
            return "memory, when held";
    held_count++;
    return find_difference(machine, real) ? "a register, when held" : NULL;
}

/* The interpreter may give up where the CPU goes on, but not the other way round. */
static void try(const struct pk_x86_instruction *in)
{
    static uint8_t copy[DATA_SIZE];
    static struct pk_x86_machine real;
    struct pk_stop stop = {.tid = child};
    memcpy(code, in->bytes, sizeof in->bytes);
    fill(data, DATA_SIZE);
    set_registers(in, &stop.registers);
    set_vectors();
    static struct held_outcome held;
    run_held(&stop, &held);
    pk_x86_begin(interpreter, &stop);
    pk_x86_run(interpreter, &(uint32_t){1});
    pk_pages_access(&interpreter->pages, (uintptr_t)data, copy, sizeof copy, PK_MAY_READ);
    pk_x86_finish(interpreter);
    enum pk_burst_end end = interpreter->machine.end;
    if (end == PK_BURST_SYSTEM_CALL || end == PK_BURST_CLOCK || (end && !in->count))
        return;
    tried[in->mnemonic]++;
    bool completes = step(in, &stop.registers);
    faults += end && !completes;
    if (end)
        return;
    pk_x86_machine_load(&real, &stop.registers);
    pk_x86_machine_load_vectors(&real, child);
    const char *difference = !completes ? "a fault"
                             : memcmp(copy, data, sizeof copy) != 0
                                 ? "memory"
                                 : find_difference(&interpreter->machine, &real) ?: find_held_difference(&held, &real);
    agreed[in->mnemonic] += !difference;
    if (!difference)
        return;
    wrong++;
    printf("%s differs in %s:", decoder.ZydisMnemonicGetString(in->mnemonic), difference);
    for (size_t i = 0; i < in->length; i++)
        printf(" %02x", in->bytes[i]);
    printf("\n");
}

static void start_child(void)
{
    /* Far from all else, since a random address must not hit the child's own memory. */
    code = mmap((void *)0x10000000, PK_PAGE_SIZE + 2 * DATA_SIZE, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    data = code + PK_PAGE_SIZE;
    child = fork();
    if (!child) {
        memset(code, 0, PK_PAGE_SIZE + 2 * DATA_SIZE);
        mprotect(code, PK_PAGE_SIZE, PROT_READ | PROT_EXEC);
        mprotect(data + DATA_SIZE, PK_PAGE_SIZE, PROT_READ);
        mprotect(data + DATA_SIZE + PK_PAGE_SIZE, PK_PAGE_SIZE, PROT_NONE);
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        _exit(1);
    }
    waitpid(child, NULL, 0);
    ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL);
}

int main(int argc, char **argv)
{
    if (argc != 3 || pk_x86_decoder_init(&decoder))
        return 2;
    seed = strtoull(argv[1], NULL, 10);
    interpreter = pk_x86_interpreter_create(&decoder);
    start_child();
    PK_CLEANUP(pk_map_deinit) struct pk_map forms = {0};
    for (uint64_t left = strtoull(argv[2], NULL, 10); left; left--) {
        uint8_t bytes[PK_X86_LONGEST];
        struct pk_x86_instruction in;
        random_instruction(bytes);
        if (!pk_x86_decode(&decoder, bytes, sizeof bytes, &in) || in.operation == &pk_x86_unhandled)
            continue;
        uint64_t form = form_of(&in), trials = pk_map_get(&forms, form);
        pk_map_put(&forms, form, trials + 1);
        if (trials < TRIALS_A_FORM)
            try(&in);
    }
    unsigned total = 0, names = 0;
    for (size_t i = 0; i < PK_COUNT(agreed); i++) {
        total += agreed[i];
        names += agreed[i] > 0;
        if (tried[i] > 4 * TRIALS_A_FORM && !agreed[i])
            printf("%s never ran\n", decoder.ZydisMnemonicGetString((ZydisMnemonic)i));
    }
    printf("names %u forms %zu agreed %u faults %u held %u wrong %u\n", names, forms.count, total,
           faults, held_count, wrong);
    pk_x86_interpreter_destroy(interpreter);
    return 0;
}

#else

int main(void)
{
    return 2;
}

#endif

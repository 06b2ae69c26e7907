#include "recorder/branches/x86/known.h"

enum {
    /*
     * MXCSR is unknown too. It is taken to round to nearest, and to accept denormals. Its other
     * modes matter only after an exception, and with this value every underflow raises one.
     */
    PLAIN_MXCSR = 0x9f80,
    EXCEPTIONS_BUT_INEXACT = 0x1f,
};

/* NULL for an operand that is not a vector or mask register. */
static uint8_t *known_bytes(struct pk_x86_known *known, struct pk_x86_operand operand)
{
    if (operand.kind == PK_X86_VECTOR)
        return &known->vectors[operand.index];
    return operand.kind == PK_X86_MASK ? &known->masks[operand.index] : NULL;
}

/* The usual ways to clear or fill a register. */
static bool ignores_sources(const struct pk_x86_instruction *in)
{
    static const uint16_t mnemonics[] = {ZYDIS_MNEMONIC_PXOR,    ZYDIS_MNEMONIC_VPXOR,
                                         ZYDIS_MNEMONIC_VPXORD,  ZYDIS_MNEMONIC_VPXORQ,
                                         ZYDIS_MNEMONIC_XORPS,   ZYDIS_MNEMONIC_VXORPS,
                                         ZYDIS_MNEMONIC_XORPD,   ZYDIS_MNEMONIC_VXORPD,
                                         ZYDIS_MNEMONIC_PCMPEQD, ZYDIS_MNEMONIC_VPCMPEQD};
    if (in->count < 2 || in->mask ||
        memcmp(&in->operands[in->count - 2], &in->operands[in->count - 1], sizeof *in->operands) !=
            0)
        return false;
    for (size_t i = 0; i < PK_COUNT(mnemonics); i++)
        if (in->mnemonic == mnemonics[i])
            return true;
    return false;
}

static bool are_sources_known(struct pk_x86_known *known, const struct pk_x86_instruction *in)
{
    if (in->reads_xmm0 && !known->vectors[0])
        return false;
    for (size_t i = !in->reads_first; i < in->count; i++) {
        const uint8_t *bytes = known_bytes(known, in->operands[i]);
        if (bytes && *bytes < in->operands[i].size)
            return ignores_sources(in);
    }
    return true;
}

static bool can_run(const struct pk_x86_known *known, const struct pk_x86_machine *machine,
                    const struct pk_x86_instruction *in)
{
    return in->operation != &pk_x86_x87 && (!in->mask || known->masks[in->mask]) &&
           (in->segment == PK_ZERO || machine->registers[in->segment]) &&
           in->mnemonic != ZYDIS_MNEMONIC_STMXCSR && in->mnemonic != ZYDIS_MNEMONIC_VSTMXCSR &&
           in->mnemonic != ZYDIS_MNEMONIC_LDMXCSR && in->mnemonic != ZYDIS_MNEMONIC_VLDMXCSR;
}

/* Returns false if the result goes where nothing unknown can be kept. */
static bool note_result(struct pk_x86_known *known, struct pk_x86_machine *machine,
                        const struct pk_x86_instruction *in, bool is_known)
{
    struct pk_x86_operand result = in->operands[0];
    uint8_t *bytes = in->writes_first ? known_bytes(known, result) : NULL;
    if (bytes)
        *bytes = !is_known ? 0 : in->clears_upper ? PK_X86_WIDEST : PK_MAX(*bytes, result.size);
    if (bytes || is_known)
        return true;
    return in->writes_first && result.kind == PK_X86_MEMORY &&
           in->operation->traits & PK_X86_ON_VECTORS &&
           pk_pages_forget(machine->pages, machine->address, result.size);
}

void pk_x86_run_on_known(struct pk_x86_known *known, struct pk_x86_machine *machine,
                         const struct pk_x86_instruction *in)
{
    if (!can_run(known, machine, in))
        pk_x86_end(machine, PK_BURST_UNKNOWN);
    if (machine->end)
        return;
    bool is_known = are_sources_known(known, in);
    machine->fpu.mxcsr = PLAIN_MXCSR;
    in->operation->run(machine, in);
    /* An instruction that read unknown bytes from one page has yet to reach the next. */
    if (machine->end == PK_BURST_UNKNOWN && in->operation->traits & PK_X86_ON_VECTORS &&
        machine->address % PK_PAGE_SIZE <= PK_PAGE_SIZE - PK_X86_WIDEST) {
        machine->end = PK_BURST_GOES_ON;
        is_known = false;
    }
    is_known &= !(machine->fpu.mxcsr & EXCEPTIONS_BUT_INEXACT);
    if (!machine->end && !note_result(known, machine, in, is_known))
        pk_x86_end(machine, PK_BURST_UNKNOWN);
}

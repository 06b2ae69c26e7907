#include "recorder/branches/x86/interpreter.h"

#include <emmintrin.h>

#include "format/support/map.h"

struct pk_x86_interpreter *pk_x86_interpreter_create(const struct pk_x86_decoder *decoder)
{
    struct pk_x86_interpreter *interpreter = PK_NEW(struct pk_x86_interpreter);
    interpreter->decoder = decoder;
    interpreter->machine.pages = &interpreter->pages;
    return interpreter;
}

void pk_x86_interpreter_destroy(struct pk_x86_interpreter *interpreter)
{
    if (interpreter)
        pk_pages_deinit(&interpreter->pages);
    free(interpreter);
}

bool pk_x86_begin(struct pk_x86_interpreter *interpreter, const struct pk_stop *stop)
{
    pk_x86_machine_load(&interpreter->machine, &stop->registers);
    interpreter->is_held = stop->hold;
    interpreter->known = (struct pk_x86_known){0};
    if (!stop->hold && !pk_x86_machine_load_vectors(&interpreter->machine, stop->tid))
        return false;
    pk_pages_open(&interpreter->pages, stop->tid);
    interpreter->pages.stop = stop;
    return true;
}

void pk_x86_finish(struct pk_x86_interpreter *interpreter)
{
    pk_pages_close(&interpreter->pages);
}

/* `code` has 16 bytes. */
static bool is_instruction(const struct pk_x86_instruction *in, const uint8_t *code)
{
    unsigned same = (unsigned)_mm_movemask_epi8(
        _mm_cmpeq_epi8(_mm_loadu_si128((const void *)in), _mm_loadu_si128((const void *)code)));
    return in->length && (unsigned)__builtin_ctz(~same) >= in->length;
}

/* Neighbours stay near each other. */
static uint16_t *index_of(struct pk_x86_interpreter *interpreter, uint64_t address)
{
    return &interpreter->index[(pk_hash_u64(address >> 8) + address) % PK_X86_INDEXED];
}

/* The next page is read only for an instruction that reaches into it. */
static const struct pk_x86_instruction *fetch_slowly(struct pk_x86_interpreter *interpreter,
                                                     uint64_t address)
{
    struct pk_x86_machine *machine = &interpreter->machine;
    uint16_t *index = index_of(interpreter, address);
    uint16_t fresh = interpreter->decoded_count % PK_X86_CACHED;
    uint8_t code[PK_X86_LONGEST + 1] = {0};
    size_t size = PK_MIN(PK_X86_LONGEST, PK_PAGE_SIZE - address % PK_PAGE_SIZE);
    for (;; size = PK_X86_LONGEST) {
        pk_x86_access(machine, address, code, size, PK_MAY_EXECUTE);
        const struct pk_x86_instruction *known = &interpreter->cache[*index];
        if (machine->end)
            return NULL;
        if (known->length <= size && is_instruction(known, code))
            return known;
        if (pk_x86_decode(interpreter->decoder, code, size, &interpreter->cache[fresh]))
            break;
        if (size == PK_X86_LONGEST)
            pk_x86_end(machine, PK_BURST_UNHANDLED);
    }
    interpreter->decoded_count++;
    *index = fresh;
    return &interpreter->cache[fresh];
}

/* `previous` fell through to `address`, or is NULL. */
static const struct pk_x86_instruction *fetch(struct pk_x86_interpreter *interpreter,
                                              uint64_t address,
                                              const struct pk_x86_instruction *previous)
{
    const uint8_t *code =
        pk_pages_at_hand(&interpreter->pages, address, PK_X86_LONGEST + 1, PK_MAY_EXECUTE);
    if (!code)
        return fetch_slowly(interpreter, address);
    if (previous && is_instruction(previous + 1, code))
        return previous + 1;
    const struct pk_x86_instruction *known = &interpreter->cache[*index_of(interpreter, address)];
    return is_instruction(known, code) ? known : fetch_slowly(interpreter, address);
}

static void execute(struct pk_x86_interpreter *interpreter, const struct pk_x86_instruction *in)
{
    struct pk_x86_machine *machine = &interpreter->machine;
    uint64_t *registers = machine->registers;
    registers[PK_RIP] += in->length;
    uint64_t offset =
        registers[in->base] + registers[in->index] * in->scale + (uint64_t)in->displacement;
    machine->address = (in->short_address ? (uint32_t)offset : offset) + registers[in->segment];
    if (machine->address & in->alignment)
        pk_x86_end(machine, PK_BURST_FAULT);
    if (in->needs_more && interpreter->is_held)
        pk_x86_run_on_known(&interpreter->known, machine, in);
    else
        in->operation->run(machine, in);
}

uint64_t pk_x86_run(struct pk_x86_interpreter *interpreter, uint32_t *budget)
{
    struct pk_x86_machine *machine = &interpreter->machine;
    uint64_t address = machine->registers[PK_RIP];
    const struct pk_x86_instruction *in = NULL;
    uint32_t left = *budget;
    for (machine->branch = 0; left && !machine->branch && !machine->end; left--) {
        address = machine->registers[PK_RIP];
        in = fetch(interpreter, address, in);
        if (in)
            execute(interpreter, in);
    }
    interpreter->last_mnemonic = in ? in->mnemonic : ZYDIS_MNEMONIC_INVALID;
    *budget = left;
    return address;
}

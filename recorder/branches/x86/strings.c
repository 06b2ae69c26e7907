/* The string instructions. Their repeats are no branches. */
#include "recorder/branches/x86/machine.h"

enum {
    MOST_REPEATS = 8192,
    CHUNK = 256,
};

/* Does some of the `left` repeats, and returns how many. */
typedef uint64_t string_step(struct pk_x86_machine *machine, unsigned size, uint64_t left);

static uint64_t advance(struct pk_x86_machine *machine, unsigned index, uint64_t size)
{
    uint64_t address = machine->registers[index];
    machine->registers[index] += machine->backwards ? -size : size;
    return address;
}

static uint64_t repeats_in_chunk(const struct pk_x86_machine *machine, unsigned size, uint64_t left)
{
    return machine->backwards ? 1 : PK_MIN(left, CHUNK / size);
}

static uint64_t copy(struct pk_x86_machine *machine, unsigned size, uint64_t left)
{
    bool overlaps = machine->registers[PK_RDI] - machine->registers[PK_RSI] < CHUNK;
    uint64_t count = overlaps ? 1 : repeats_in_chunk(machine, size, left), length = count * size;
    uint8_t chunk[CHUNK] = {0};
    pk_x86_access(machine, advance(machine, PK_RSI, length), chunk, length, PK_MAY_READ);
    pk_x86_access(machine, advance(machine, PK_RDI, length), chunk, length, PK_MAY_WRITE);
    return count;
}

static uint64_t fill(struct pk_x86_machine *machine, unsigned size, uint64_t left)
{
    uint64_t count = repeats_in_chunk(machine, size, left), length = count * size;
    uint64_t chunk[CHUNK / sizeof(uint64_t)];
    uint64_t ones = UINT64_MAX / pk_x86_truncate(UINT64_MAX, size);
    for (size_t i = 0; i < PK_COUNT(chunk); i++)
        chunk[i] = pk_x86_truncate(machine->registers[PK_RAX], size) * ones;
    pk_x86_access(machine, advance(machine, PK_RDI, length), chunk, length, PK_MAY_WRITE);
    return count;
}

static uint64_t load_next(struct pk_x86_machine *machine, unsigned index, unsigned size)
{
    return pk_x86_load(machine, advance(machine, index, size), size);
}

static uint64_t load(struct pk_x86_machine *machine, unsigned size, uint64_t left)
{
    (void)left;
    pk_x86_set_register(machine, PK_RAX, size, load_next(machine, PK_RSI, size));
    return 1;
}

static uint64_t scan(struct pk_x86_machine *machine, unsigned size, uint64_t left)
{
    (void)left;
    pk_x86_compare(machine, size, machine->registers[PK_RAX], load_next(machine, PK_RDI, size));
    return 1;
}

static uint64_t compare(struct pk_x86_machine *machine, unsigned size, uint64_t left)
{
    (void)left;
    uint64_t first = load_next(machine, PK_RSI, size);
    pk_x86_compare(machine, size, first, load_next(machine, PK_RDI, size));
    return 1;
}

enum string_kind {
    MOVS,
    STOS,
    LODS,
    SCAS, /* this and the next stop at a flag */
    CMPS,
};

static void repeat(struct pk_x86_machine *machine, const struct pk_x86_instruction *in)
{
    static string_step *const steps[] = {copy, fill, load, scan, compare};
    unsigned kind = in->operation->detail, size = in->operation->element;
    if (in->short_address || in->segment != PK_ZERO)
        pk_x86_end(machine, PK_BURST_UNHANDLED);
    if (!in->repeats) {
        steps[kind](machine, size, 1);
        return;
    }
    uint64_t *left = &machine->registers[PK_RCX];
    /* The pages of a long copy would cost much, only for the burst to end in it. */
    if (kind<SCAS && * left> 2 * MOST_REPEATS)
        pk_x86_end(machine, PK_BURST_LONG);
    for (unsigned done = 0; *left && !machine->end; done++) {
        *left -= steps[kind](machine, size, *left);
        if (kind >= SCAS && in->while_unequal == !!(machine->flags & PK_X86_ZF))
            return;
        if (done == MOST_REPEATS)
            pk_x86_end(machine, PK_BURST_LONG);
    }
}

/* clang-format off */
#define ROWS(kind) \
    PK_X86_ROW(kind##B, repeat, 0, 1, kind) PK_X86_ROW(kind##W, repeat, 0, 2, kind) \
    PK_X86_ROW(kind##D, repeat, 0, 4, kind) PK_X86_ROW(kind##Q, repeat, 0, 8, kind)

const struct pk_x86_operation pk_x86_strings[] = {
    ROWS(MOVS) ROWS(STOS) ROWS(LODS) ROWS(SCAS) ROWS(CMPS)
    {0},
};
/* clang-format on */

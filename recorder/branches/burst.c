#include "recorder/branches/burst.h"

#ifdef __x86_64__

#include <assert.h>

#include "recorder/branches/x86/interpreter.h"

enum {
    /* Bounds a stop in code with few branches, or few of the kinds that are kept. */
    INSTRUCTIONS_A_BRANCH = 24,
    FEWEST_INSTRUCTIONS = 4096,
};

struct pk_burst_taker {
    struct pk_x86_decoder decoder;
    size_t lane_count;
    struct pk_x86_interpreter *interpreters[]; /* each made when its lane first needs it */
};

struct pk_error *pk_burst_taker_create(size_t lane_count, struct pk_burst_taker **taker)
{
    PK_AUTO_FREE struct pk_burst_taker *made =
        pk_alloc(1, sizeof *made + lane_count * sizeof(void *));
    made->lane_count = lane_count;
    PK_TRY(pk_x86_decoder_init(&made->decoder));
    *taker = PK_TAKE(made);
    return NULL;
}

void pk_burst_taker_destroy(struct pk_burst_taker *taker)
{
    for (size_t i = 0; taker && i < taker->lane_count; i++)
        pk_x86_interpreter_destroy(taker->interpreters[i]);
    free(taker);
}

static bool is_kept(uint8_t type, uint64_t filter)
{
    static const uint32_t kinds[] = {
        [PERF_BR_COND] = PERF_SAMPLE_BRANCH_COND,
        [PERF_BR_IND] = PERF_SAMPLE_BRANCH_IND_JUMP,
        [PERF_BR_CALL] = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_CALL,
        [PERF_BR_IND_CALL] = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_IND_CALL,
        [PERF_BR_RET] = PERF_SAMPLE_BRANCH_ANY_RETURN,
    };
    return type && filter & (PERF_SAMPLE_BRANCH_ANY | kinds[type]);
}

static void keep(struct pk_burst *burst, uint64_t from, const struct pk_x86_machine *machine)
{
    burst->branches[burst->count++] = (struct perf_branch_entry){
        .from = from,
        .to = machine->registers[PK_RIP],
        .type = burst->filter & PERF_SAMPLE_BRANCH_TYPE_SAVE ? machine->branch & 0xfU : 0,
        .priv = burst->filter & PERF_SAMPLE_BRANCH_PRIV_SAVE ? PERF_BR_PRIV_USER : 0};
}

static void run(struct pk_x86_interpreter *interpreter, struct pk_burst *burst)
{
    const struct pk_x86_machine *machine = &interpreter->machine;
    uint32_t allowed = PK_MAX(burst->capacity * INSTRUCTIONS_A_BRANCH, FEWEST_INSTRUCTIONS);
    uint32_t budget = allowed;
    uint64_t last = 0;
    burst->count = 0;
    while (budget && burst->count < burst->capacity && !machine->end) {
        last = pk_x86_run(interpreter, &budget);
        if (!machine->end && is_kept(machine->branch, burst->filter))
            keep(burst, last, machine);
    }
    burst->instructions = allowed - budget - !!machine->end;
    burst->address = machine->end ? last : machine->registers[PK_RIP];
    burst->end = machine->end ?: burst->count == burst->capacity ? PK_BURST_FULL : PK_BURST_LONG;
}

bool pk_burst_take(struct pk_burst_taker *taker, const struct pk_stop *stop, struct pk_burst *burst)
{
    assert(stop->lane < taker->lane_count && burst->capacity);
    struct pk_x86_interpreter **interpreter = &taker->interpreters[stop->lane];
    if (!*interpreter)
        *interpreter = pk_x86_interpreter_create(&taker->decoder);
    if (!pk_x86_begin(*interpreter, stop))
        return false;
    run(*interpreter, burst);
    pk_x86_finish(*interpreter);
    burst->unhandled = burst->end == PK_BURST_UNHANDLED
                           ? taker->decoder.ZydisMnemonicGetString((*interpreter)->last_mnemonic)
                           : NULL;
    return true;
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct pk_error *pk_burst_taker_create(size_t lane_count, struct pk_burst_taker **taker)
{
    return pk_fail("software takes branch records only on x86-64");
}

void pk_burst_taker_destroy(struct pk_burst_taker *taker)
{
}

bool pk_burst_take(struct pk_burst_taker *taker, const struct pk_stop *stop, struct pk_burst *burst)
{
    return false;
}

#endif

/* Runs a stopped thread's next instructions on copies of its registers and pages. */
#pragma once

#include "recorder/branches/x86/decoder.h"
#include "recorder/branches/x86/known.h"

enum {
    PK_X86_CACHED = 1 << 15,
    PK_X86_INDEXED = 1 << 17,
};

/* Large, and for one thread at a time. */
struct pk_x86_interpreter {
    const struct pk_x86_decoder *decoder;
    struct pk_x86_machine machine;
    struct pk_pages pages;
    bool is_held;
    struct pk_x86_known known; /* if so */
    uint16_t last_mnemonic;

    /*
     * Instructions in the order in which they were first met, so the next one is mostly the one
     * after. Code comes and goes, so each is checked against the bytes whenever it is used.
     */
    struct pk_x86_instruction cache[PK_X86_CACHED + 1];
    size_t decoded_count;
    uint16_t index[PK_X86_INDEXED]; /* by address */
};

struct pk_x86_interpreter *pk_x86_interpreter_create(const struct pk_x86_decoder *decoder);
void pk_x86_interpreter_destroy(struct pk_x86_interpreter *interpreter);

/* Unless it fails, call the second before the stop ends. */
bool pk_x86_begin(struct pk_x86_interpreter *interpreter, const struct pk_stop *stop);
void pk_x86_finish(struct pk_x86_interpreter *interpreter);

/*
 * Runs up to and including the next taken branch, or until `*budget` instructions have been used.
 * Returns the address of the last one. `machine.branch` and `machine.end` tell what came of it.
 */
uint64_t pk_x86_run(struct pk_x86_interpreter *interpreter, uint32_t *budget);

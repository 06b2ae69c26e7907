/* Turns bytes into a pk_x86_instruction, with Zydis. */
#pragma once

#include "format/command/library.h"
#include "recorder/branches/x86/instruction.h"

/* Once it is set up, any number of threads may use it. */
struct pk_x86_decoder {
    PK_IMPORTED(ZydisDecoderInit);
    PK_IMPORTED(ZydisDecoderDecodeFull);
    PK_IMPORTED(ZydisMnemonicGetString);
    ZydisDecoder zydis;
    const struct pk_x86_operation *operations[ZYDIS_MNEMONIC_MAX_VALUE + 1];
    /* Any other instruction would fault in the thread, and its stub in us. */
    bool cpu_has[ZYDIS_ISA_SET_MAX_VALUE + 1];
};

/* `decoder` starts zeroed. */
struct pk_error *pk_x86_decoder_init(struct pk_x86_decoder *decoder);

/* False unless the bytes begin with a whole instruction. Its operation may be pk_x86_unhandled. */
bool pk_x86_decode(const struct pk_x86_decoder *decoder, const uint8_t *bytes, size_t size,
                   struct pk_x86_instruction *in);

/* Unwinds x86-64 code that has no true table, by reading how its function begins. */
#pragma once

#include "readers/code/instructions.h"
#include "readers/unwind/rules/frame_rules.h"

struct pk_prologue {
    bool has_rule, sets_frame_pointer;
    bool stores_entry_sp; /* in its frame, once that is aligned */
    bool is_variable;     /* it also moves the stack pointer by an amount that is not stated */
    struct pk_rule rule;  /* INFERRED. Without `has_rule`, only where registers are saved */
    /* If it aligns the stack, the return address lies within `alignment` bytes past `depth`. */
    uint64_t depth, alignment;
};

/* As far as `address`, or else until the frame is built. */
struct pk_prologue pk_prologue_read(const struct pk_program *program,
                                    const struct pk_disassembler *disassembler,
                                    struct pk_function function, uint64_t address);

/* The unwinder: from copied registers and stack to the addresses of the callers. */
#pragma once

#include "readers/unwind/walk.h"

struct pk_unwind_guide {
    /* Is asked first about each frame, mapped or not, and may set its `function`. */
    enum pk_walk_step (*step)(void *context, struct pk_walk *walk, struct pk_unwound *frame);
    void *context;
    /* Is asked next, about each frame in a Go program. `callee` is inside the frame before. */
    enum pk_walk_step (*step_in_go)(struct pk_walk *walk, const struct pk_code_site *site,
                                    uint64_t callee);
    /* As pk_plain_rule(), for that step. */
    bool (*plain_rule_in_go)(const struct pk_walk *walk, const struct pk_code_site *site,
                             struct pk_rule *rule);
};

/* How much of a stack the recorder has unwound already. */
enum pk_unwound_part {
    PK_UNWOUND_NONE,
    PK_UNWOUND_WHOLE,
    PK_UNWOUND_COPY, /* all that its copy held */
};

/* A thread's user state, as perf copies it. */
struct pk_user_state {
    uint16_t machine;             /* EM_X86_64, EM_386 or EM_AARCH64; others cannot be unwound */
    uint64_t register_mask;       /* perf's numbering */
    const void *registers;        /* 64 bits for each bit of the mask; may be unaligned */
    struct pk_bytes stack;        /* what was really copied, from the stack pointer up */
    struct pk_unwind_guide guide; /* or zeros */
    struct pk_kernel_chain chain;
    uint64_t time_ns;
    bool is_earlier; /* the registers are a precise event's, and the thread has run on a little */
    enum pk_unwound_part unwound; /* unless none, `stack` is as known_rules.h says */
};

/* The registers that pk_unwind() needs on `machine`, in perf's numbering. */
uint64_t pk_unwind_register_mask(uint16_t machine);

struct pk_walk_end {
    bool whole;                /* the thread's entry was reached */
    enum pk_truncation reason; /* or else why not */
    bool skipped_some;         /* frames without an address stand for them */
    bool left_copy;            /* then the rest is known: */
    size_t last_in_copy;       /* the frame whose caller the copy lacks */
    struct pk_walk walk;       /* at that frame */
};

/* False for a machine that cannot be unwound, and without the two registers that it takes. */
bool pk_walk_begin(struct pk_walk *walk, struct pk_namer *namer, const struct pk_user_state *state,
                   struct pk_space *space);

struct pk_rule_at {
    uint64_t address;
    struct pk_rule rule;
    bool in_go; /* it restores no register, and holds only within the copy */
};

/*
 * A rule is plain if it says all there is to a step from its address: fixed offsets that need no
 * check, or that the stack ends. Fills in the rest of `at`. Of the walk's frame, it needs only
 * `interrupted`.
 */
bool pk_plain_rule(const struct pk_walk *walk, const struct pk_unwind_guide *guide,
                   struct pk_rule_at *at);

/* Replaces `frames`, leaf first. Never invents a caller. */
void pk_unwind(struct pk_namer *namer, const struct pk_user_state *state, struct pk_space *space,
               pk_unwound_vec *frames, struct pk_walk_end *end);

/* Adds the walk's frame, and its callers. */
void pk_unwind_from(struct pk_walk *walk, const struct pk_unwind_guide *guide,
                    pk_unwound_vec *frames, struct pk_walk_end *end);

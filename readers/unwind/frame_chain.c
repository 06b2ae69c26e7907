#include "readers/unwind/frame_chain.h"

#include "readers/unwind/walk.h"

enum {
    RED_ZONE_SIZE = 128
};

/* On each machine the frame pointer points at the caller's, with the return address above. */
struct frame_record {
    uint64_t callers_fp, return_address;
};

static bool read_record(const struct pk_stack_copy *stack, uint64_t fp, struct frame_record *record)
{
    size_t word_size = pk_stack_word_size(stack);
    return fp % word_size == 0 && pk_stack_read(stack, fp, &record->callers_fp) &&
           pk_stack_read(stack, fp + word_size, &record->return_address);
}

static bool take_address(struct pk_kernel_chain *chain, uint64_t *address)
{
    if (!chain->count)
        return false;
    memcpy(address, chain->addresses, sizeof *address);
    chain->addresses += sizeof *address;
    chain->count--;
    return true;
}

struct pk_frame_chain pk_frame_chain_begin(struct pk_kernel_chain chain,
                                           const struct pk_architecture *architecture,
                                           const struct pk_registers *registers)
{
    uint64_t pc, fp;
    bool agrees = take_address(&chain, &pc) && pc == registers->values[architecture->pc] &&
                  pk_register_get(registers, architecture->fp, &fp);
    return agrees ? (struct pk_frame_chain){chain, .fp = fp} : (struct pk_frame_chain){0};
}

static bool step_within_copy(struct pk_walk *walk, uint64_t fp)
{
    const struct pk_architecture *architecture = walk->architecture;
    struct frame_record record;
    if (!read_record(&walk->stack, fp, &record))
        return false;
    walk->registers.known = 0;
    walk->guessed_sp = true;
    pk_register_set(&walk->registers, architecture->fp, record.callers_fp);
    pk_register_set(&walk->registers, architecture->sp, fp + 2 * pk_stack_word_size(&walk->stack));
    pk_register_set(&walk->registers, architecture->pc,
                    pk_walk_code_address(walk, record.return_address));
    return true;
}

bool pk_step_by_frame_pointer(struct pk_walk *walk)
{
    uint64_t fp;
    return pk_register_get(&walk->registers, walk->architecture->fp, &fp) &&
           fp >= pk_walk_sp(walk) && step_within_copy(walk, fp);
}

/*
 * Go calls a few helpers with a frame record just below the stack pointer, where the copy does not
 * reach. The next record is then known by its return address.
 */
static void pass_red_zone(struct pk_frame_chain *chain, const struct pk_stack_copy *stack)
{
    uint64_t address;
    if (stack->address - chain->fp - 1 >= RED_ZONE_SIZE || !take_address(&chain->rest, &address))
        return;
    struct pk_kernel_chain ahead = chain->rest;
    struct frame_record record;
    chain->fp = take_address(&ahead, &address) ? stack->address : 0;
    while (read_record(stack, chain->fp, &record) && record.return_address != address)
        chain->fp += pk_stack_word_size(stack);
}

/* Retraces the kernel's steps through the copy. Whether they left it for the frame at `fp`. */
static bool leads_to(struct pk_walk *walk, uint64_t fp)
{
    struct pk_frame_chain *chain = &walk->chain;
    uint64_t address;
    pass_red_zone(chain, &walk->stack);
    for (struct frame_record record; read_record(&walk->stack, chain->fp, &record);) {
        if (!take_address(&chain->rest, &address) ||
            pk_walk_code_address(walk, address ^ record.return_address))
            return false;
        chain->fp = record.callers_fp;
    }
    return chain->fp == fp;
}

bool pk_step_by_frame_chain(struct pk_walk *walk)
{
    const struct pk_architecture *architecture = walk->architecture;
    uint64_t fp, address;
    if (!walk->chain.is_followed) {
        if (!pk_register_get(&walk->registers, architecture->fp, &fp))
            return false;
        if (read_record(&walk->stack, fp, &(struct frame_record){0}))
            return pk_step_by_frame_pointer(walk);
        if (!leads_to(walk, fp))
            return false;
    }
    if (!take_address(&walk->chain.rest, &address))
        return false;
    walk->chain.is_followed = walk->guessed_sp = true;
    walk->registers.known = 0;
    pk_register_set(&walk->registers, architecture->pc, pk_walk_code_address(walk, address));
    return true;
}

bool pk_frame_chain_survey(const struct pk_stack_copy *stack, uint64_t fp,
                           struct pk_chain_in_copy *found)
{
    *found = (struct pk_chain_in_copy){.next_fp = fp};
    for (struct frame_record record; read_record(stack, found->next_fp, &record); found->count++) {
        if (record.callers_fp == found->next_fp || found->count > stack->bytes.size / sizeof record)
            return false;
        found->digest ^= record.return_address;
        found->next_fp = record.callers_fp;
    }
    return stack->address - fp - 1 >= RED_ZONE_SIZE;
}

void pk_frame_chain_pass(struct pk_walk *walk, const struct pk_chain_in_copy *found)
{
    uint64_t digest = found->digest, left = found->count, address;
    for (; left && take_address(&walk->chain.rest, &address); left--)
        digest ^= address;
    walk->chain.fp = found->next_fp;
    if (left || pk_walk_code_address(walk, digest) ||
        found->next_fp != walk->registers.values[walk->architecture->fp])
        walk->chain = (struct pk_frame_chain){0};
}

uint64_t pk_frame_chain_address_of(const struct pk_walk *walk, uint64_t slot)
{
    struct pk_frame_chain chain = walk->chain;
    struct frame_record record;
    for (uint64_t address;
         read_record(&walk->stack, chain.fp, &record) && take_address(&chain.rest, &address);
         chain.fp = record.callers_fp)
        if (chain.fp + pk_stack_word_size(&walk->stack) == slot)
            return address;
    return 0;
}

uint64_t pk_caller_in_link_register(const struct pk_walk *walk, uint64_t pc, uint64_t link)
{
    struct pk_code_site site = pk_walk_locate(walk, pc);
    const struct pk_rule *rule = pk_walk_rule(walk, &site, PK_RULE_AT_INSTRUCTION);
    return rule && rule->kind == PK_RULE_OFFSETS &&
                   !rule->saved_at[walk->architecture->saved_count - 1]
               ? pk_walk_code_address(walk, link)
               : 0;
}

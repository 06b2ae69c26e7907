#include "readers/perf/decode/chain.h"

#include <elf.h>

#include "readers/unwind/rules/registers.h"

enum {
    OLD_CHAIN_LIMIT = 255, /* before Linux 3.5, with the context markers */
    USUAL_BRANCH_DEPTH = 32,
};

void pk_perf_chain_reader_deinit(struct pk_perf_chain_reader *reader)
{
    pk_vec_free(&reader->chain.links);
    pk_vec_free(&reader->unwound);
    pk_runtimes_destroy(reader->runtimes);
}

static inline void add_link(struct pk_callchain *chain, uint64_t address, enum pk_address_side side,
                            enum pk_frame_role role)
{
    pk_vec_push(&chain->links, (struct pk_callchain_link){address, side, role});
}

static enum pk_address_side last_side(const struct pk_callchain *chain)
{
    return chain->links.items[chain->links.count - 1].side;
}

static enum pk_address_side side_of_context(uint64_t marker)
{
    return marker == (uint64_t)PERF_CONTEXT_USER     ? PK_SIDE_USER
           : marker == (uint64_t)PERF_CONTEXT_KERNEL ? PK_SIDE_KERNEL
                                                     : PK_SIDE_OTHER;
}

/*
 * Adds the kernel's call chain after the sampled address, and says whether it had a user part.
 * The chain begins where the interrupt arrived, which for a precise event is after the sampled
 * address and may be in the kernel already: the sampled address stands for that beginning. With
 * `user`, the user part is left there instead.
 */
static bool add_call_chain(struct pk_callchain *chain, const struct perf_event_attr *attr,
                           const struct pk_perf_sample *sample, struct pk_kernel_chain *user)
{
    enum pk_address_side leaf_side = last_side(chain);
    enum pk_address_side side = leaf_side;
    bool at_leaf = true;
    bool has_user = false;
    size_t depth = 0;
    for (size_t i = 0; i < sample->chain.count; i++) {
        uint64_t word = pk_perf_word(sample->chain, i, sample->swap);
        if (word == PK_PERF_CONTEXT_DEFERRED) {
            chain->truncated = pk_truncated_by(PK_TRUNCATION_NO_COPY);
            return has_user;
        }
        if (user && word == (uint64_t)PERF_CONTEXT_USER) {
            *user =
                (struct pk_kernel_chain){(const char *)sample->chain.bytes + (i + 1) * sizeof word,
                                         sample->chain.count - i - 1};
            break;
        }
        if (word >= (uint64_t)PERF_CONTEXT_MAX) {
            side = side_of_context(word);
            continue;
        }
        depth++;
        has_user |= side == PK_SIDE_USER;
        if (at_leaf && side == PK_SIDE_KERNEL && leaf_side == PK_SIDE_USER)
            continue;
        /* As a leaf, address 0 would be the frame for "none", which a stack cannot begin with. */
        bool is_return = side == last_side(chain) || !word;
        if (!at_leaf || side != leaf_side)
            add_link(chain, word, side, is_return ? PK_ROLE_RETURN : PK_ROLE_LEAF);
        at_leaf = false;
    }
    size_t limit = attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
    if (depth == limit || (!attr->sample_max_stack && sample->chain.count == OLD_CHAIN_LIMIT))
        chain->truncated = pk_truncated_by(PK_TRUNCATION_CHAIN_LIMIT);
    return has_user;
}

/*
 * An exec discards the old stack before it writes its record, but the registers stay the old
 * program's until the new one is loaded.
 */
static bool awaits_new_program(struct pk_space *space, const struct pk_perf_sample *sample,
                               uint64_t user_address)
{
    if (!space->has_stale || sample->stack.size)
        return false;
    const struct pk_mapping *mapping = pk_space_find(space, user_address);
    return !mapping || mapping->stale;
}

static void add_frames(struct pk_callchain *chain, const pk_unwound_vec *frames)
{
    pk_vec_each(frame, frames)
        if (frame->function)
            add_link(chain, (uintptr_t)frame->function, PK_SIDE_RUNTIME, PK_ROLE_LEAF);
        else
            add_link(chain, frame->address, PK_SIDE_USER, frame->role);
}

static uint16_t machine_of(uint16_t kernel, const struct pk_perf_sample *sample)
{
    if (sample->swap)
        return EM_NONE;
    if (sample->register_abi == PERF_SAMPLE_REGS_ABI_64)
        return kernel;
    return kernel == EM_X86_64 || kernel == EM_386 ? EM_386 : EM_NONE;
}

static void add_unwound(struct pk_perf_chain_reader *reader, const struct perf_event_attr *attr,
                        const struct pk_perf_sample *sample, struct pk_process_task *task,
                        struct pk_kernel_chain user)
{
    struct pk_callchain *chain = &reader->chain;
    struct pk_user_state state = {
        .machine = machine_of(reader->options->machine, sample),
        .register_mask = attr->sample_regs_user,
        .registers = sample->registers,
        .stack = sample->stack,
        .chain = user,
        .is_earlier = attr->precise_ip && sample->mode == PERF_RECORD_MISC_USER,
        .unwound = reader->options->live ? sample->unwound : PK_UNWOUND_NONE,
    };
    pk_unwound_vec *frames = &reader->unwound;
    uint32_t truncated =
        pk_runtimes_unwind(reader->runtimes, task, sample->stamp.time_ns, state, frames);
    if (frames->count && awaits_new_program(&task->process->space, sample, frames->items->address))
        return;
    /* The sampled address stands for the first frame, unless a runtime has put another there. */
    bool in_user = frames->count && last_side(chain) == PK_SIDE_USER;
    if (in_user) {
        struct pk_callchain_link leaf = chain->links.items[--chain->links.count];
        if (frames->items->role == PK_ROLE_LEAF)
            frames->items->address = leaf.address;
    }
    add_frames(chain, frames);
    chain->truncated = chain->truncated ?: truncated;
}

const struct pk_callchain *pk_perf_chain_unwind(struct pk_perf_chain_reader *reader, uint64_t sp,
                                                uint64_t pc, struct pk_bytes stack,
                                                struct pk_process_task *task, uint64_t time_ns)
{
    const struct pk_architecture *architecture = pk_architecture_of(reader->options->machine);
    const uint64_t registers[] = {sp, pc}; /* perf numbers them in this order */
    struct pk_user_state state = {reader->options->machine, 0, registers, .stack = stack};
    for (unsigned number = 0; architecture && number < PK_REGISTER_COUNT; number++)
        if (architecture->of_perf[number] == architecture->sp ||
            architecture->of_perf[number] == architecture->pc)
            state.register_mask |= UINT64_C(1) << number;
    struct pk_callchain *chain = &reader->chain;
    chain->links.count = 0;
    chain->truncated = pk_runtimes_unwind(reader->runtimes, task, time_ns, state, &reader->unwound);
    add_frames(chain, &reader->unwound);
    return chain;
}

/* On arm64, perf and pkrec take the link register with each chain of frame pointers. */
static void add_leafs_caller(struct pk_perf_chain_reader *reader,
                             const struct perf_event_attr *attr,
                             const struct pk_perf_sample *sample, struct pk_process_task *task)
{
    struct pk_walk walk = {pk_architecture_of(EM_AARCH64), .namer = reader->namer,
                           .space = &task->process->space};
    uint64_t bit = UINT64_C(1) << walk.architecture->link;
    if (reader->options->machine != EM_AARCH64 || !(attr->sample_regs_user & bit))
        return;
    struct pk_callchain *chain = &reader->chain;
    size_t leaf = 0;
    while (leaf < chain->links.count && chain->links.items[leaf].side != PK_SIDE_USER)
        leaf++;
    if (leaf == chain->links.count)
        return;
    size_t index = (size_t)__builtin_popcountll(attr->sample_regs_user & (bit - 1));
    uint64_t link =
        pk_perf_word((struct pk_perf_words){sample->registers, index + 1}, index, sample->swap);
    uint64_t caller = pk_caller_in_link_register(&walk, chain->links.items[leaf].address, link);
    if (!caller)
        return;
    add_link(chain, 0, PK_SIDE_USER, PK_ROLE_RETURN);
    struct pk_callchain_link *after = &chain->links.items[leaf + 1];
    memmove(after + 1, after, (chain->links.count - leaf - 2) * sizeof *after);
    *after = (struct pk_callchain_link){caller, PK_SIDE_USER, PK_ROLE_RETURN};
}

/* The entries are the calls that have not returned, newest first. */
static void add_branch_calls(struct pk_perf_chain_reader *reader,
                             const struct pk_perf_sample *sample)
{
    struct pk_callchain *chain = &reader->chain;
    size_t count = sample->branches.count / PK_PERF_BRANCH_WORDS;
    if (!count)
        return;
    while (chain->links.items[chain->links.count - 1].role == PK_ROLE_RETURN &&
           last_side(chain) == PK_SIDE_USER)
        chain->links.count--;
    if (last_side(chain) != PK_SIDE_USER)
        add_link(chain, pk_perf_word(sample->branches, PK_PERF_BRANCH_TO, sample->swap),
                 PK_SIDE_USER, PK_ROLE_BRANCH);
    for (size_t i = 0; i < count; i++) {
        uint64_t from = pk_perf_word(sample->branches, i * PK_PERF_BRANCH_WORDS, sample->swap);
        if (from)
            add_link(chain, from, PK_SIDE_USER, PK_ROLE_BRANCH);
    }
    uint32_t depth = reader->options->branch_depth;
    chain->truncated =
        count >= (depth ?: USUAL_BRANCH_DEPTH) ? pk_truncated_by(PK_TRUNCATION_BRANCH_LIMIT) : 0;
}

const struct pk_callchain *pk_perf_chain_read(struct pk_perf_chain_reader *reader,
                                              const struct pk_perf_event_state *event,
                                              const struct pk_perf_sample *sample,
                                              struct pk_process_task *task)
{
    struct pk_callchain *chain = &reader->chain;
    chain->links.count = 0;
    chain->truncated = 0;
    pk_vec_push(&chain->links, pk_perf_leaf(sample));
    /* Beside a copy that can be unwound, frame pointers serve only where the tables need them. */
    struct pk_kernel_chain user = {0};
    bool unwinds = event->callers == PK_CALLERS_STACK_COPY && sample->registers;
    bool knows_machine = pk_architecture_of(reader->options->machine);
    bool has_user = sample->chain.count && add_call_chain(chain, &event->attr, sample,
                                                          unwinds && knows_machine ? &user : NULL);
    if (event->callers == PK_CALLERS_BRANCHES)
        add_branch_calls(reader, sample);
    else if (unwinds && !has_user)
        add_unwound(reader, &event->attr, sample, task, user);
    else if (has_user && sample->registers)
        add_leafs_caller(reader, &event->attr, sample, task);
    if (has_user || event->callers == PK_CALLERS_BRANCHES)
        pk_runtimes_pass_over(reader->runtimes, task);
    return chain;
}

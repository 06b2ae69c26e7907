#include "readers/unwind/caller_search.h"

#include "format/support/hash.h"
#include "readers/unwind/calls.h"
#include "readers/unwind/rules/prologue.h"
#include "readers/unwind/steps.h"

enum {
    WORD = 8,
    MOST_SEARCHED_BYTES = 16 << 10,
    CHECKED_FRAMES = 64, /* calls that have returned may leave a long chain */
    /* In a frame's shape, below its alignment. */
    SHAPE_KNOWN = 1,
    SHAPE_STORES_SP = 2,
    SHAPE_VARIABLE = 4,
    SHAPE_FLAGS = 7,
};

/* A slot that may hold the return address, and those of the frames that it would lead to. */
struct candidate {
    uint64_t slots[CHECKED_FRAMES];
    size_t count;
};

/* Whether the walk has returned to generated code, or to code that needs no call before it. */
static bool is_beyond_checking(const struct pk_walk *walk)
{
    const struct pk_mapping *mapping = pk_space_find(walk->space, pk_walk_pc(walk));
    struct pk_code_site site = pk_walk_locate(walk, pk_walk_pc(walk) - 1);
    const struct pk_rule *rule = pk_rule_of_call(walk, &site);
    return rule ? rule->kind == PK_RULE_SIGNAL || rule->kind == PK_RULE_PLANTED
                : mapping && mapping->executable && !site.program;
}

/* The frames that earlier calls have left lead on to a slot that another call has taken since. */
static bool follow(const struct pk_walk *walk, const struct pk_rule *rule, uint64_t slot,
                   struct candidate *candidate)
{
    struct pk_walk caller = *walk;
    if (!pk_step_through_slot(&caller, rule, slot))
        return false;
    for (candidate->count = 0; candidate->count < CHECKED_FRAMES;) {
        candidate->slots[candidate->count++] = pk_walk_sp(&caller) - WORD;
        struct pk_code_site site = pk_walk_locate(walk, pk_walk_pc(&caller) - 1);
        if (!pk_step_out_of_call(&caller, &site))
            break;
        if (pk_return_match(&caller, &site) == PK_CALL_ELSEWHERE)
            return is_beyond_checking(&caller);
    }
    return true;
}

static bool explains(const struct candidate *candidate, uint64_t slot)
{
    for (size_t i = 0; i < candidate->count; i++)
        if (candidate->slots[i] == slot)
            return true;
    return candidate->count == CHECKED_FRAMES && slot > candidate->slots[CHECKED_FRAMES - 1];
}

/* How well the word in `slot` serves as the return address of the function at `address`. */
static enum pk_call_match match_slot(const struct pk_walk *walk, uint64_t address, uint64_t slot)
{
    uint64_t word;
    if (!pk_stack_read(&walk->stack, slot, &word) || !pk_space_find(walk->space, word))
        return PK_CALL_ELSEWHERE;
    struct pk_code_site site = pk_walk_locate(walk, address);
    return pk_call_match(walk, word, &site);
}

/*
 * For a function whose frame holds where its return address is. The stack pointer may have moved on
 * since the prologue, and above the frame lie pointers that earlier calls have left.
 */
static uint64_t search_by_pointer(const struct pk_walk *walk, uint64_t address,
                                  const struct pk_rule *rule, uint64_t window, uint64_t window_size)
{
    struct candidate candidate;
    uint64_t reach = PK_MIN(2 * window_size, (uint64_t)MOST_SEARCHED_BYTES), slot;
    for (uint64_t at = pk_walk_sp(walk);
         at < window + reach && pk_stack_read(&walk->stack, at, &slot); at += WORD)
        if (slot > at && slot - window < reach &&
            match_slot(walk, address, slot) != PK_CALL_ELSEWHERE &&
            follow(walk, rule, slot, &candidate))
            return slot;
    return 0;
}

/*
 * A call through a pointer counts only in the window, which is where the frame's alignment allows
 * the return address to be. Of several candidates there, the first must explain the others.
 */
static uint64_t search(const struct pk_walk *walk, uint64_t address, const struct pk_rule *rule,
                       uint64_t lowest, uint64_t window, uint64_t window_size)
{
    struct candidate first = {0}, other;
    uint64_t bottom = (lowest + WORD - 1) / WORD * WORD, word;
    for (uint64_t slot = bottom; pk_stack_read(&walk->stack, slot, &word); slot += WORD) {
        if (slot - bottom >= MOST_SEARCHED_BYTES || (first.count && slot >= window + window_size))
            break;
        if (explains(&first, slot))
            continue;
        /* The stack is aligned to two words at a call. */
        bool is_in_window = slot - window < window_size && slot & WORD;
        enum pk_call_match match = match_slot(walk, address, slot);
        if (match < (is_in_window ? PK_CALL_UNCERTAIN : PK_CALL_LEADS) ||
            !follow(walk, rule, slot, &other))
            continue;
        if (first.count)
            return 0;
        first = other;
    }
    return first.slots[0];
}

/* What the prologue says is needed at each sample, so it is kept: the depth and the alignment. */
static uint64_t frame_shape(const struct pk_code_site *site, struct pk_function function)
{
    uint64_t key = pk_hash_u64(site->address);
    uint64_t shape = pk_map_get(&site->program->code_facts, key);
    const struct pk_disassembler *disassembler = pk_rules_disassembler(site->program);
    if (!shape && disassembler) {
        struct pk_prologue prologue =
            pk_prologue_read(site->program, disassembler, function, site->address);
        shape = pk_pair((uint32_t)prologue.depth,
                        (uint32_t)prologue.alignment | SHAPE_KNOWN |
                            (prologue.stores_entry_sp ? SHAPE_STORES_SP : 0U) |
                            (prologue.is_variable ? SHAPE_VARIABLE : 0U));
        pk_map_put(&site->program->code_facts, key, shape);
    }
    return shape;
}

bool pk_search_for_caller(struct pk_walk *walk, const struct pk_code_site *site,
                          const struct pk_rule *rule)
{
    struct pk_function function = pk_program_function(site->program, site->address);
    if (!function.size || function.is_stub)
        return false;
    uint64_t shape = frame_shape(site, function);
    uint64_t window = pk_walk_sp(walk) + (uint64_t)(int32_t)(shape >> 32);
    uint64_t window_size = (uint32_t)shape & ~(uint32_t)SHAPE_FLAGS;
    uint64_t lowest = pk_walk_sp(walk);
    /* Such a rule lacks only its base register, as /proc gives a thread without its frame pointer.
     */
    struct pk_rule rebased = *rule;
    if (rule->kind == PK_RULE_OFFSETS) {
        rebased.kind = PK_RULE_INFERRED;
        rule = &rebased;
        lowest = window;
        window_size = PK_MAX(window_size, (uint64_t)WORD);
    }
    /* Where alloca() has moved the frame's end, the window would hold what earlier calls left. */
    if (shape & SHAPE_VARIABLE && !(shape & SHAPE_STORES_SP))
        window_size = 0;
    uint64_t address = site->address + site->bias;
    uint64_t found = shape & SHAPE_STORES_SP
                         ? search_by_pointer(walk, address, rule, window, window_size)
                         : search(walk, address, rule, lowest, window, window_size);
    return found && pk_step_through_slot(walk, rule, found);
}

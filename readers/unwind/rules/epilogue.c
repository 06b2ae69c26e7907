#include "readers/unwind/rules/epilogue.h"

enum {
    MAX_STEPS = 2000,
    MAX_BRANCHES = 256,
    MAX_FRAME_BYTES = INT16_MAX - 8, /* what a rule can express */
    WINDOW_BYTES = 256,
    LONGEST_INSTRUCTION = 15,
};

/* One way through the code. Heights count from the stack pointer at its start. */
struct route {
    uint64_t address;
    int64_t height;
    int64_t intact_from;                    /* slots below this have been pushed over */
    int64_t popped_from[PK_REGISTER_COUNT]; /* plus 1; 0 for a register that is not popped */
    int64_t height_at_call;                 /* the greatest, where the function's end is unknown */
    bool after_call, has_call;
};

struct search {
    struct pk_program *program;
    const struct pk_disassembler *disassembler;
    struct pk_function function;   /* has size 0 when its bounds are unknown */
    PK_VEC(struct route) branches; /* not yet followed */
    PK_VEC(struct route)
    guesses; /* what follows a jump through a table is mostly one of its cases */
    struct pk_map visited;
    uint64_t window_address;
    struct pk_bytes window;
    char buffer[WINDOW_BYTES];
};

static void search_deinit(struct search *search)
{
    pk_vec_free(&search->branches);
    pk_vec_free(&search->guesses);
    pk_map_deinit(&search->visited);
}

/* Empty where there is no code. */
static struct pk_bytes code_at(struct search *search, uint64_t address)
{
    uint64_t offset = address - search->window_address;
    if (offset > search->window.size || search->window.size - offset < LONGEST_INSTRUCTION) {
        /* Near the end of its segment, there is less to read. */
        size_t size = sizeof search->buffer;
        while (size && !pk_elf_file_read(search->program->file, address, search->buffer, size))
            size /= 2;
        search->window = (struct pk_bytes){search->buffer, size};
        search->window_address = address;
        offset = 0;
    }
    return (struct pk_bytes){search->buffer + offset, search->window.size - offset};
}

static bool apply(const struct search *search, struct route *route, struct pk_bytes code)
{
    struct pk_stack_effect effect;
    if (!pk_disassembler_stack_effect(search->disassembler, code, &effect))
        return false;
    if (effect.popped >= 0 && route->height >= route->intact_from)
        route->popped_from[effect.popped] = route->height + 1;
    int64_t before = route->height;
    route->height += effect.change;
    if (route->height < before)
        route->intact_from = PK_MAX(route->intact_from, before);
    return llabs(route->height) < MAX_FRAME_BYTES;
}

/* A call that never returns is followed by padding, or by the next function. */
static bool has_run_off(const struct search *search, struct route *route)
{
    if (!route->after_call)
        return false;
    if (search->function.size)
        return route->address - search->function.start >= search->function.size;
    if (!route->has_call || route->height > route->height_at_call)
        route->height_at_call = route->height;
    route->has_call = true;
    return false;
}

/* A route that has run on into another function returns at the height where it entered that. */
static bool ends_soundly(const struct route *route)
{
    return route->height >= route->intact_from &&
           (!route->has_call || route->height > route->height_at_call);
}

/* Returns whether the route has reached a return. Notes the branches that it passes. */
static bool follow(struct search *search, struct route *route)
{
    while (search->visited.count < MAX_STEPS && !pk_map_get(&search->visited, route->address)) {
        pk_map_put(&search->visited, route->address, true);
        struct pk_bytes code = code_at(search, route->address);
        if (!code.size || has_run_off(search, route))
            return false;
        struct pk_instruction next =
            pk_disassembler_decode(search->disassembler, code, route->address);
        if (next.kind == PK_INSTRUCTION_RETURN)
            return ends_soundly(route);
        route->after_call = next.kind == PK_INSTRUCTION_CALL;
        if (next.kind == PK_INSTRUCTION_CONDITIONAL && search->branches.count < MAX_BRANCHES) {
            pk_vec_push(&search->branches, *route);
            search->branches.items[search->branches.count - 1].address = next.target;
        }
        bool is_jump = next.kind == PK_INSTRUCTION_JUMP;
        if (is_jump && !next.has_target && search->guesses.count < MAX_BRANCHES) {
            pk_vec_push(&search->guesses, *route);
            search->guesses.items[search->guesses.count - 1].address += next.length;
        }
        if (next.kind == PK_INSTRUCTION_TRAP || (is_jump && !next.has_target) ||
            (!route->after_call && !apply(search, route, code)))
            return false;
        route->address = is_jump ? next.target : route->address + next.length;
    }
    return false;
}

static struct pk_rule rule_of(const struct pk_architecture *architecture, const struct route *route)
{
    struct pk_rule rule = pk_rule_after_entry(architecture, (int32_t)route->height);
    for (size_t i = 0; i + 1 < architecture->saved_count; i++) {
        int64_t from = route->popped_from[architecture->saved[i]];
        if (from)
            rule.saved_at[i] = (int16_t)(from - 1 - rule.cfa_offset);
    }
    return rule;
}

bool pk_rule_from_epilogue(struct pk_program *program, const struct pk_disassembler *disassembler,
                           uint64_t address, bool is_return, struct pk_rule *rule)
{
    PK_CLEANUP(search_deinit)
    struct search search = {program, disassembler,
                            .function = pk_program_function(program, address - is_return)};
    pk_vec_push(&search.branches, (struct route){address, .after_call = is_return});
    for (bool has_guessed = false; search.branches.count || search.guesses.count;) {
        has_guessed |= !search.branches.count;
        struct route route = search.branches.count ? search.branches.items[--search.branches.count]
                                                   : search.guesses.items[--search.guesses.count];
        if (follow(&search, &route)) {
            *rule = rule_of(pk_architecture_of(program->file->header.e_machine), &route);
            rule->kind = has_guessed ? PK_RULE_INFERRED : rule->kind;
            return true;
        }
    }
    return false;
}

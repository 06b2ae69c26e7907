#include "readers/unwind/return_probes.h"

#include "format/support/hash.h"
#include "readers/unwind/calls.h"

enum {
    MOST_CODE_BYTES = 256 << 20,
    MOST_CALLS = 4096,
};

/* Where the program's calls of `callee` return, in `code_facts` under the keys from this one. */
static uint64_t list_calls(struct pk_program *program, struct pk_function callee, bool is_own)
{
    const char *name = callee.name ?: "";
    uint64_t key = XXH3_64bits_withSeed(name, strlen(name), callee.start);
    if (pk_map_get(&program->code_facts, key))
        return key + 1;
    PK_CLEANUP(pk_vec_free) pk_u64_vec returns = {0};
    pk_vec_each(segment, &program->file->segments)
        if (segment->p_flags & PF_X && segment->p_filesz <= MOST_CODE_BYTES)
            pk_find_call_sites(program, segment->p_vaddr, segment->p_filesz,
                               is_own ? callee.start : 0, callee.name, &returns);
    pk_map_put(&program->code_facts, key, true);
    for (size_t i = 0; i < PK_MIN(returns.count, (size_t)MOST_CALLS); i++)
        pk_map_put(&program->code_facts, key + 1 + i, returns.items[i]);
    return key + 1;
}

struct best_caller {
    enum pk_call_match match;
    uint64_t address, function;
    bool is_disputed;
};

static void weigh(const struct pk_walk *walk, const struct pk_code_site *site,
                  struct best_caller *best)
{
    uint64_t function = pk_program_function(site->program, site->address).start + site->bias;
    struct pk_walk trial = *walk;
    enum pk_call_match match =
        pk_step_out_of_call(&trial, site) ? pk_return_match(&trial, site) : PK_CALL_ELSEWHERE;
    if (match > best->match)
        *best = (struct best_caller){match, site->address + site->bias + 1, function, false};
    best->is_disputed |= match == best->match && best->address && function != best->function;
}

bool pk_search_past_return_probe(struct pk_walk *walk, const struct pk_code_site *callee)
{
    /* Since Linux 6.11 the kernel puts the true address in its chain of frame pointers. */
    uint64_t chained = pk_frame_chain_address_of(walk, pk_walk_sp(walk) - sizeof(uint64_t));
    if (chained && chained != pk_walk_pc(walk)) {
        pk_register_set(&walk->registers, walk->architecture->pc, chained);
        return true;
    }
    struct pk_function function = pk_program_function(callee->program, callee->address);
    if (!function.size)
        return false;
    /* Other programs are opened below, which may close the callee's. */
    PK_AUTO_FREE char *name = function.name ? pk_strdup(function.name) : NULL;
    function.name = name;
    struct best_caller best = {.match = PK_CALL_ELSEWHERE};
    pk_vec_each(mapping, &walk->space->mappings) {
        struct pk_code_site site = pk_walk_locate(walk, mapping->first);
        if (!site.program)
            continue;
        uint64_t key = list_calls(site.program, function, site.bias == callee->bias);
        for (uint64_t end; (end = pk_map_get(&site.program->code_facts, key++));) {
            site = pk_walk_locate(walk, end - 1 + site.bias);
            if (!site.program)
                break;
            weigh(walk, &site, &best);
        }
    }
    if (!best.address || best.is_disputed)
        return false;
    pk_register_set(&walk->registers, walk->architecture->pc, best.address);
    return true;
}

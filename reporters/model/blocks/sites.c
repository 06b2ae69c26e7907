#include "reporters/model/blocks/sites.h"

#include "format/command/library.h"
#include "reporters/model/blocks/listing.h"

void pk_branch_sites_deinit(struct pk_branch_sites *sites)
{
    pk_vec_free(&sites->sites);
    pk_map_deinit(&sites->decoded);
}

static void add_function(struct pk_branch_sites *sites, struct pk_named_insns *insns,
                         const struct pk_code_index *code, uint32_t symbol)
{
    uint32_t entry = pk_named_insns_add(insns, code->dictionary, symbol, 0, 0);
    uint32_t function = insns->insns.items[entry].function;
    if (pk_map_get(&sites->decoded, function))
        return;
    PK_CLEANUP(pk_vec_free) pk_listing listing = {0};
    /* Code that cannot be decoded is as good as missing, which the tables state. */
    pk_error_ignore(pk_listing_decode(&listing, code, symbol, NULL));
    if (listing.count)
        pk_map_put(&sites->decoded, function, true);
    pk_vec_each(listed, &listing) {
        if (listed->kind == PK_INSTRUCTION_PLAIN || listed->kind == PK_INSTRUCTION_INVALID)
            continue;
        struct pk_branch_site site = {{listed->offset, function},
                                      .target_offset = listed->target_offset,
                                      .kind = listed->kind};
        if (site.kind == PK_INSTRUCTION_CONDITIONAL)
            site.insn = pk_named_insns_add(insns, code->dictionary, symbol, listed->offset,
                                           listed->location);
        if (site.insn && site.target_offset != PK_NO_OFFSET)
            site.target = pk_named_insns_add(
                insns, code->dictionary, symbol, site.target_offset,
                listing.items[pk_listing_find(&listing, site.target_offset)].location);
        pk_vec_push(&sites->sites, site);
    }
}

void pk_branch_sites_add(struct pk_branch_sites *sites, struct pk_named_insns *insns,
                         const struct pk_dictionary *dictionary)
{
    PK_CLEANUP(pk_code_index_deinit) struct pk_code_index code;
    pk_code_index_init(&code, dictionary);
    PK_AUTO_FREE bool *is_seen = pk_alloc(dictionary->symbol_count, sizeof *is_seen);
    for (uint32_t jump = 1; jump < dictionary->jump_count; jump++) {
        uint32_t symbol = dictionary->frames[dictionary->jumps[jump].from].symbol;
        if (code.first_code[symbol] && !is_seen[symbol])
            add_function(sites, insns, &code, symbol);
        is_seen[symbol] = true;
    }
}

void pk_branch_sites_sort(struct pk_branch_sites *sites)
{
    pk_vec_sort(&sites->sites, pk_code_place_compare);
}

const struct pk_branch_site *pk_branch_site_before(const struct pk_branch_sites *sites,
                                                   struct pk_code_place place)
{
    return pk_code_place_find(sites->sites.items, sites->sites.count, sizeof *sites->sites.items,
                              place);
}

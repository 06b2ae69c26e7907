#include "readers/code/instruction_cache.h"

enum {
    MAX_NODES = 4096,
    LONGEST_INSTRUCTION = 15,
};

/* An entry of a node is 0, the index of the next node, or one of these. */
union leaf {
    uint16_t entry;
    struct {
        uint16_t length : 4, kind : 4, target_bytes : 7, is_leaf : 1;
    };
};

void pk_instruction_cache_deinit(struct pk_instruction_cache *cache)
{
    pk_vec_free(&cache->nodes);
}

void pk_instruction_cache_select(struct pk_instruction_cache *cache, uint16_t machine)
{
    if (machine != cache->machine)
        cache->nodes.count = 0;
    cache->machine = machine;
}

static void remember(struct pk_instruction_cache *cache, const uint8_t *bytes,
                     const struct pk_instruction *instruction)
{
    if (!instruction->head_length || cache->nodes.count + instruction->head_length > MAX_NODES)
        return;
    pk_vec_extend(&cache->nodes, 1);
    size_t node = 0;
    size_t last = instruction->head_length - 1U;
    for (size_t at = 0; at < last; at++) {
        if (!cache->nodes.items[node].next[bytes[at]]) {
            cache->nodes.items[node].next[bytes[at]] = (uint16_t)cache->nodes.count;
            pk_vec_extend(&cache->nodes, cache->nodes.count + 1);
        }
        node = cache->nodes.items[node].next[bytes[at]];
    }
    uint32_t constant_bytes = instruction->length - instruction->head_length;
    union leaf leaf = {.length = instruction->length & 15,
                       .kind = instruction->kind & 15,
                       .target_bytes = instruction->has_target ? constant_bytes & 15 : 0,
                       .is_leaf = true};
    cache->nodes.items[node].next[bytes[last]] = leaf.entry;
}

/* A direct jump or call ends in the signed distance from its own end to its target. */
static struct pk_instruction expand(union leaf leaf, const uint8_t *bytes, uint64_t address)
{
    struct pk_instruction instruction = {.length = leaf.length, .kind = leaf.kind};
    if (!leaf.target_bytes)
        return instruction;
    uint64_t word;
    memcpy(&word, bytes + leaf.length - leaf.target_bytes, sizeof word);
    int unused_bits = 64 - 8 * leaf.target_bytes;
    instruction.target =
        address + leaf.length + (uint64_t)((int64_t)(word << unused_bits) >> unused_bits);
    instruction.has_target = true;
    return instruction;
}

struct pk_instruction pk_instruction_cache_decode(struct pk_instruction_cache *cache,
                                                  const struct pk_disassembler *disassembler,
                                                  struct pk_bytes code, uint64_t address)
{
    if (code.size < LONGEST_INSTRUCTION + sizeof(uint64_t))
        return pk_disassembler_decode(disassembler, code, address);
    const uint8_t *bytes = (const uint8_t *)code.data;
    union leaf found = {cache->nodes.count ? cache->nodes.items[0].next[bytes[0]] : 0};
    for (size_t at = 1; found.entry && !found.is_leaf; at++)
        found.entry = cache->nodes.items[found.entry].next[bytes[at]];
    if (found.is_leaf)
        return expand(found, bytes, address);
    struct pk_instruction instruction = pk_disassembler_decode(disassembler, code, address);
    remember(cache, bytes, &instruction);
    return instruction;
}

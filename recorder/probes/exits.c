#include "recorder/probes/exits.h"

#include <assert.h>

#include "format/support/scanner.h"
#include "readers/code/extent.h"
#include "readers/unwind/rules/frame_rules.h"
#include "recorder/events/plan.h"
#include "recorder/probes/operands.h"

enum {
    MOST_FOLLOWED_PARTS = 16,
    LARGEST_PART_BYTES = 16 << 20,
};

struct search {
    const struct pk_probe_object *object;
    struct pk_probed_code *code;
    const struct pk_signature *signature;
    const struct pk_function_probes *probes;
    struct pk_arena *arena;
    struct pk_disassembler *disassembler;
    struct pk_instruction_cache cache;
    bool jumps_away;

    /* The part that is being read. */
    struct pk_interval part;
    bool is_shared;
    bool has_unreached; /* code to which no direct jump leads, such as the cases of a switch */
    char *bytes;
    uint8_t *roles;
};

/* An instruction of the part. */
struct step {
    struct pk_instruction is;
    uint64_t address;
    struct pk_bytes bytes;
};

static void search_deinit(struct search *search)
{
    pk_disassembler_destroy(search->disassembler);
    pk_instruction_cache_deinit(&search->cache);
    free(search->bytes);
    free(search->roles);
}

static struct step decode(const struct search *search, size_t at)
{
    struct step step = {.address = search->part.start + at,
                        .bytes = {search->bytes + at, search->part.size - at}};
    step.is = pk_disassembler_decode(search->disassembler, step.bytes, step.address);
    step.bytes.size = step.is.length;
    return step;
}

/* ---- Which bytes are instructions ---- */

static bool is_plausible(const struct search *search, const struct step *step)
{
    size_t at = step->address - search->part.start;
    for (size_t i = 1; i < step->is.length; i++)
        if (search->roles[at + i] != PK_BYTE_UNREACHED)
            return false;
    uint64_t offset;
    return step->is.kind != PK_INSTRUCTION_INVALID &&
           (!step->is.has_target ||
            pk_elf_file_offset(search->object->program->file, step->is.target, &offset));
}

/*
 * What only a table or an exception leads to is read straight through. Assembly code may keep data
 * there, in which a breakpoint would do harm, so a stretch counts only if all of it makes sense.
 */
static void mark_unreached(struct search *search)
{
    for (size_t start = 0, end; start < search->part.size; start = end + 1) {
        bool plausible = true, branches = false;
        for (end = start; end < search->part.size && search->roles[end] == PK_BYTE_UNREACHED;) {
            struct step step = decode(search, end);
            plausible &= is_plausible(search, &step);
            branches |= step.is.kind != PK_INSTRUCTION_PLAIN && step.is.kind != PK_INSTRUCTION_TRAP;
            end += step.is.length;
        }
        search->has_unreached |= branches;
        for (size_t at = start; plausible && at < end; at += decode(search, at).is.length)
            search->roles[at] = PK_BYTE_FIRST;
    }
}

static bool read_part(struct search *search)
{
    const struct pk_elf_file *file = search->object->program->file;
    struct pk_interval part = search->part;
    if (part.size > LARGEST_PART_BYTES)
        return false;
    free(search->bytes);
    free(search->roles);
    search->bytes = pk_alloc(part.size, 1);
    search->roles = pk_alloc(part.size, 1);
    search->has_unreached = false;
    if (!pk_elf_file_read(file, part.start, search->bytes, part.size) ||
        !pk_code_mark_bytes(&search->cache, file, part.start, part.size, search->roles))
        return false;
    mark_unreached(search);
    return true;
}

/* ---- Sites ---- */

static void add_site(const struct search *search, struct pk_probe *probe, const struct step *step,
                     struct pk_probe_site site)
{
    site.code = search->code;
    site.is_shared = search->is_shared;
    if (pk_can_probe_instruction(step->bytes) &&
        pk_probe_site_locate(&site, search->object, step->address))
        pk_probe_add_site(probe, &site);
}

static void add_entry(const struct search *search)
{
    struct step step = decode(search, 0);
    for (size_t at = step.is.length;
         at < search->part.size && !pk_can_probe_instruction(step.bytes); at += step.is.length)
        step = decode(search, at);
    struct pk_probe_site site = {0};
    for (size_t i = 0; i < PK_CALL_ARGUMENTS; i++)
        site.values[i] =
            (struct pk_probe_value){pk_calling_convention(search->code->is_go)->arguments[i],
                                    search->signature->arguments[i]};
    add_site(search, search->probes->entry, &step, site);
}

static void add_return(const struct search *search, const struct step *step)
{
    struct pk_probe_value result = {pk_calling_convention(search->code->is_go)->result,
                                    search->signature->result};
    add_site(search, search->probes->returns, step, (struct pk_probe_site){.values = {result}});
}

/* Whether the stack may be as it was on entry, as it is at a tail jump. */
static bool may_be_frameless(const struct search *search, uint64_t address)
{
    const struct pk_architecture *architecture = pk_architecture_of(PK_HOST_MACHINE);
    struct pk_program *program = search->object->program;
    uint64_t offset;
    const struct pk_rule *rule = pk_elf_file_offset(program->file, address, &offset)
                                     ? pk_frame_rule(program, architecture, offset, false)
                                     : NULL;
    struct pk_rule on_entry = pk_rule_after_entry(architecture, 0);
    return !rule || rule->kind == PK_RULE_NONE ||
           (rule->cfa_register == on_entry.cfa_register && rule->cfa_offset == on_entry.cfa_offset);
}

/* A call is not over until the code that it jumps to returns. */
static bool follow(const struct search *search, uint64_t target)
{
    struct pk_probed_code *code = search->code;
    if (code->parts.count - code->own_part_count == MOST_FOLLOWED_PARTS)
        return false;
    struct pk_function function = pk_program_function(search->object->program, target);
    if (!function.size || function.is_stub)
        return false;
    pk_intervals_add(&code->parts, function.start, function.start + function.size, PK_PART_COLD);
    return true;
}

static void add_direct_jump(struct search *search, const struct step *step)
{
    struct pk_probe_site site = {0};
    if (pk_probed_code_is_entry(search->code, step->is.target))
        site.role = PK_SITE_REJOIN;
    else if (pk_probed_code_part(search->code, step->is.target) ||
             follow(search, step->is.target) || !may_be_frameless(search, step->address))
        return;
    if (step->is.kind == PK_INSTRUCTION_CONDITIONAL &&
        !pk_jump_condition_decode(step->bytes, &site.condition, &site.operand, search->arena))
        return;
    search->jumps_away |= site.role == PK_SITE_PLAIN;
    add_site(search, search->probes->jumps, step, site);
}

/* A switch or a tail call: where the two cannot be told apart, the target will say. */
static void add_indirect_jump(struct search *search, const struct step *step,
                              const struct step *before)
{
    if (search->code->is_go || !may_be_frameless(search, step->address))
        return;
    char text[PK_INSTRUCTION_TEXT_SIZE];
    pk_disassembler_text(search->disassembler, step->bytes, step->address, text);
    struct pk_bytes words = pk_text_of(text);
    struct pk_bytes operand = pk_text_take_last_field(&words);
    operand = pk_text_after(operand, pk_text_starts(operand, "*"));
    struct pk_probe_site site = {0};
    if (search->has_unreached && may_be_frameless(search, before->address) &&
        !strstr(text, "%rip")) {
        site.role = PK_SITE_INDIRECT;
        site.operand = pk_operand_fetch(operand, search->arena);
        if (!site.operand) /* an entry of a table */
            return;
    }
    /* A switch adds its table's address to the entry just before it jumps. */
    pk_disassembler_text(search->disassembler, before->bytes, before->address, text);
    search->jumps_away |= site.role == PK_SITE_PLAIN || !pk_text_starts(pk_text_of(text), "add");
    add_site(search, search->probes->jumps, step, site);
}

static void add_call(const struct search *search, const struct step *step)
{
    const struct pk_interval *callee = pk_probed_code_part(search->code, step->is.target);
    if (search->part.value == PK_PART_WHOLE && callee && callee->value == PK_PART_SPLIT)
        add_site(search, search->probes->jumps, step,
                 (struct pk_probe_site){.role = PK_SITE_INNER_CALL});
}

static void add_sites_of_part(struct search *search)
{
    if (search->part.value != PK_PART_COLD)
        add_entry(search);
    struct step before = decode(search, 0);
    for (size_t at = 0; at < search->part.size; at++) {
        if (search->roles[at] != PK_BYTE_FIRST)
            continue;
        struct step step = decode(search, at);
        enum pk_instruction_kind kind = step.is.kind;
        bool jumps = kind == PK_INSTRUCTION_JUMP || kind == PK_INSTRUCTION_CONDITIONAL;
        if (kind == PK_INSTRUCTION_RETURN)
            add_return(search, &step);
        else if (kind == PK_INSTRUCTION_CALL && step.is.has_target)
            add_call(search, &step);
        else if (jumps && step.is.has_target)
            add_direct_jump(search, &step);
        else if (jumps)
            add_indirect_jump(search, &step, &before);
        before = step;
    }
}

struct pk_error *pk_function_add_sites(const struct pk_probe_object *object,
                                       struct pk_probed_code *code,
                                       const struct pk_signature *signature,
                                       const struct pk_function_probes *probes,
                                       struct pk_arena *arena, bool *jumps_away)
{
    assert(code->entries.count && code->parts.count == code->own_part_count);
    PK_CLEANUP(search_deinit)
    struct search search = {object, code, signature, probes, .arena = arena};
    PK_TRY(pk_disassembler_create(PK_HOST_MACHINE, &search.disassembler));
    for (size_t i = 0; i < code->parts.count; i++) {
        search.part = code->parts.items[i];
        search.is_shared = i >= code->own_part_count;
        if (!read_part(&search))
            return pk_fail("cannot read the code of %s in %s", probes->entry->name, object->path);
        add_sites_of_part(&search);
    }
    *jumps_away |= search.jumps_away;
    return NULL;
}

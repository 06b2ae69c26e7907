#include "recorder/probes/declarations.h"

#include <dwarf.h>

#include "format/command/library.h"
#include "readers/dwarf/dwarf_file.h"
#include "readers/dwarf/dwarf_names.h"
#include "readers/elf/demangle.h"

enum {
    DEEPEST_SCOPE = 128,
    NOT_WANTED = 1, /* in `origins`; any other value less 2 is an index of `inlined` */
    FIRST_WANTED = 2,
};

struct walk {
    struct pk_declarations *found;
    const char *wanted;
    const pk_u64_vec *entries;
    struct pk_map origins; /* by where the abstract function's entry is in memory */
    struct pk_output name;
};

void pk_declarations_deinit(struct pk_declarations *declarations)
{
    pk_vec_each(function, &declarations->inlined) {
        free(function->name);
        free(function->caller);
    }
    pk_vec_free(&declarations->inlined);
    pk_vec_free(&declarations->declared);
}

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

/* ---- Signatures ---- */

enum passing {
    IN_REGISTER,
    ELSEWHERE, /* as a floating-point number, or nothing, is */
    UNKNOWN,   /* a structure may take any number of registers */
};

static enum passing classify(Dwarf_Die *die, struct pk_integer_type *integer)
{
    Dwarf_Die type;
    if (!follow(die, DW_AT_type, &type) || dwarf_peel_type(&type, &type))
        return ELSEWHERE;
    int tag = dwarf_tag(&type);
    Dwarf_Word encoding = number_of(&type, DW_AT_encoding),
               size = number_of(&type, DW_AT_byte_size);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
        tag == DW_TAG_rvalue_reference_type)
        size = sizeof(uint64_t);
    else if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type)
        return UNKNOWN;
    if (encoding == DW_ATE_float)
        return ELSEWHERE;
    if (!size || size > sizeof(uint64_t) || encoding == DW_ATE_complex_float)
        return UNKNOWN;
    *integer = (struct pk_integer_type){.size = (uint8_t)size,
                                        .is_signed = encoding == DW_ATE_signed ||
                                                     encoding == DW_ATE_signed_char ||
                                                     (!encoding && tag == DW_TAG_enumeration_type)};
    return IN_REGISTER;
}

static struct pk_signature signature_of(Dwarf_Die *function)
{
    struct pk_signature signature = {0};
    /* A structure may be returned through a first, hidden argument. */
    enum passing passing = classify(function, &signature.result);
    Dwarf_Die declaration = *function, child;
    follow(function, DW_AT_abstract_origin, &declaration);
    size_t count = 0;
    for (int end = dwarf_child(&declaration, &child);
         !end && passing != UNKNOWN && count < PK_CALL_ARGUMENTS;
         end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        Dwarf_Attribute attribute;
        bool is_go_result = false;
        dwarf_formflag(dwarf_attr(&child, DW_AT_variable_parameter, &attribute), &is_go_result);
        if (is_go_result) {
            classify(&child, &signature.result);
            break;
        }
        passing = classify(&child, &signature.arguments[count]);
        count += passing == IN_REGISTER;
    }
    return signature;
}

static void visit_function(struct walk *walk, Dwarf_Die *function)
{
    if (dwarf_hasattr(function, DW_AT_low_pc) || dwarf_hasattr(function, DW_AT_ranges))
        pk_vec_each(entry, walk->entries)
            if (dwarf_haspc(function, *entry) == 1)
                pk_vec_push(&walk->found->declared, {*entry, signature_of(function)});
}

/* ---- Inlined copies ---- */

static const char *name_of(struct walk *walk, Dwarf_Die *die)
{
    walk->name.text.count = 0;
    pk_dwarf_function_name(die, &walk->name);
    return pk_output_string(&walk->name);
}

static uint64_t judge_origin(struct walk *walk, Dwarf_Die *copy, Dwarf_Die *caller)
{
    const char *name = name_of(walk, copy);
    if (!pk_name_matches(name, walk->wanted))
        return NOT_WANTED;
    size_t index = 0;
    while (index < walk->found->inlined.count &&
           strcmp(walk->found->inlined.items[index].name, name) != 0)
        index++;
    if (index == walk->found->inlined.count) {
        char *own_name = pk_strdup(name);
        pk_vec_push(&walk->found->inlined, {own_name, 0, pk_strdup(name_of(walk, caller))});
    }
    return FIRST_WANTED + index;
}

static void visit_copy(struct walk *walk, Dwarf_Die *copy, Dwarf_Die *caller)
{
    Dwarf_Die origin;
    if (!follow(copy, DW_AT_abstract_origin, &origin))
        return;
    uint64_t verdict = pk_map_get(&walk->origins, (uintptr_t)origin.addr);
    if (verdict == NOT_WANTED)
        return;
    /* GCC may split a function and put the part back; the copy's call is then the declaration. */
    Dwarf_Word column = number_of(copy, DW_AT_call_column);
    if (column && column == number_of(&origin, DW_AT_decl_column) &&
        number_of(copy, DW_AT_call_line) == number_of(&origin, DW_AT_decl_line))
        return;
    if (!verdict) {
        verdict = judge_origin(walk, copy, caller);
        pk_map_put(&walk->origins, (uintptr_t)origin.addr, verdict);
    }
    if (verdict != NOT_WANTED)
        walk->found->inlined.items[verdict - FIRST_WANTED].copies++;
}

/* `function` holds `scope`, or is NULL. */
static void walk_scope(struct walk *walk, Dwarf_Die *scope, Dwarf_Die *function, unsigned depth)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end && depth < DEEPEST_SCOPE;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram)
            visit_function(walk, &child);
        else if (tag == DW_TAG_inlined_subroutine && function)
            visit_copy(walk, &child, function);
        else if (tag != DW_TAG_lexical_block && tag != DW_TAG_namespace && tag != DW_TAG_module &&
                 tag != DW_TAG_structure_type && tag != DW_TAG_class_type)
            continue;
        walk_scope(walk, &child, tag == DW_TAG_subprogram ? &child : function, depth + 1);
    }
}

void pk_declarations_read(struct pk_declarations *declarations, const struct pk_program *program,
                          const char *wanted, const pk_u64_vec *entries)
{
    PK_CLEANUP(pk_dwarf_file_close) struct pk_dwarf_file supplement = {0};
    PK_CLEANUP(pk_dwarf_file_close) struct pk_dwarf_file own = {0};
    pk_dwarf_file_open(&own, program->with_dwarf, PK_DWARF_FOR_LINES);
    if (!own.dwarf)
        return;
    pk_dwarf_file_open(&supplement, program->supplement, PK_DWARF_FOR_LINES);
    PK_EXPECT_UNCHECKED_ALLOCATIONS();
    if (supplement.dwarf)
        dwarf_setalt(own.dwarf, supplement.dwarf);
    struct walk walk = {declarations, wanted, entries, .name = PK_OUTPUT_IN_MEMORY};
    Dwarf_Die unit;
    for (Dwarf_CU *cu = NULL; !dwarf_get_units(own.dwarf, cu, &cu, NULL, NULL, &unit, NULL);)
        walk_scope(&walk, &unit, NULL, 0);
    pk_map_deinit(&walk.origins);
    pk_output_deinit(&walk.name);
}

struct pk_signature pk_declarations_signature(const struct pk_declarations *declarations,
                                              uint64_t entry)
{
    pk_vec_each(function, &declarations->declared)
        if (function->entry == entry)
            return function->signature;
    return (struct pk_signature){0};
}

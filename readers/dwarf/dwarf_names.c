#include "readers/dwarf/dwarf_names.h"

#include <dwarf.h>

#include "readers/elf/demangle.h"

/* Bounds on walks through references, which a damaged file can make endless. */
enum {
    MAX_LINKS = 16,
    MAX_NESTING = 64
};

static bool follow(Dwarf_Die *die, unsigned attribute_name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, attribute_name, &attribute), target);
}

static bool append_demangled(Dwarf_Die *die, struct pk_output *out)
{
    Dwarf_Attribute attribute;
    const char *linkage =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)
                             ?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
    return linkage && pk_demangle(linkage, out);
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (int links = 0; links < MAX_LINKS; links++)
        if (!follow(&die, DW_AT_abstract_origin, &die) && !follow(&die, DW_AT_specification, &die))
            break;
    return die;
}

static bool is_in_cxx_unit(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL));
    return (language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
            language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14);
}

/* Moves `scope` to its child that is, or contains, the entry at `offset`. */
static bool descend(Dwarf_Die *scope, Dwarf_Off offset)
{
    Dwarf_Die next;
    if (dwarf_child(scope, scope) != 0)
        return false;
    while (dwarf_siblingof(scope, &next) == 0 && dwarf_dieoffset(&next) <= offset)
        *scope = next;
    return true;
}

/* A closure's type has no name, and GCC often gives it no position either. */
static void append_closure(Dwarf_Die *type, Dwarf_Die *function, struct pk_output *out)
{
    Dwarf_Die *placed = dwarf_hasattr(type, DW_AT_decl_line) ? type : function;
    int line, column;
    pk_output_text(out, "{lambda");
    if (dwarf_decl_line(placed, &line) == 0)
        pk_output_printf(out, ":%d", line);
    if (dwarf_decl_column(placed, &column) == 0)
        pk_output_printf(out, ":%d", column);
    pk_output_char(out, '}');
}

static void append_scope(Dwarf_Die *scope, Dwarf_Die *function, struct pk_output *out)
{
    int tag = dwarf_tag(scope);
    const char *name = dwarf_diename(scope);
    if (tag == DW_TAG_lexical_block)
        return;
    if (name) {
        pk_output_text(out, name);
    } else if (tag == DW_TAG_namespace) {
        pk_output_text(out, "(anonymous namespace)");
    } else {
        append_closure(scope, function, out);
    }
    pk_output_text(out, "::");
}

static void append_scopes(Dwarf_Die *declaration, struct pk_output *out)
{
    Dwarf_Off offset = dwarf_dieoffset(declaration);
    Dwarf_Die scope;
    if (!dwarf_diecu(declaration, &scope, NULL, NULL))
        return;
    for (int depth = 0; depth < MAX_NESTING; depth++) {
        if (!descend(&scope, offset) || dwarf_dieoffset(&scope) >= offset)
            return;
        append_scope(&scope, declaration, out);
    }
}

static const char *modifier_text(int tag)
{
    switch (tag) {
    case DW_TAG_pointer_type:
        return "*";
    case DW_TAG_reference_type:
        return "&";
    case DW_TAG_rvalue_reference_type:
        return "&&";
    case DW_TAG_const_type:
        return " const";
    default:
        return "";
    }
}

static void append_type_of(Dwarf_Die *die, int links_left, struct pk_output *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (!links_left ||
        !dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &type)) {
        pk_output_text(out, "void");
    } else if (dwarf_diename(&type)) {
        pk_output_text(out, dwarf_diename(&type));
    } else if (dwarf_hasattr(&type, DW_AT_byte_size) && !*modifier_text(dwarf_tag(&type))) {
        pk_output_text(out, "{unnamed}");
    } else {
        append_type_of(&type, links_left - 1, out);
        pk_output_text(out, modifier_text(dwarf_tag(&type)));
    }
}

static void append_parameters(Dwarf_Die *declaration, struct pk_output *out)
{
    const char *separator = "";
    Dwarf_Die child;
    pk_output_char(out, '(');
    for (int end = dwarf_child(declaration, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || dwarf_hasattr(&child, DW_AT_artificial))
            continue;
        pk_output_text(out, separator);
        append_type_of(&child, MAX_LINKS, out);
        separator = ", ";
    }
    pk_output_char(out, ')');
}

void pk_dwarf_function_name(Dwarf_Die *die, struct pk_output *out)
{
    if (append_demangled(die, out))
        return;
    /* GCC gives no linkage name to C++ functions that are local to their file. */
    Dwarf_Die declaration = declaration_of(*die);
    bool is_cxx = is_in_cxx_unit(die) && !dwarf_hasattr(&declaration, DW_AT_external);
    const char *name = dwarf_diename(die);
    if (is_cxx)
        append_scopes(&declaration, out);
    pk_output_text(out, name && *name ? name : "[inlined]");
    if (is_cxx)
        append_parameters(&declaration, out);
}

/* The names that share an address: one function's aliases, and functions that were folded. */
#include "readers/elf/demangle.h"
#include "readers/symbols/namer_state.h"

/* Includes the name that is shown, perhaps more than once. */
static void list_names(const struct pk_namer *namer, const struct pk_resolution *found,
                       pk_symbol_entry_vec *names)
{
    const struct pk_kernel *kernel = &namer->binaries.kernel;
    if (!found->function.name || found->function.is_stub)
        return;
    if (found->owner->in_kernel && kernel->list)
        pk_kernel_names(kernel, found->function.start, names);
    else if (found->program)
        pk_symbols_names(&found->program->symbols, found->function.start + found->link_bias, names);
}

/* Good until the namer spells another. */
static const char *spell_name(struct pk_namer *namer, const struct pk_resolution *found,
                              const char *name)
{
    struct pk_resolution renamed = *found;
    renamed.function.name = name;
    namer->scratch.text.count = 0;
    pk_spell_function(&renamed, &namer->scratch);
    return pk_output_string(&namer->scratch);
}

/*
 * A symbol table does not say whether a name was given to a function of its own. C programmers make
 * their aliases weak or obsolete, or begin them with an underscore; gcc gives its own a suffix.
 */
static bool seems_a_function_of_its_own(const struct pk_symbol_entry *entry)
{
    const char *name = entry->name;
    if (entry->is_unsized || entry->is_obsolete || strstr(name, ".localalias"))
        return false;
    return *name == '_' ? name[1] == 'Z' || name[1] == 'R' : entry->binding != STB_WEAK;
}

/* As mmap and mmap64, which a program that links them statically has as two local names. */
static bool differ_in_offset_size(const char *first, const char *second)
{
    while (*first && *first == *second) {
        first++;
        second++;
    }
    return strcmp(*first ? first : second, "64") == 0 && !(*first && *second);
}

void pk_namer_write_aliases(struct pk_namer *namer, const struct pk_resolution *found,
                            uint32_t symbol)
{
    PK_CLEANUP(pk_vec_free) pk_symbol_entry_vec names = {0};
    list_names(namer, found, &names);
    bool has_others = false, shown_is_own = false;
    pk_vec_each(entry, &names) {
        has_others |= strcmp(entry->name, found->function.name) != 0;
        shown_is_own |= entry->name == found->function.name && seems_a_function_of_its_own(entry);
    }
    if (!has_others)
        return;
    pk_vec_each(entry, &names) {
        uint32_t name = pk_writer_string(namer->writer, spell_name(namer, found, entry->name));
        bool folded = shown_is_own && seems_a_function_of_its_own(entry) &&
                      strcmp(entry->name, found->function.name) != 0 &&
                      !differ_in_offset_size(entry->name, found->function.name);
        pk_writer_alias(namer->writer, &(struct pk_alias){symbol, name, folded});
    }
}

bool pk_namer_is_called(struct pk_namer *namer, const struct pk_resolution *found,
                        const char *wanted)
{
    PK_CLEANUP(pk_vec_free) pk_symbol_entry_vec names = {0};
    list_names(namer, found, &names);
    pk_vec_each(entry, &names)
        if (pk_name_matches(spell_name(namer, found, entry->name), wanted))
            return true;
    return false;
}

#include "recorder/probes/kernel_functions.h"

#include <errno.h>

#include "format/support/scanner.h"
#include "readers/elf/demangle.h"
#include "readers/symbols/kallsyms.h"
#include "recorder/probes/functions.h"
#include "recorder/probes/operands.h"
#include "recorder/system/system_files.h"

static void add_function(struct pk_probe_list *list, const char *symbol, const char *name)
{
    const struct pk_calling_convention *convention = pk_calling_convention(false);
    PK_AUTO_FREE char *return_name = pk_format("%s" PK_RETURN_SUFFIX, name);
    struct pk_probe *returns =
        pk_probe_list_get(list, PK_PROBE_KERNEL_RETURN, PK_PROBE_SYSTEM, return_name);
    struct pk_probe *entry = pk_probe_list_get(list, PK_PROBE_KERNEL_ENTRY, PK_PROBE_SYSTEM, name);
    pk_vec_each(site, &entry->sites)
        if (!strcmp(site->kernel_symbol, symbol))
            return;
    struct pk_probe_site site = {.kernel_symbol = pk_arena_strdup(&list->arena, symbol),
                                 .values = {{.fetch = "$retval"}}};
    returns->value_count = 1;
    pk_vec_push(&returns->sites, site);
    for (size_t i = 0; i < PK_CALL_ARGUMENTS; i++)
        site.values[i].fetch = convention->arguments[i];
    entry->value_count = PK_CALL_ARGUMENTS;
    pk_vec_push(&entry->sites, site);
}

/* Each line reads: ADDRESS TYPE NAME [MODULE]. The names are cut out of `list` in place. */
static void list_functions(char *list, pk_text_vec *symbols)
{
    for (char *line; (line = strsep(&list, "\n"));) {
        strsep(&line, " ");
        const char *type = strsep(&line, " "), *symbol = strsep(&line, "\t");
        /* Padding has symbols too, and a function's cold and split parts are not calls of it. */
        if (symbol && strchr("tTwW", *type) && !strstr(symbol, "__pfx_") &&
            !strstr(symbol, "__cfi_") && !strstr(symbol, ".cold") && !strstr(symbol, ".part"))
            pk_vec_push(symbols, symbol);
    }
}

struct pk_error *pk_probe_kernel_functions(struct pk_probe_list *list, const char *wanted)
{
    PK_AUTO_FREE char *text = pk_system_text(PK_KALLSYMS_OF_THIS_KERNEL);
    if (!text)
        return pk_fail_errno(errno, "cannot read " PK_KALLSYMS_OF_THIS_KERNEL);
    PK_CLEANUP(pk_vec_free) pk_text_vec symbols = {0};
    list_functions(text, &symbols);
    size_t count = 0;
    pk_vec_each(symbol, &symbols) {
        if (!pk_name_matches(*symbol, wanted))
            continue;
        if (++count > PK_MOST_PROBED_NAMES)
            return pk_fail("%s names over %d of the kernel's functions; narrow it", wanted,
                           PK_MOST_PROBED_NAMES);
        PK_AUTO_FREE char *name = pk_format("%.*s", (int)strcspn(*symbol, "."), *symbol);
        add_function(list, *symbol, name);
    }
    if (count)
        return NULL;
    struct pk_near_names near = {.wanted = wanted};
    pk_vec_each(symbol, &symbols)
        pk_near_names_offer(&near, *symbol);
    PK_CLEANUP(pk_output_deinit) struct pk_output names = PK_OUTPUT_IN_MEMORY;
    pk_near_names_print(&near, &names);
    return pk_fail("the kernel has no function %s, or has inlined it; near names: %s", wanted,
                   pk_output_string(&names));
}

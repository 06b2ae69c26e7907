#include "readers/process/linked.h"

#include "readers/symbols/namer_state.h"

bool pk_binary_is_among(const pk_binary_vec *binaries, const struct pk_binary *binary)
{
    pk_vec_each(item, binaries)
        if (*item == binary)
            return true;
    return false;
}

/* A library is asked for as "libz.so.1", and mapped as "libz.so.1.2.13". */
static void add_named(pk_binary_vec *binaries, const struct pk_space *space, const char *name)
{
    pk_vec_each(mapping, &space->mappings)
        if (*name && !strncmp(basename(mapping->binary->path), name, strlen(name)) &&
            !pk_binary_is_among(binaries, mapping->binary))
            pk_vec_push(binaries, mapping->binary);
}

static void add_needed(pk_binary_vec *binaries, const struct pk_space *space,
                       const struct pk_elf_file *file)
{
    struct pk_elf_section section;
    if (!pk_elf_file_section(file, ".dynamic", &section))
        return;
    Elf_Data *data = elf_getdata(section.handle, NULL);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == DT_NEEDED)
            add_named(
                binaries, space,
                basename(elf_strptr(file->elf, section.header.sh_link, entry.d_un.d_val) ?: ""));
}

void pk_list_linked(struct pk_namer *namer, const struct pk_process *process, pk_binary_vec *linked)
{
    static const char *const always[] = {"libc.so", "libc-2.", "ld-"};
    if (process->activity.program)
        pk_vec_push(linked, process->activity.program);
    for (size_t i = 0; i < linked->count; i++) {
        const struct pk_program *program = pk_binaries_load(&namer->binaries, linked->items[i]);
        if (program)
            add_needed(linked, &process->space, program->file);
    }
    for (size_t i = 0; i < PK_COUNT(always); i++)
        add_named(linked, &process->space, always[i]);
}

#include "recorder/probes/usdt.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "format/command/notes.h"
#include "format/support/scanner.h"
#include "recorder/probes/operands.h"

enum {
    NT_STAPSDT = 3
};

struct note {
    uint64_t address, semaphore; /* the latter 0 if there is none */
    const char *provider, *name, *arguments;
};
typedef PK_VEC(struct note) note_vec;

static const char *take_string(struct pk_bytes *rest)
{
    const char *text = rest->data;
    size_t size = strnlen(text, rest->size);
    if (size == rest->size)
        return NULL;
    *rest = pk_text_after(*rest, size + 1);
    return text;
}

/* A note has the probe's address, that of .stapsdt.base and the semaphore's, and three strings. */
static void read_notes(const struct pk_elf_file *file, note_vec *notes)
{
    struct pk_elf_section section, base;
    Elf_Data *data = pk_elf_file_section(file, ".note.stapsdt", &section)
                         ? pk_section_data(section.handle)
                         : NULL;
    bool has_base = pk_elf_file_section(file, ".stapsdt.base", &base);
    GElf_Nhdr header;
    uint64_t words[3];
    for (size_t at = 0, owner, body;
         data && (at = gelf_getnote(data, at, &header, &owner, &body));) {
        if (header.n_type != NT_STAPSDT || header.n_descsz < sizeof words)
            continue;
        struct pk_bytes rest = {(const char *)data->d_buf + body, header.n_descsz};
        memcpy(words, rest.data, sizeof words);
        rest = pk_text_after(rest, sizeof words);
        uint64_t moved = has_base ? base.header.sh_addr - words[1] : 0; /* by prelink */
        struct note note = {words[0] + moved, .semaphore = words[2] ? words[2] + moved : 0};
        note.provider = take_string(&rest);
        note.name = take_string(&rest);
        note.arguments = take_string(&rest);
        if (note.arguments)
            pk_vec_push(notes, note);
    }
}

/* ---- Arguments ---- */

/* The address of a variable; 0 when no symbol has the name, or several do. */
static uint64_t find_variable(const struct pk_elf_file *file, struct pk_bytes name)
{
    uint64_t address = 0;
    for (struct pk_elf_section table = {0}; file && pk_elf_file_next_section(file, &table);) {
        if (table.header.sh_type != SHT_SYMTAB && table.header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *data = pk_section_data(table.handle);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
            const char *text = pk_elf_file_string(file, table.header.sh_link, symbol.st_name);
            if (!text || !symbol.st_value || !pk_text_is(name, text))
                continue;
            if (address && address != symbol.st_value)
                return 0;
            address = symbol.st_value;
        }
    }
    return address;
}

/* Of "name(%rip)", "8+name(%rip)" or "name+8(%rip)". The kernel counts from the site's offset. */
static const char *fetch_variable(struct pk_bytes operand, const struct pk_program *program,
                                  const struct pk_probe_site *site, struct pk_arena *arena)
{
    if (!pk_text_ends(operand, "(%rip)"))
        return NULL;
    uint64_t address = 0, distance = 0, number;
    for (struct pk_bytes sum = pk_text_before(operand, operand.size - strlen("(%rip)"));
         sum.size;) {
        struct pk_bytes term = pk_text_take_until(&sum, '+');
        if (pk_text_decimal(term, &number))
            distance += number;
        else
            address = find_variable(program->debug ? program->debug : program->file, term);
    }
    PK_AUTO_FREE char *fetch =
        pk_format("@+%" PRId64, (int64_t)(address + distance - site->address + site->offset));
    return address ? pk_arena_strdup(arena, fetch) : NULL;
}

/* Blanks part them, except inside arm64's brackets. */
static struct pk_bytes take_argument(struct pk_bytes *rest)
{
    struct pk_bytes argument = pk_text_take_field(rest);
    while (pk_text_has(argument, '[') && !pk_text_has(argument, ']') && pk_text_trim(*rest).size) {
        struct pk_bytes more = pk_text_take_field(rest);
        argument = pk_text_between(argument.data, more.data + more.size);
    }
    return argument;
}

/* Each reads SIZE@OPERAND, with a negative size if it is signed. */
static void read_arguments(const struct note *note, const struct pk_program *program,
                           struct pk_probe *probe, struct pk_probe_site *site,
                           struct pk_arena *arena)
{
    struct pk_bytes rest = pk_text_of(note->arguments);
    for (unsigned i = 0; i < PK_MOST_PROBE_VALUES && pk_text_trim(rest).size; i++) {
        struct pk_bytes operand = take_argument(&rest);
        struct pk_scanner text = pk_scanner_over(operand);
        int64_t size;
        if (pk_scanner_integer(&text, &size) && pk_scanner_take(&text, "@") && size >= -8 &&
            size <= 8)
            operand = pk_scanner_rest(&text);
        else
            size = -8;
        struct pk_probe_value *value = &site->values[i];
        value->type = (struct pk_integer_type){.size = (uint8_t)labs(size), .is_signed = size < 0};
        value->fetch = pk_operand_fetch(operand, arena);
        if (!value->fetch)
            value->fetch = fetch_variable(operand, program, site, arena);
        if (!value->fetch)
            pk_note("the kernel cannot read argument %u of %s:%s, which is at %.*s; it is left "
                    "out",
                    i + 1, note->provider, note->name, (int)operand.size, operand.data);
        probe->value_count = PK_MAX(probe->value_count, i + 1);
        probe->unread_values |= (uint32_t)!value->fetch << i;
        probe->unsigned_values |= (uint32_t)(size == 8) << i;
        probe->unsigned_values &= ~probe->unread_values;
    }
}

/* ---- Names ---- */

/* DTrace writes query-start for query__start. */
static bool is_wanted(const struct note *note, const char *wanted)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output pattern = PK_OUTPUT_IN_MEMORY;
    pk_output_text(&pattern, strchr(wanted, ':') ? "" : "*:");
    for (const char *at = wanted; *at; at++)
        if (*at == '-' && !strchr(wanted, '['))
            pk_output_text(&pattern, "__");
        else
            pk_output_char(&pattern, *at);
    PK_AUTO_FREE char *name = pk_format("%s:%s", note->provider, note->name);
    return fnmatch(pk_output_string(&pattern), name, 0) == 0;
}

void pk_probe_usdt(struct pk_probe_list *list, const struct pk_probe_object *object,
                   const char *wanted, bool *found)
{
    const struct pk_elf_file *file = object->program->file;
    PK_CLEANUP(pk_vec_free) note_vec notes = {0};
    read_notes(file, &notes);
    pk_vec_each(note, &notes) {
        struct pk_probe_site site = {0};
        if (!is_wanted(note, wanted) || !pk_probe_site_locate(&site, object, note->address))
            continue;
        if (note->semaphore && !pk_elf_file_offset(file, note->semaphore, &site.semaphore_offset))
            pk_note("the semaphore of %s:%s is not in the file, so the probe may never fire",
                    note->provider, note->name);
        PK_AUTO_FREE char *system = pk_format("sdt_%s", note->provider);
        struct pk_probe *probe = pk_probe_list_get(list, PK_PROBE_STATIC, system, note->name);
        read_arguments(note, object->program, probe, &site, &list->arena);
        pk_probe_add_site(probe, &site);
        *found = true;
    }
}

void pk_offer_usdt_names(const struct pk_probe_object *object, struct pk_near_names *near,
                         struct pk_arena *arena)
{
    PK_CLEANUP(pk_vec_free) note_vec notes = {0};
    read_notes(object->program->file, &notes);
    pk_vec_each(note, &notes) {
        PK_AUTO_FREE char *name = pk_format("%s:%s", note->provider, note->name);
        pk_near_names_offer(near, pk_arena_strdup(arena, name));
    }
}

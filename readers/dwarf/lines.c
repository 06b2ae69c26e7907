#include "readers/dwarf/lines.h"

#include <dwarf.h>

#include "format/command/library.h"
#include "format/support/arena.h"
#include "format/support/hash.h"
#include "format/support/map.h"
#include "readers/dwarf/dwarf_file.h"
#include "readers/dwarf/dwarf_names.h"
#include "readers/dwarf/line_table.h"
#include "readers/dwarf/package.h"

enum {
    MAX_NESTING = 512,
    /* What libdw keeps until the end, as measured. */
    BYTES_A_UNIT = 2 << 10,
    BYTES_A_READ_UNIT = 16 << 10,
};

/* An inlined call. Scope 0 of a function is the function itself. */
struct scope {
    Dwarf_Die die;
    uint32_t parent;
    const char *name;                  /* set with `call` on first use */
    const struct pk_source_link *call; /* where the parent calls it */
};

struct function {
    Dwarf_Die die;
    PK_VEC(struct scope) scopes;
    pk_interval_vec extents; /* values index `scopes`; a scope's come before its children's */
};

/* How far a unit has been searched for functions. */
enum depth {
    UNSEARCHED,
    NAMESPACES,
    EVERYTHING, /* classes and functions too, where GCC puts closures */
};

struct unit {
    Dwarf_Die die;  /* has the line table */
    Dwarf_Die tree; /* has the functions; in another file under split DWARF */
    enum depth depth;
    struct pk_line_table table;
    PK_VEC(struct function) functions;
    pk_interval_vec extents; /* values index `functions` */
};

struct pk_lines {
    struct pk_dwarf_file main, supplement;
    struct pk_package *package; /* or NULL */
    struct pk_line_sections sections;
    PK_VEC(struct unit) units;
    pk_interval_vec extents; /* values index `units` */
    struct pk_map paths;     /* by the address of a line table's entry */
    struct pk_map names;     /* by the address of the inlined function's entry */
    struct pk_map links;     /* by the hash of their fields */
    struct pk_arena arena;
    struct pk_output scratch;
    size_t table_bytes; /* of units, functions and line tables */
};

/* Returns whether `die` has code. Linkers move the code that they drop to address 0 or 1. */
static bool add_extents(pk_interval_vec *extents, Dwarf_Die *die, size_t value)
{
    size_t count = extents->count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1)
            pk_intervals_add(extents, start, end, (uint32_t)value);
    return extents->count > count;
}

static bool next_unit(Dwarf *dwarf, Dwarf_CU **cu, Dwarf_Die *die)
{
    return PK_CHECK_MEMORY(dwarf_get_units(dwarf, *cu, cu, NULL, NULL, die, NULL) == 0);
}

/* Otherwise libdw makes each on the first reference to it, where a failure looks like no name. */
static void load_units(Dwarf *dwarf)
{
    for (Dwarf_CU *cu = NULL; next_unit(dwarf, &cu, NULL);)
        continue;
}

/* .debug_aranges cannot serve here: Clang leaves its units out of it. */
static void index_units(struct pk_lines *lines)
{
    Dwarf_Die die;
    for (Dwarf_CU *cu = NULL; next_unit(lines->main.dwarf, &cu, &die);)
        if (add_extents(&lines->extents, &die, lines->units.count))
            pk_vec_push(&lines->units, (struct unit){.die = die, .tree = die});
    pk_intervals_sort(&lines->extents);
}

struct pk_lines *pk_lines_create(const struct pk_elf_file *file,
                                 const struct pk_elf_file *supplement,
                                 const struct pk_elf_file *package)
{
    struct pk_lines *lines = PK_NEW(struct pk_lines);
    lines->scratch = PK_OUTPUT_IN_MEMORY;
    pk_dwarf_file_open(&lines->main, file, PK_DWARF_FOR_LINES);
    if (!lines->main.dwarf)
        return lines;
    pk_dwarf_file_open(&lines->supplement, supplement, PK_DWARF_FOR_LINES);
    lines->package = pk_package_create(package, &lines->main);
    PK_EXPECT_UNCHECKED_ALLOCATIONS();
    if (lines->supplement.dwarf) {
        dwarf_setalt(lines->main.dwarf, lines->supplement.dwarf);
        load_units(lines->supplement.dwarf);
    }
    lines->sections = (struct pk_line_sections){pk_dwarf_file_section(&lines->main, "line"),
                                                pk_dwarf_file_section(&lines->main, "line_str"),
                                                pk_dwarf_file_section(&lines->main, "str"),
                                                file->header.e_ident[EI_DATA] == ELFDATA2MSB};
    index_units(lines);
    lines->table_bytes = lines->units.count * BYTES_A_UNIT;
    return lines;
}

static void forget_functions(struct unit *unit)
{
    pk_vec_each(function, &unit->functions) {
        pk_vec_free(&function->scopes);
        pk_vec_free(&function->extents);
    }
    pk_vec_free(&unit->functions);
    pk_vec_free(&unit->extents);
}

void pk_lines_destroy(struct pk_lines *lines)
{
    if (!lines)
        return;
    pk_vec_each(unit, &lines->units) {
        forget_functions(unit);
        pk_line_table_deinit(&unit->table);
    }
    pk_vec_free(&lines->units);
    pk_vec_free(&lines->extents);
    pk_map_deinit(&lines->paths);
    pk_map_deinit(&lines->names);
    pk_map_deinit(&lines->links);
    pk_arena_deinit(&lines->arena);
    pk_output_deinit(&lines->scratch);
    pk_package_destroy(lines->package);
    pk_dwarf_file_close(&lines->main);
    pk_dwarf_file_close(&lines->supplement);
    free(lines);
}

size_t pk_lines_shrink(const struct pk_lines *lines)
{
    size_t slots = lines->paths.capacity + lines->names.capacity + lines->links.capacity;
    return pk_dwarf_file_shrink(&lines->main) + pk_dwarf_file_shrink(&lines->supplement) +
           pk_package_shrink(lines->package) + lines->table_bytes + lines->arena.used +
           slots * sizeof(struct pk_map_slot);
}

/* ---- Functions of a unit ---- */

static const char *text_of(Dwarf_Die *die, unsigned attribute_name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, attribute_name, &attribute));
}

static bool number_of(Dwarf_Die *die, unsigned attribute_name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, attribute_name, &attribute), number) == 0;
}

static bool would_block(const char *folder, const char *name)
{
    PK_AUTO_FREE char *path = pk_format("%s/%s", *name == '/' ? "" : folder, name);
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* libdw opens a .dwo itself, beside the debug file or in the compiler's folder. */
static bool find_dwo(const struct pk_lines *lines, Dwarf_Die *skeleton, const char *name,
                     Dwarf_Die *split)
{
    const char *built_in = text_of(skeleton, DW_AT_comp_dir) ?: "";
    const char *path = lines->main.file->path;
    PK_AUTO_FREE char *beside = pk_format("%.*s.", (int)(basename(path) - path), path);
    PK_AUTO_FREE char *below = pk_format("%s/%s", *built_in == '/' ? "" : beside, built_in);
    PK_AUTO_FREE char *package = pk_format("%s.dwp", basename(path));
    return !would_block(beside, name) && !would_block(below, name) &&
           !would_block(beside, package) &&
           PK_CHECK_MEMORY(dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) ==
                               0 &&
                           split->addr);
}

static void join_split_unit(const struct pk_lines *lines, struct unit *unit)
{
    const char *name =
        text_of(&unit->die, DW_AT_dwo_name) ?: text_of(&unit->die, DW_AT_GNU_dwo_name);
    Dwarf_Die split;
    bool is_packed = name && lines->package && pk_package_find(lines->package, &unit->die, &split);
    if (!is_packed && !(name && find_dwo(lines, &unit->die, name, &split)))
        return;
    unit->tree = split;
    dwarf_new_oom_handler(dwarf_cu_getdwarf(split.cu), pk_out_of_memory);
}

static void add_functions(struct unit *unit, Dwarf_Die *parent, unsigned nesting)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && add_extents(&unit->extents, &die, unit->functions.count))
            pk_vec_push(&unit->functions, (struct function){.die = die});
        bool is_namespace = tag == DW_TAG_namespace || tag == DW_TAG_module;
        if ((is_namespace || unit->depth == EVERYTHING) && nesting < MAX_NESTING)
            add_functions(unit, &die, nesting + 1);
    }
}

static void begin_unit(struct pk_lines *lines, struct unit *unit)
{
    join_split_unit(lines, unit);
    Dwarf_Word offset;
    if (number_of(&unit->die, DW_AT_stmt_list, &offset))
        pk_line_table_init(&unit->table, &lines->sections, offset);
    lines->table_bytes +=
        BYTES_A_READ_UNIT + unit->table.files.count * sizeof(struct pk_line_file) +
        unit->table.stops.count * (sizeof(struct pk_line_stop) + sizeof(struct pk_interval));
}

static struct function *find_function(struct pk_lines *lines, struct unit *unit, uint64_t address)
{
    const struct pk_interval *span;
    while (!(span = pk_intervals_find(&unit->extents, address)) && unit->depth != EVERYTHING) {
        if (unit->depth == UNSEARCHED)
            begin_unit(lines, unit);
        unit->depth++;
        forget_functions(unit);
        add_functions(unit, &unit->tree, 0);
        pk_intervals_sort(&unit->extents);
    }
    return span ? &unit->functions.items[span->value] : NULL;
}

/* ---- Inlined calls of a function ---- */

static void add_scopes(struct function *function, Dwarf_Die *parent, uint32_t scope,
                       unsigned nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING)
        return;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        uint32_t index = (uint32_t)function->scopes.count;
        if (tag == DW_TAG_inlined_subroutine) {
            add_extents(&function->extents, &die, index);
            pk_vec_push(&function->scopes, (struct scope){.die = die, .parent = scope});
            add_scopes(function, &die, index, nesting + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                   tag == DW_TAG_catch_block) {
            add_scopes(function, &die, scope, nesting + 1);
        }
    }
}

static uint32_t innermost_scope(struct pk_lines *lines, struct function *function, uint64_t address)
{
    if (!function->scopes.count) {
        pk_vec_extend(&function->scopes, 1);
        add_scopes(function, &function->die, 0, 0);
        lines->table_bytes += function->scopes.capacity * sizeof(struct scope) +
                              function->extents.capacity * sizeof(struct pk_interval);
    }
    for (size_t i = function->extents.count; i--;)
        if (pk_interval_holds(&function->extents.items[i], address))
            return function->extents.items[i].value;
    return 0;
}

/* ---- Chains ---- */

static char *join_path(const char *built_in, const struct pk_line_file *file)
{
    const char *folder = *file->name == '/' ? NULL : file->folder ?: built_in;
    if (!folder)
        return pk_strdup(file->name);
    bool is_below = *folder != '/' && built_in && *built_in == '/';
    return is_below ? pk_format("%s/%s/%s", built_in, folder, file->name)
                    : pk_format("%s/%s", folder, file->name);
}

static const char *path_of(struct pk_lines *lines, struct unit *unit, uint64_t number)
{
    const struct pk_line_file *file =
        number < unit->table.files.count ? &unit->table.files.items[number] : NULL;
    if (!file || !file->name)
        return NULL;
    const char *path = pk_map_get_pointer(&lines->paths, (uintptr_t)file);
    if (path)
        return path;
    PK_AUTO_FREE char *joined = join_path(text_of(&unit->die, DW_AT_comp_dir), file);
    path = pk_arena_strdup(&lines->arena, joined);
    pk_map_put_pointer(&lines->paths, (uintptr_t)file, path);
    return path;
}

static const char *inlined_name(struct pk_lines *lines, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin = *call;
    dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin);
    const char *name = pk_map_get_pointer(&lines->names, (uintptr_t)origin.addr);
    if (name)
        return name;
    lines->scratch.text.count = 0;
    pk_dwarf_function_name(call, &lines->scratch);
    name = pk_arena_strdup(&lines->arena, pk_output_string(&lines->scratch));
    pk_map_put_pointer(&lines->names, (uintptr_t)origin.addr, name);
    return name;
}

const struct pk_source_link *pk_source_link_intern(struct pk_map *links, struct pk_arena *arena,
                                                   struct pk_source_link link)
{
    const uintptr_t fields[] = {(uintptr_t)link.function, (uintptr_t)link.caller,
                                (uintptr_t)link.file, link.line};
    uint64_t key = XXH3_64bits(fields, sizeof fields);
    struct pk_source_link *known = pk_map_get_pointer(links, key);
    if (!known) {
        known = pk_arena_alloc(arena, sizeof *known);
        *known = link;
        pk_map_put_pointer(links, key, known);
    }
    return known;
}

static const struct pk_source_link *link_in(struct pk_lines *lines, const struct scope *scope,
                                            const char *file, uint32_t line)
{
    return pk_source_link_intern(&lines->links, &lines->arena,
                                 (struct pk_source_link){scope->name, file, line, scope->call});
}

static const struct scope *resolve_scope(struct pk_lines *lines, struct unit *unit,
                                         struct function *function, uint32_t index)
{
    struct scope *scope = &function->scopes.items[index];
    if (!index || scope->name)
        return scope;
    Dwarf_Word number;
    Dwarf_Word line = 0;
    const char *file =
        number_of(&scope->die, DW_AT_call_file, &number) ? path_of(lines, unit, number) : NULL;
    number_of(&scope->die, DW_AT_call_line, &line);
    scope->call =
        link_in(lines, resolve_scope(lines, unit, function, scope->parent), file, (uint32_t)line);
    scope->name = inlined_name(lines, &scope->die);
    return scope;
}

static const struct pk_source_link *find_chain(struct pk_lines *lines, uint64_t address)
{
    static const struct scope outermost;
    const struct pk_interval *span = pk_intervals_find(&lines->extents, address);
    if (!span)
        return NULL;
    struct unit *unit = &lines->units.items[span->value];
    struct function *function = find_function(lines, unit, address);
    const struct scope *scope =
        function ? resolve_scope(lines, unit, function, innermost_scope(lines, function, address))
                 : &outermost;
    struct pk_line_row row;
    if (pk_line_table_find(&unit->table, address, &row))
        return link_in(lines, scope, path_of(lines, unit, row.file), row.line);
    return scope->name ? link_in(lines, scope, NULL, 0) : NULL;
}

static bool is_stale(const struct pk_lines *lines)
{
    return pk_elf_file_is_stale(lines->main.file) || pk_elf_file_is_stale(lines->supplement.file);
}

const struct pk_source_link *pk_lines_find(struct pk_lines *lines, uint64_t address)
{
    PK_EXPECT_UNCHECKED_ALLOCATIONS();
    const struct pk_source_link *link = is_stale(lines) ? NULL : find_chain(lines, address);
    return link && is_stale(lines) ? NULL : link;
}

#include "recorder/probes/functions.h"

#include "format/command/notes.h"
#include "format/support/scanner.h"
#include "readers/elf/demangle.h"
#include "recorder/probes/declarations.h"

/* A symbol that the user's name stands for. */
struct match {
    const struct pk_probe_object *object;
    uint64_t start;
    const char *name; /* readable, and without the compiler's suffix */
    enum pk_part_kind kind;
    bool is_clone, is_go, is_obsolete, is_resolver;
    bool is_whole; /* no component of its name was left out */
};
typedef PK_VEC(struct match) match_vec;

/* ---- Names ---- */

/* Where ".isra.0" or the like begins; else the end. */
static const char *suffix_of(const char *linkage)
{
    const char *suffix = strchrnul(linkage, '.');
    while (!pk_is_compiler_suffix(suffix))
        suffix = strchrnul(suffix + 1, '.');
    return suffix;
}

/* A Go program also holds C, which has no dots but the compiler's, and assembly code. */
static bool is_go_name(const char *linkage)
{
    return !pk_text_ends(pk_text_of(linkage), ".abi0") &&
           (strchrnul(linkage, '.') < suffix_of(linkage) ||
            pk_text_starts(pk_text_of(linkage), "main."));
}

/* Lasts until `scratch` is next used. */
static const char *readable_name(const char *linkage, bool is_go, struct pk_output *scratch)
{
    size_t size = is_go ? strlen(linkage)
                        : PK_MIN((size_t)(suffix_of(linkage) - linkage), strcspn(linkage, "@"));
    scratch->text.count = 0;
    pk_output_bytes(scratch, linkage, size);
    if (*linkage == '_') {
        PK_AUTO_FREE char *bare = pk_strdup(pk_output_string(scratch));
        scratch->text.count = 0;
        if (!pk_demangle(bare, scratch))
            pk_output_text(scratch, bare);
    }
    return pk_output_string(scratch);
}

void pk_offer_function_names(const struct pk_probe_object *object, struct pk_near_names *near,
                             struct pk_arena *arena)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output scratch = PK_OUTPUT_IN_MEMORY;
    bool in_go = object->program->go;
    pk_vec_each(entry, &object->program->symbols.entries)
        pk_near_names_offer(
            near,
            pk_arena_strdup(
                arena, readable_name(entry->name, in_go && is_go_name(entry->name), &scratch)));
}

/* ---- Matching ---- */

static enum pk_part_kind kind_of(const char *suffix)
{
    if (strstr(suffix, ".cold") || strstr(suffix, ".__part"))
        return PK_PART_COLD;
    return strstr(suffix, ".part") ? PK_PART_SPLIT : PK_PART_WHOLE;
}

static void find_matches(const struct pk_probe_object *object, const char *wanted,
                         struct pk_arena *arena, match_vec *matches)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output scratch = PK_OUTPUT_IN_MEMORY;
    const struct pk_symbols *symbols = &object->program->symbols;
    bool in_go = object->program->go;
    pk_vec_each(span, &symbols->spans) {
        const struct pk_symbol_entry *entry = &symbols->entries.items[span->value];
        bool is_go = in_go && is_go_name(entry->name), is_exact = !strcmp(entry->name, wanted);
        const char *name = readable_name(entry->name, is_go, &scratch);
        /* A thunk only leads to the function. */
        if (!is_exact && (!pk_name_matches(name, wanted) || strstr(name, "thunk to ")))
            continue;
        const char *suffix = is_go ? "" : suffix_of(entry->name);
        struct match match = {
            .object = object,
            .start = span->start,
            .name = pk_arena_strdup(arena, name),
            .kind = kind_of(suffix),
            .is_clone = strstr(suffix, ".isra") || strstr(suffix, ".constprop") ||
                        strstr(suffix, ".part") || strstr(suffix, ".specialized"),
            .is_go = is_go,
            .is_obsolete = entry->is_obsolete,
            .is_resolver = entry->is_resolver,
            .is_whole = is_exact || (pk_text_starts(pk_text_of(name), wanted) &&
                                     strchr("(<[", name[strlen(wanted)])),
        };
        pk_vec_push(matches, match);
    }
}

/* The shortest of an address's names comes first. */
static int compare_places(const void *first, const void *second)
{
    const struct match *a = first, *b = second;
    int order = PK_COMPARE(a->object->fd, b->object->fd);
    if (!order)
        order = PK_COMPARE(a->start, b->start);
    if (!order)
        order = PK_COMPARE(a->is_obsolete, b->is_obsolete);
    if (!order)
        order = PK_COMPARE(strlen(a->name), strlen(b->name));
    return order ? order : strcmp(a->name, b->name);
}

static int compare_names(const void *first, const void *second)
{
    int order = strcmp(((const struct match *)first)->name, ((const struct match *)second)->name);
    return order ? order : compare_places(first, second);
}

/*
 * A whole name hides those that only end in it, and a function its old versions, which call it.
 * An IFUNC symbol is of the code that picks the function. Each address keeps one name.
 */
static void keep_best(match_vec *matches)
{
    bool has_whole = false, has_current = false, has_function = false;
    pk_vec_each(match, matches) {
        has_whole |= match->is_whole;
        has_current |= !match->is_obsolete;
    }
    pk_vec_sort(matches, compare_places);
    size_t kept = 0;
    pk_vec_each(match, matches) {
        const struct match *last = kept ? &matches->items[kept - 1] : NULL;
        if (match->is_whole == has_whole && !(match->is_obsolete && has_current) &&
            !(last && last->object == match->object && last->start == match->start)) {
            has_function |= !match->is_resolver && match->kind != PK_PART_COLD;
            matches->items[kept++] = *match;
        }
    }
    matches->count = kept;
    kept = 0;
    pk_vec_each(match, matches)
        if (match->is_resolver != has_function)
            matches->items[kept++] = *match;
    matches->count = kept;
    pk_vec_sort(matches, compare_names);
}

static struct pk_error *refuse_resolver(const struct match *match)
{
    return pk_fail("%s in %s only picks one of several versions when it is loaded; probe the one "
                   "that pkreport shows, or all of them with '__%s_*', which takes debug symbols",
                   match->name, match->object->path, match->name);
}

/* ---- Probes ---- */

/* What has been found for one name of the user's. */
struct finding {
    struct pk_probe_list *list;
    const char *wanted;
    match_vec matches;
    size_t name_count;
    PK_VEC(struct pk_declarations) declarations; /* by the object's descriptor */
};

static void finding_deinit(struct finding *finding)
{
    pk_vec_each(declarations, &finding->declarations)
        pk_declarations_deinit(declarations);
    pk_vec_free(&finding->declarations);
    pk_vec_free(&finding->matches);
}

static void read_declarations(struct finding *finding, const struct pk_probe_object *object)
{
    PK_CLEANUP(pk_vec_free) pk_u64_vec entries = {0};
    pk_vec_each(match, &finding->matches)
        if (match->object == object)
            pk_vec_push(&entries, match->start);
    pk_vec_extend(&finding->declarations, (size_t)object->fd + 1);
    if (entries.count)
        pk_declarations_read(&finding->declarations.items[object->fd], object->program,
                             finding->wanted, &entries);
}

static void tell_of_inlining(const struct pk_declarations *declarations, const char *name)
{
    pk_vec_each(function, &declarations->inlined)
        if (!strcmp(function->name, name))
            pk_note("%s is also inlined in %zu place%s, such as %s; those calls are not seen", name,
                    function->copies, function->copies == 1 ? "" : "s", function->caller);
}

static struct pk_function_probes get_probes(struct pk_probe_list *list, const char *name)
{
    PK_AUTO_FREE char *return_name = pk_format("%s" PK_RETURN_SUFFIX, name);
    /* Of two probes on one instruction, the kernel runs the later first. */
    struct pk_function_probes probes;
    probes.jumps = pk_probe_list_get(list, PK_PROBE_JUMP, PK_PROBE_SYSTEM, return_name);
    probes.returns = pk_probe_list_get(list, PK_PROBE_RETURN, PK_PROBE_SYSTEM, return_name);
    probes.entry = pk_probe_list_get(list, PK_PROBE_ENTRY, PK_PROBE_SYSTEM, name);
    probes.jumps->calls = probes.returns->calls = probes.entry->calls;
    probes.entry->value_count = PK_CALL_ARGUMENTS;
    probes.returns->value_count = 1;
    return probes;
}

static bool is_unsigned_word(struct pk_integer_type type)
{
    return type.size == sizeof(uint64_t) && !type.is_signed;
}

/* The matches from `first` to `end` are one function in one file. */
static struct pk_error *add_function(struct finding *finding, const struct match *first,
                                     const struct match *end)
{
    const struct pk_declarations *declarations = &finding->declarations.items[first->object->fd];
    struct pk_probed_code *code = PK_NEW(struct pk_probed_code);
    pk_vec_push(&finding->list->codes, code);
    code->is_go = first->is_go;
    struct pk_signature signature = {0};
    bool has_clones = false, jumps_away = false;
    for (const struct match *match = first; match < end; match++) {
        struct pk_function function = pk_program_function(match->object->program, match->start);
        pk_intervals_add(&code->parts, match->start, function.start + function.size, match->kind);
        has_clones |= match->is_clone;
        if (match->kind == PK_PART_COLD)
            continue;
        pk_vec_push(&code->entries, match->start);
        signature = pk_declarations_signature(declarations, match->start);
    }
    code->own_part_count = code->parts.count;
    if (!code->entries.count)
        return NULL;
    if (code->entries.count > 1 || has_clones) /* they need not have the same arguments */
        memset(signature.arguments, 0, sizeof signature.arguments);

    bool as_typed = finding->name_count == 1 && !strpbrk(finding->wanted, "*?[");
    const char *name = as_typed ? finding->wanted : first->name;
    struct pk_function_probes probes = get_probes(finding->list, name);
    for (size_t i = 0; i < PK_CALL_ARGUMENTS; i++)
        probes.entry->unsigned_values |= (uint32_t)is_unsigned_word(signature.arguments[i]) << i;
    probes.returns->unsigned_values |= is_unsigned_word(signature.result);
    PK_TRY(pk_function_add_sites(first->object, code, &signature, &probes, &finding->list->arena,
                                 &jumps_away));
    tell_of_inlining(declarations, first->name);
    if (has_clones)
        pk_note("the compiler has cloned %s; the clones are probed too, but may have dropped "
                "arguments",
                name);
    if (jumps_away)
        pk_note("%s can end by jumping to another file or through a pointer; such a call is timed "
                "up to the jump, and has no `ret`",
                name);
    return NULL;
}

struct pk_error *pk_probe_functions(struct pk_probe_list *list, const pk_probe_object_vec *files,
                                    const char *wanted, bool *found)
{
    PK_CLEANUP(finding_deinit) struct finding finding = {list, .wanted = wanted};
    match_vec *matches = &finding.matches;
    pk_vec_each(object, files)
        find_matches(*object, wanted, &list->arena, matches);
    keep_best(matches);
    *found = matches->count;
    if (!*found)
        return NULL;
    if (matches->items->is_resolver)
        return refuse_resolver(matches->items);
    const struct match *first = matches->items, *end = first + matches->count;
    for (const struct match *match = first; match < end; match++)
        finding.name_count += match == first || strcmp(match[-1].name, match->name) != 0;
    if (finding.name_count > PK_MOST_PROBED_NAMES)
        return pk_fail("%s names %zu functions, from %s to %s; narrow it to at most %d", wanted,
                       finding.name_count, first->name, end[-1].name, PK_MOST_PROBED_NAMES);
    pk_vec_each(object, files)
        read_declarations(&finding, *object);
    for (const struct match *next = first; first < end; first = next) {
        while (next < end && next->object == first->object && !strcmp(next->name, first->name))
            next++;
        if (next < end && !strcmp(next->name, first->name))
            pk_note("%s is probed in both %s and %s; to choose, give FILE:%s", first->name,
                    first->object->path, next->object->path, wanted);
        PK_TRY(add_function(&finding, first, next));
    }
    return NULL;
}

struct pk_error *pk_refuse_inlined(const struct pk_probe_object *object, const char *wanted)
{
    PK_CLEANUP(pk_declarations_deinit) struct pk_declarations declarations = {0};
    pk_declarations_read(&declarations, object->program, wanted, &(pk_u64_vec){0});
    const struct pk_inlined_function *function = declarations.inlined.items;
    if (!function)
        return NULL;
    return pk_fail("%s is inlined everywhere in %s, so it has no calls; probe a caller, such as "
                   "%s, or build it with inlining turned off",
                   function->name, object->path, function->caller);
}

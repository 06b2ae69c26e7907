#include "recorder/probes/probes.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>

#include "format/support/scanner.h"
#include "recorder/events/kernel.h"
#include "recorder/probes/functions.h"
#include "recorder/probes/kernel_functions.h"
#include "recorder/probes/records.h"
#include "recorder/probes/usdt.h"
#include "recorder/tracing/probe_group.h"

enum {
    MOST_KERNEL_CALLS = 4096 /* in progress at once, for each function; the kernel's limit */
};

struct pk_probes {
    struct pk_probe_group group;
    struct pk_probe_objects objects;
    struct pk_probe_list list;
    pk_request_vec requests;
    PK_VEC(int) holders; /* see hold_breakpoints() */
};

/* ---- Finding them ---- */

struct spec {
    char *file; /* or NULL */
    const char *wanted;
    bool is_static;
};

/* C++ has colons in pairs, and in a tag such as [abi:cxx11]. */
static const char *find_separator(const char *text)
{
    for (const char *at = text; *(at += strcspn(at, ":[")) == ':'; at += 2)
        if (at[1] != ':')
            return at;
    return NULL;
}

static struct spec parse_spec(const char *text, struct pk_arena *arena)
{
    struct spec spec = {.wanted = text};
    const char *separator = find_separator(text);
    if (separator && !pk_text_starts(pk_text_of(text), "usdt:")) {
        spec.file = pk_arena_copy(arena, text, (size_t)(separator - text));
        spec.wanted = separator + 1;
    }
    spec.is_static = pk_text_starts(pk_text_of(spec.wanted), "usdt:");
    spec.wanted += spec.is_static ? strlen("usdt:") : 0;
    return spec;
}

/* Adds to `searched` the files that could be opened. */
static struct pk_error *search(struct pk_probes *probes, const struct spec *spec,
                               const pk_probe_object_vec *files, pk_probe_object_vec *searched,
                               bool *found)
{
    PK_CLEANUP(pk_vec_free) pk_probe_object_vec opened = {0};
    pk_vec_each(object, files) {
        struct pk_error *error = pk_probe_object_open(&probes->objects, *object);
        if (error && files != &probes->objects.libraries)
            return error;
        if (!error)
            pk_vec_push(&opened, *object);
        pk_error_free(error);
    }
    pk_vec_append(searched, opened.items, opened.count);
    if (!spec->is_static)
        return pk_probe_functions(&probes->list, &opened, spec->wanted, found);
    pk_vec_each(object, &opened)
        pk_probe_usdt(&probes->list, *object, spec->wanted, found);
    return NULL;
}

static struct pk_error *refuse_missing(const struct spec *spec, const pk_probe_object_vec *searched)
{
    if (!searched->count)
        return pk_fail("no program could be read in which to find %s", spec->wanted);
    PK_CLEANUP(pk_arena_deinit) struct pk_arena arena = {0};
    struct pk_near_names near = {.wanted = spec->wanted};
    pk_vec_each(object, searched)
        (spec->is_static ? pk_offer_usdt_names : pk_offer_function_names)(*object, &near, &arena);
    PK_CLEANUP(pk_output_deinit) struct pk_output names = PK_OUTPUT_IN_MEMORY;
    pk_output_text(&names, near.count ? "; near names: " : "");
    pk_near_names_print(&near, &names);
    const struct pk_probe_object *first = searched->items[0];
    const char *reason = spec->is_static ? ""
                         : first->program->is_stripped && !first->program->go
                             ? " (it is stripped; install its symbols)"
                         : !first->program->with_dwarf ? " (it may be inlined)"
                                                       : "";
    return pk_fail("there is no %s %s in %s%s%s%s%s", spec->is_static ? "static probe" : "function",
                   spec->wanted, first->path, reason, spec->file ? "" : " or its libraries",
                   spec->file ? "" : "; for another file, put FILE: in front",
                   pk_output_string(&names));
}

static struct pk_error *add_spec(struct pk_probes *probes, const char *text)
{
    struct pk_probe_objects *objects = &probes->objects;
    struct spec spec = parse_spec(text, &probes->list.arena);
    if (!*spec.wanted || (spec.file && !*spec.file))
        return pk_fail_usage("--probe takes [FILE:]FUNCTION, [FILE:]usdt:PROVIDER:NAME or "
                             "kernel:FUNCTION, not '%s'",
                             text);
    if (spec.file && !strcmp(spec.file, "kernel")) {
        PK_TRY(pk_probe_group_check(&probes->group, true));
        return pk_probe_kernel_functions(&probes->list, spec.wanted);
    }
    PK_TRY(pk_probe_group_check(&probes->group, false));
    PK_CLEANUP(pk_vec_free) pk_probe_object_vec named = {0};
    PK_CLEANUP(pk_vec_free) pk_probe_object_vec searched = {0};
    if (spec.file)
        PK_TRY(pk_probe_objects_named(objects, spec.file, &named));
    else if (!objects->programs.count && objects->command)
        return pk_fail("cannot find the program %s, in which to probe %s", objects->command, text);
    else if (!objects->programs.count)
        return pk_fail_usage("there is no program in which to find %s; give FILE:%s", text, text);
    bool found = false;
    PK_TRY(search(probes, &spec, spec.file ? &named : &objects->programs, &searched, &found));
    /* A library's function of the same name is not the one that was meant. */
    if (!found && !spec.is_static)
        pk_vec_each(object, &searched)
            PK_TRY(pk_refuse_inlined(*object, spec.wanted));
    if (!found && !spec.file)
        PK_TRY(search(probes, &spec, pk_probe_objects_libraries(objects), &searched, &found));
    return found ? NULL : refuse_missing(&spec, &searched);
}

/* ---- Defining them ---- */

static struct pk_error *define_site(struct pk_probes *probes, const struct pk_probe *probe,
                                    size_t index)
{
    const struct pk_probe_site *site = &probe->sites.items[index];
    PK_CLEANUP(pk_output_deinit) struct pk_output place = PK_OUTPUT_IN_MEMORY;
    /* A descriptor reaches any file: one that is deleted, in a container, or has blanks. */
    if (site->kernel_symbol)
        pk_output_text(&place, site->kernel_symbol);
    else
        pk_output_printf(&place, "/proc/self/fd/%d:0x%" PRIx64, site->fd, site->offset);
    if (site->semaphore_offset)
        pk_output_printf(&place, "(0x%" PRIx64 ")", site->semaphore_offset);
    pk_probe_print_fetches(&place, probe, index);
    PK_AUTO_FREE char *type = probe->kind == PK_PROBE_KERNEL_RETURN
                                  ? pk_format("r%d", MOST_KERNEL_CALLS)
                                  : pk_strdup("p");
    struct pk_error *error =
        pk_probe_group_define(&probes->group, site->kernel_symbol, type, probes->requests.count,
                              pk_output_string(&place));
    return error ? pk_error_wrap(error, "cannot probe %s", site->kernel_symbol ?: probe->name)
                 : NULL;
}

static struct pk_error *define(struct pk_probes *probes, struct pk_probe *probe)
{
    for (size_t i = 0; i < probe->sites.count; i++)
        PK_TRY(define_site(probes, probe, i));
    bool begins = probe->kind == PK_PROBE_ENTRY || probe->kind == PK_PROBE_KERNEL_ENTRY ||
                  probe->kind == PK_PROBE_STATIC;
    struct pk_request model = {.attr.type = PERF_TYPE_TRACEPOINT,
                               .trace = begins ? PK_TRACE_ENTRY : PK_TRACE_EACH,
                               .rewriter = {pk_probe_make_record, probe}};
    uint64_t id;
    PK_TRY(pk_probe_group_event_id(&probes->group, probes->requests.count, &id));
    model.attr.config = id;
    pk_requests_add(&probes->requests, &model, pk_format("%s:%s", probe->system, probe->name));
    return NULL;
}

/*
 * At a switch between related tasks the kernel may swap their events, and when one of them ends it
 * then takes the breakpoints out of the other. An inherited event that reads its count prevents the
 * swap, since Linux 6.12. Before that, an idle event on a CPU keeps them in every process.
 */
static struct pk_error *hold_breakpoints(struct pk_probes *probes)
{
    struct perf_event_attr attr = pk_dummy_attr();
    attr.inherit = 1;
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
    if (probes->requests.count && pk_kernel_takes(&attr)) {
        probes->requests.items->keeps_task = true;
        return NULL;
    }
    pk_vec_each(request, &probes->requests) {
        const struct pk_probe *probe = request->rewriter.context;
        if (probe->sites.items->kernel_symbol)
            continue;
        attr = pk_dummy_attr();
        attr.type = PERF_TYPE_TRACEPOINT;
        attr.config = request->attr.config;
        struct pk_scope scope = {.pid = -1, .cpu = sched_getcpu()};
        int fd = pk_event_open(&attr, scope, -1);
        if (fd < 0)
            return pk_explain_refusal(request, scope, errno);
        pk_vec_push(&probes->holders, fd);
    }
    return NULL;
}

struct pk_error *pk_probes_create(const pk_text_vec *specs, struct pk_probe_scope scope,
                                  struct pk_probes **created)
{
    if (!specs->count)
        return NULL;
    struct pk_probes *probes = *created = PK_NEW(struct pk_probes);
    PK_TRY(pk_probe_group_begin(&probes->group));
    pk_probe_objects_init(&probes->objects, scope.command, scope.pids);
    pk_vec_each(spec, specs)
        PK_TRY(add_spec(probes, *spec));
    pk_probe_objects_trim(&probes->objects);
    pk_vec_each(probe, &probes->list.all)
        if ((*probe)->sites.count)
            PK_TRY(define(probes, *probe));
    return hold_breakpoints(probes);
}

void pk_probes_destroy(struct pk_probes *probes)
{
    if (!probes)
        return;
    pk_vec_each(fd, &probes->holders)
        close(*fd);
    pk_vec_free(&probes->holders);
    pk_probe_group_end(&probes->group);
    pk_probe_objects_deinit(&probes->objects);
    pk_probe_list_deinit(&probes->list);
    pk_requests_deinit(&probes->requests);
    free(probes);
}

const pk_request_vec *pk_probes_requests(const struct pk_probes *probes)
{
    return probes ? &probes->requests : NULL;
}

void pk_probes_describe(const struct pk_probes *probes, struct pk_trace_catalog *catalog)
{
    if (!probes)
        return;
    pk_vec_each(request, &probes->requests) {
        const struct pk_probe *probe = request->rewriter.context;
        PK_CLEANUP(pk_output_deinit) struct pk_output format = PK_OUTPUT_IN_MEMORY;
        pk_probe_print_format(&format, probe, request->attr.config);
        pk_trace_catalog_add_format(catalog, probe->system, pk_text_of(pk_output_string(&format)));
    }
}

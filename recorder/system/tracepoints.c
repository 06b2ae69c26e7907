#include "recorder/system/tracepoints.h"

#include "readers/ftrace/print/event_format.h"
#include "readers/symbols/kallsyms.h"
#include "recorder/system/tracefs.h"

void pk_tracepoints_deinit(struct pk_tracepoints *tracepoints)
{
    if (tracepoints->tracefs)
        pk_tracefs_close(tracepoints->tracefs);
    free(PK_TAKE(tracepoints->tracefs));
    pk_vec_free(&tracepoints->found);
    pk_arena_deinit(&tracepoints->arena);
}

/* The tracers' own events have a format, but cannot be enabled. */
static void find_folders(const struct pk_tracefs *tracefs, const char *system, const char *name,
                         glob_t *found)
{
    PK_AUTO_FREE char *pattern = pk_format("events/%s/%s/enable", system, *name ? name : "*");
    pk_tracefs_glob(tracefs, pattern, found);
}

struct pk_error *pk_tracepoints_find(struct pk_tracepoints *tracepoints, const char *pattern)
{
    if (!*pattern || strpbrk(pattern, "/."))
        return pk_fail_usage("\"%s\" is not a trace event; give SYSTEM:NAME, as in sched:*",
                             pattern);
    if (!tracepoints->tracefs)
        tracepoints->tracefs = PK_NEW(struct pk_tracefs);
    struct pk_tracefs *tracefs = tracepoints->tracefs;
    if (!tracefs->top)
        PK_TRY(pk_tracefs_open(tracefs));
    PK_CLEANUP(globfree) glob_t found = {0};
    PK_AUTO_FREE char *parts = pk_strdup(pattern);
    char *name = parts, *system = strsep(&name, ":");
    find_folders(tracefs, *system ? system : "*", name ? name : "*", &found);
    if (!name && !found.gl_pathc)
        find_folders(tracefs, "*", system, &found);
    if (!found.gl_pathc)
        return pk_fail("no trace event matches %s; pkrec --list shows them", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = pk_arena_strdup(&tracepoints->arena, found.gl_pathv[i] + strlen("events/"));
        struct pk_tracepoint tracepoint = {.system = strsep(&path, "/"), .tracefs = tracefs};
        tracepoint.name = strsep(&path, "/");
        pk_vec_push(&tracepoints->found, tracepoint);
    }
    return NULL;
}

struct pk_error *pk_tracepoints_select(struct pk_tracepoints *tracepoints, const char *selection,
                                       const char **filter)
{
    static const char keyword[] = " if ";
    PK_AUTO_FREE char *patterns = pk_strdup(selection);
    char *end = strstr(patterns, keyword);
    *filter = end ? selection + (end - patterns) + strlen(keyword) : NULL;
    if (end)
        *end = '\0';
    tracepoints->found.count = 0;
    for (char *rest = patterns; rest;)
        PK_TRY(pk_tracepoints_find(tracepoints, strsep(&rest, ",")));
    return NULL;
}

struct pk_error *pk_tracepoint_load(const struct pk_tracepoint *tracepoint,
                                    struct pk_trace_catalog *catalog, uint64_t *id)
{
    PK_AUTO_FREE char *file =
        pk_format("events/%s/%s/format", tracepoint->system, tracepoint->name);
    PK_AUTO_FREE char *format = pk_tracefs_read(tracepoint->tracefs->top, file);
    struct pk_bytes name;
    if (!pk_event_format_identify(pk_text_of(format), &name, id))
        return pk_fail("cannot read %s in tracefs; tracepoints take root", file);
    pk_trace_catalog_add_format(catalog, tracepoint->system, pk_text_of(format));
    return NULL;
}

void pk_tracepoints_describe_kernel(struct pk_trace_catalog *catalog)
{
    pk_trace_catalog_set_kallsyms(catalog, PK_KALLSYMS_OF_THIS_KERNEL);
    PK_CLEANUP(pk_tracefs_close) struct pk_tracefs tracefs = {0};
    pk_error_free(pk_tracefs_open(&tracefs));
    if (!tracefs.top)
        return;
    PK_AUTO_FREE char *strings = pk_tracefs_read(tracefs.top, "printk_formats");
    pk_trace_catalog_add_strings(catalog, pk_text_of(strings));
}

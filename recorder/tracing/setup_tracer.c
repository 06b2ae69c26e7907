/* --ftrace and its function lists. */
#include <errno.h>
#include <inttypes.h>

#include "format/command/output.h"
#include "format/support/scanner.h"
#include "recorder/tracing/journal.h"
#include "recorder/tracing/setup.h"

#define GRAPH "function_graph"

static bool has_graph_options(const struct pk_tracing_options *options)
{
    return options->graph_funcs.count || options->nograph_funcs.count || options->graph_depth;
}

/* As in perf ftrace, function lists alone ask for the graph. NULL for no tracer. */
static const char *tracer_of(const struct pk_tracing_options *options)
{
    if (options->tracer)
        return options->tracer;
    return has_graph_options(options) || options->trace_funcs.count || options->notrace_funcs.count
               ? GRAPH
               : NULL;
}

/* In a function list the kernel takes "f:traceoff" for a command, which would outlast the list. */
static struct pk_error *check_globs(const pk_text_vec *globs)
{
    pk_vec_each(glob, globs)
        if (!**glob || (strchr(*glob, ':') && !strstr(*glob, ":mod:")))
            return pk_fail_usage("\"%s\" is not a function's name, a glob, or GLOB:mod:MODULE",
                                 *glob);
    return NULL;
}

struct pk_error *pk_trace_options_check(const struct pk_tracing_options *options)
{
    const char *tracer = tracer_of(options);
    if (!tracer && !options->events.count)
        return pk_fail_usage("there is nothing to trace; add --ftrace or --ftrace-event");
    if (has_graph_options(options) && strcmp(tracer, GRAPH) != 0)
        return pk_fail_usage(
            "--graph-funcs, --nograph-funcs and --graph-depth need --ftrace " GRAPH);
    PK_TRY(check_globs(&options->trace_funcs));
    return check_globs(&options->notrace_funcs);
}

static bool offers(struct tracefs_instance *instance, const char *tracer)
{
    PK_AUTO_FREE char *tracers = pk_tracefs_read(instance, "available_tracers");
    for (char *rest = tracers; rest;)
        if (!strcmp(strsep(&rest, " \n"), tracer))
            return true;
    return false;
}

static struct pk_error *fail_taken(const char *tracer)
{
    return pk_fail("on this kernel %s depends on the top level of tracefs, which another pkrec is "
                   "using; try again when that has ended",
                   tracer);
}

static struct pk_error *check_top_is_free(const struct pk_trace_session *session,
                                          const char *tracer)
{
    if (pk_trace_session_top_is_taken(session))
        return fail_taken(tracer);
    PK_AUTO_FREE char *current = pk_tracefs_read(session->tracefs.top, "current_tracer");
    PK_AUTO_FREE char *events = pk_tracefs_read(session->tracefs.top, "set_event");
    if (!strcmp(current, "nop\n") && !*events)
        return NULL;
    return pk_fail("this kernel has %s only at the top level of tracefs, where %s; "
                   "turn that off first (see %s there)",
                   tracer, *events ? "events are on" : "a tracer is on",
                   *events ? "set_event" : "current_tracer");
}

struct pk_error *pk_trace_setup_choose_instance(struct pk_trace_setup *setup)
{
    struct pk_trace_session *session = setup->session;
    const char *tracer = tracer_of(setup->options);
    setup->instance = session->instance;
    if (!tracer || offers(session->instance, tracer))
        return NULL;
    if (!offers(session->tracefs.top, tracer))
        return pk_fail(
            "this kernel was built without the %s tracer; --ftrace-event works without it", tracer);
    setup->instance = session->tracefs.top;
    return check_top_is_free(session, tracer);
}

/* One glob a line. The caller frees it. */
static char *as_lines(const pk_text_vec *globs)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output lines = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(glob, globs)
        pk_output_printf(&lines, "%s\n", *glob);
    pk_vec_each(character, &lines.text)
        if (*character == ',' || *character == ' ')
            *character = '\n';
    return pk_strdup(pk_output_string(&lines));
}

/* A file that governs the function_graph of every instance, and is only at the top level. */
static struct pk_error *set_shared(struct pk_trace_setup *setup, const char *file,
                                   const char *lines)
{
    struct pk_trace_setup top = *setup;
    top.instance = setup->session->tracefs.top;
    PK_AUTO_FREE char *value = pk_setting_value(top.instance, file);
    if (!strcmp(value, lines) || !tracefs_file_exists(top.instance, file))
        return NULL;
    if (pk_trace_session_tracer_is_used(setup->session, GRAPH))
        return pk_fail("%s at the top level of tracefs would have to change, but it also governs "
                       "a " GRAPH " trace that is running; try again when that has ended",
                       file);
    return pk_trace_set(&top, file, lines);
}

typedef struct pk_error *setter(struct pk_trace_setup *setup, const char *file, const char *lines);

static struct pk_error *set_functions(struct pk_trace_setup *setup, setter *set, const char *file,
                                      const pk_text_vec *globs, const char *option)
{
    PK_AUTO_FREE char *lines = as_lines(globs);
    struct pk_error *error = set(setup, file, lines);
    if (!error || error->errnum != EINVAL)
        return error;
    pk_error_free(error);
    return pk_fail("%s %s matches no function in tracefs's available_filter_functions", option,
                   globs->count > 1 ? "has a glob that" : globs->items[0]);
}

/* The text must say when, where and in which thread each call was. */
static struct pk_error *set_graph_columns(struct pk_trace_setup *setup)
{
    static const char *const files[] = {"options/funcgraph-abstime", "options/funcgraph-cpu",
                                        "options/funcgraph-proc", "options/funcgraph-duration"};
    for (size_t i = 0; i < PK_COUNT(files); i++) {
        PK_TRY(set_shared(setup, files[i], "1\n"));
        PK_TRY(pk_trace_reset(setup, files[i], "1")); /* newer kernels keep them by instance */
    }
    return NULL;
}

static struct pk_error *set_graph(struct pk_trace_setup *setup)
{
    const struct pk_tracing_options *options = setup->options;
    if (pk_trace_session_top_is_taken(setup->session))
        return fail_taken(GRAPH);
    PK_TRY(set_functions(setup, set_shared, "set_graph_function", &options->graph_funcs,
                         "--graph-funcs"));
    PK_TRY(set_functions(setup, set_shared, "set_graph_notrace", &options->nograph_funcs,
                         "--nograph-funcs"));
    PK_AUTO_FREE char *depth = pk_format("%" PRIu64 "\n", PK_MIN(options->graph_depth, INT32_MAX));
    PK_TRY(set_shared(setup, "max_graph_depth", depth));
    PK_TRY(set_shared(setup, "tracing_thresh", "0\n"));
    return options->text ? set_graph_columns(setup) : NULL;
}

/* Reading a trace of every thread would otherwise fill that trace. */
static struct pk_error *leave_out_recorder(struct pk_trace_setup *setup)
{
    PK_AUTO_FREE char *own_pid = pk_format("%d", getpid());
    return pk_trace_reset(setup, "set_ftrace_notrace_pid",
                          setup->target->tids->count ? "" : own_pid);
}

static struct pk_error *start_tracer(struct pk_trace_setup *setup, const char *tracer)
{
    const struct pk_tracing_options *options = setup->options;
    PK_TRY(pk_trace_reset(setup, "options/function-trace", "1"));
    PK_TRY(pk_trace_set_threads(setup, "set_ftrace_pid", "options/function-fork"));
    PK_TRY(leave_out_recorder(setup));
    PK_TRY(set_functions(setup, pk_trace_set, "set_ftrace_filter", &options->trace_funcs,
                         "--trace-funcs"));
    PK_TRY(set_functions(setup, pk_trace_set, "set_ftrace_notrace", &options->notrace_funcs,
                         "--notrace-funcs"));
    if (!strcmp(tracer, GRAPH))
        PK_TRY(set_graph(setup));
    return pk_trace_set(setup, "current_tracer", tracer);
}

/* Also those of trace_marker, trace_printk() and stack traces, which no option of ours enables. */
static void load_tracer_formats(struct pk_trace_setup *setup)
{
    PK_CLEANUP(globfree) glob_t files = {0};
    pk_tracefs_glob(&setup->session->tracefs, "events/ftrace/*/format", &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        PK_AUTO_FREE char *format = pk_tracefs_read(setup->session->tracefs.top, files.gl_pathv[i]);
        pk_trace_catalog_add_format(setup->catalog, "ftrace", pk_text_of(format));
    }
}

struct pk_error *pk_trace_setup_tracer(struct pk_trace_setup *setup)
{
    load_tracer_formats(setup);
    const char *tracer = tracer_of(setup->options);
    struct pk_error *error = tracer ? start_tracer(setup, tracer) : NULL;
    if (!error || error->errnum != EPERM)
        return error;
    return pk_error_wrap(error,
                         "the %s tracer is not allowed here, as under kernel lockdown or a "
                         "security policy (--ftrace-event may still be)",
                         tracer);
}

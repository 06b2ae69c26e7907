/* The command line of tracing. */
#include "recorder/tracing/tracing.h"

static struct pk_error *parse_tracer(const char *text, void *field)
{
    static const char *const tracers[] = {"function", "function_graph", NULL};
    int index;
    PK_TRY(pk_parse_choice(text, tracers, &index));
    *(const char **)field = tracers[index];
    return NULL;
}

#define FIELD(member) offsetof(struct pk_tracing_options, member)

const struct pk_option pk_tracing_option_table[] = {
    {"ftrace", 0, "TRACER", "trace kernel functions: function or function_graph", parse_tracer,
     FIELD(tracer)},
    {"ftrace-event", 0, "SYS:NAME", "trace these events; a glob, then perhaps ' if FILTER'",
     pk_parse_texts, FIELD(events)},
    {"ftrace-text", 0, NULL, "store the kernel's own text, not raw events", pk_parse_flag,
     FIELD(text)},
    {"trace-funcs", 0, "GLOB", "trace only these functions", pk_parse_texts, FIELD(trace_funcs)},
    {"notrace-funcs", 0, "GLOB", "never trace these functions", pk_parse_texts,
     FIELD(notrace_funcs)},
    {"graph-funcs", 0, "GLOB", "trace only these functions and what they call", pk_parse_texts,
     FIELD(graph_funcs)},
    {"nograph-funcs", 0, "GLOB", "leave out these functions and what they call", pk_parse_texts,
     FIELD(nograph_funcs)},
    {"graph-depth", 0, "N", "trace calls at most N deep", pk_parse_u64, FIELD(graph_depth)},
    {"ftrace-buffer", 0, "KIB", "size of each CPU's trace buffer", pk_parse_u64, FIELD(buffer_kib)},
    {0},
};

void pk_tracing_options_deinit(struct pk_tracing_options *options)
{
    pk_vec_free(&options->events);
    pk_vec_free(&options->trace_funcs);
    pk_vec_free(&options->notrace_funcs);
    pk_vec_free(&options->graph_funcs);
    pk_vec_free(&options->nograph_funcs);
}

bool pk_tracing_requested(const struct pk_tracing_options *options)
{
    return options->tracer || options->events.count || options->text ||
           options->trace_funcs.count || options->notrace_funcs.count ||
           options->graph_funcs.count || options->nograph_funcs.count || options->graph_depth ||
           options->buffer_kib;
}

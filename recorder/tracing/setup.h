/* Turns the options into the settings of a trace buffer. */
#pragma once

#include "readers/ftrace/print/catalog.h"
#include "recorder/tracing/session.h"
#include "recorder/tracing/tracing.h"

struct pk_trace_setup {
    const struct pk_tracing_options *options;
    const struct pk_tracing_target *target;
    struct pk_trace_session *session;
    struct pk_trace_catalog *catalog; /* gets the formats of all that is enabled */

    /* Results. */
    struct tracefs_instance *instance; /* the session's own, or the top level */
    pk_u32_vec cpus;                   /* those traced; the caller frees it */
};

/* Refuses options that contradict each other. */
struct pk_error *pk_trace_options_check(const struct pk_tracing_options *options);

/* Leaves tracing off. */
struct pk_error *pk_trace_setup_apply(struct pk_trace_setup *setup);

/* The parts of that, in the order in which it takes them. */
struct pk_error *pk_trace_setup_choose_instance(struct pk_trace_setup *setup);
struct pk_error *pk_trace_setup_events(struct pk_trace_setup *setup);
struct pk_error *pk_trace_setup_tracer(struct pk_trace_setup *setup);

/* Sets a file of the instance. */
struct pk_error *pk_trace_set(struct pk_trace_setup *setup, const char *file, const char *lines);

/* The same for a default, which a kernel without that file has anyway. */
struct pk_error *pk_trace_reset(struct pk_trace_setup *setup, const char *file, const char *lines);

/* Sets a list of pids to the target's threads, and the option that makes it follow children. */
struct pk_error *pk_trace_set_threads(struct pk_trace_setup *setup, const char *list,
                                      const char *fork_option);

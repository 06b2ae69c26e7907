/* The ftrace half of a recording: a private instance, its buffers, and its clean-up. */
#pragma once

#include "format/command/options.h"

struct pk_tracing_options {
    const char *tracer; /* --ftrace */
    pk_text_vec events; /* --ftrace-event */
    bool text;
    pk_text_vec trace_funcs, notrace_funcs, graph_funcs, nograph_funcs;
    uint64_t graph_depth;
    uint64_t buffer_kib; /* for each CPU; 0 for the default */
};

/* For a group whose target is a struct pk_tracing_options. */
extern const struct pk_option pk_tracing_option_table[];
void pk_tracing_options_deinit(struct pk_tracing_options *options);

/* Whether any tracing option was given. */
bool pk_tracing_requested(const struct pk_tracing_options *options);

struct pk_tracing_target {
    const pk_u32_vec *tids; /* empty for every thread */
    bool follow_children;
    const pk_range_vec *cpus;        /* empty for every CPU */
    const pk_text_vec *taken_events; /* recorded in another way, and so left off */
};

/* Removes what killed recorders left in tracefs. Every pkrec calls it; it is quick and silent. */
void pk_tracing_sweep(void);

struct pk_tracing;

/*
 * Sets up, with tracing off. Call it while the process has one thread, after the workload has
 * been forked: it forks the guardian.
 */
struct pk_error *pk_tracing_create(const struct pk_tracing_options *options,
                                   const struct pk_tracing_target *target,
                                   struct pk_tracing **tracing);

/* Leaves the machine as it was found. Takes NULL. */
void pk_tracing_destroy(struct pk_tracing *tracing);

/* Opens or closes the window. Safe beside pk_tracing_write(). */
struct pk_error *pk_tracing_enable(struct pk_tracing *tracing, bool on);

/* Turns tracing off for good and collects the last pages. Safe beside pk_tracing_write(). */
struct pk_error *pk_tracing_stop(struct pk_tracing *tracing);

/* The sampling half, with which trace records interleave. */
struct pk_tracing_peer {
    /* Writes all its records up to this time. It may end the writer's segment. */
    struct pk_error *(*advance)(void *context, uint64_t until_ns);
    /* The writer's thread id for a tid: a nameless one, if it does not know the thread. */
    uint32_t (*thread)(void *context, int32_t tid);
    /*
     * Whether the launched command had called exec by the last advance. Records until then are
     * the recorder's own doing, and are dropped. NULL when there is no such command.
     */
    bool (*launched)(void *context);
    void *context;
};

/*
 * On the writer's thread: writes the trace records up to `until_ns` on CLOCK_MONOTONIC, advancing
 * the peer before each. A thread of the tracing's own drains the kernel's buffers meanwhile.
 */
struct pk_error *pk_tracing_write(struct pk_tracing *tracing, struct pk_writer *writer,
                                  const struct pk_tracing_peer *peer, uint64_t until_ns);

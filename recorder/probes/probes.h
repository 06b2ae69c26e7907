/* --probe: finds the probes, defines them in the kernel, and asks for their events. */
#pragma once

#include "readers/ftrace/print/catalog.h"
#include "recorder/events/request.h"

struct pk_probes;

/* Where a probe that names no file is sought. */
struct pk_probe_scope {
    const char *command;    /* the first word of the one that is launched, or NULL */
    const pk_u32_vec *pids; /* of the processes attached to */
};

/* `*probes` stays NULL when `specs` is empty, and needs destroying whatever comes of this. */
struct pk_error *pk_probes_create(const pk_text_vec *specs, struct pk_probe_scope scope,
                                  struct pk_probes **probes);

/* Removes them from the kernel. Their events must have been closed. `probes` may be NULL. */
void pk_probes_destroy(struct pk_probes *probes);

/* The tracepoints to sample. They last as long as `probes`, as must their copies. */
const pk_request_vec *pk_probes_requests(const struct pk_probes *probes);

/* Adds the formats of their records. */
void pk_probes_describe(const struct pk_probes *probes, struct pk_trace_catalog *catalog);

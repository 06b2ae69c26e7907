/* From an event's bare name to its type and config, wherever the name is defined. */
#pragma once

#include "readers/ftrace/print/catalog.h"
#include "recorder/events/request.h"

/*
 * Adds the events that `name` stands for: a generic one, rNNN, mem:ADDRESS, one that PMUs name in
 * sysfs, the tracepoints that SYSTEM:NAME matches, or a vendor's name from libpfm4.
 */
struct pk_error *pk_requests_look_up(pk_request_vec *requests, struct pk_trace_catalog *catalog,
                                     const char *name);

static inline bool pk_names_breakpoint(const char *text)
{
    return strncmp(text, "mem:", strlen("mem:")) == 0;
}

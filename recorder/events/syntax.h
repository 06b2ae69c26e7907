/* The argument of -e, in perf's syntax: "cycles:u,{cpu/event=0x3c/,faults}:k,sched:sched_*". */
#pragma once

#include "readers/ftrace/print/catalog.h"
#include "recorder/events/request.h"

/* Adds the events that `text` names, and to `catalog` the formats of its tracepoints. */
struct pk_error *pk_requests_parse(pk_request_vec *requests, struct pk_trace_catalog *catalog,
                                   const char *text);

/* The records of a perf.data: the kernel's, and those that perf and simpleperf put among them. */
#pragma once

#include "readers/perf/file/session.h"

#define PK_PERF_TO_THE_END UINT64_MAX

/* Reads the next `size` bytes of `source` as records. Damage passed over goes to the header. */
struct pk_error *pk_perf_stream_read(struct pk_perf_session *session, struct pk_source *source,
                                     uint64_t size);

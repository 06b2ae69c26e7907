/* One perf.data being converted: hands what its header says, and its records, to the decoder. */
#pragma once

#include "readers/foreign/convert.h"
#include "readers/perf/file/file_map.h"
#include "readers/perf/file/header.h"

struct pk_perf_session {
    const struct pk_conversion *conversion;
    struct pk_perf_header header;
    struct pk_perf_file_map map;
    uint64_t created_unix_ns, written_unix_ns; /* of the file; 0 when unknown */

    struct pk_namer *namer;
    struct pk_perf_decoder *decoder; /* NULL until it is needed */
    size_t events_given, ids_given, build_ids_given, symbols_given;
    bool started;           /* the run's description is final */
    bool unflushed;         /* perf left its last records in its compressor */
    uint64_t last_round_ns; /* the latest time when the round before this one ended */
};

void pk_perf_session_deinit(struct pk_perf_session *session);

/* The decoder, once it has been told all that the header has gained. */
struct pk_perf_decoder *pk_perf_session_decoder(struct pk_perf_session *session);

/* perf has been through all its rings once more. */
struct pk_error *pk_perf_session_end_round(struct pk_perf_session *session);

struct pk_error *pk_perf_session_finish(struct pk_perf_session *session);

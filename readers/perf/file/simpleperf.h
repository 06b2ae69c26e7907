/* What Android's simpleperf adds to perf.data: event names, and the symbols that were hit. */
#pragma once

#include "readers/perf/file/header.h"

enum pk_simpleperf_record {
    PK_SIMPLEPERF_FIRST = 32769, /* from here on the header's misc is the size's high half */
    PK_SIMPLEPERF_KALLSYMS = PK_SIMPLEPERF_FIRST,
    PK_SIMPLEPERF_SPLIT = 32772,
    PK_SIMPLEPERF_SPLIT_END = 32773,
    PK_SIMPLEPERF_EVENT_IDS = 32774,
    PK_SIMPLEPERF_TRACING_DATA = 32777,
};

/* Each reads a whole header section or record body, and fails the cursor if it is malformed. */
void pk_simpleperf_read_facts(struct pk_perf_header *header, struct pk_cursor *input);
void pk_simpleperf_read_files(struct pk_perf_header *header, struct pk_cursor *input);
void pk_simpleperf_read_file_messages(struct pk_perf_header *header, struct pk_cursor *input);
void pk_simpleperf_read_kallsyms(struct pk_perf_header *header, struct pk_cursor *input);
void pk_simpleperf_read_event_ids(struct pk_perf_header *header, struct pk_cursor *input);

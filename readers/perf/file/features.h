/* The optional sections of a perf.data's header, which a pipe carries as records. */
#pragma once

#include "readers/perf/file/header.h"
#include "readers/perf/records/record.h"

enum pk_perf_feature {
    PK_FEATURE_TRACING_DATA = 1,
    PK_FEATURE_BUILD_IDS = 2,
    PK_FEATURE_HOSTNAME = 3,
    PK_FEATURE_KERNEL = 4,
    PK_FEATURE_VERSION = 5,
    PK_FEATURE_ARCH = 6,
    PK_FEATURE_CPU_COUNT = 7,
    PK_FEATURE_CPU_MODEL = 8,
    PK_FEATURE_COMMAND = 11,
    PK_FEATURE_EVENT_NAMES = 12,
    PK_FEATURE_DIRECTORY = 24,
    PK_FEATURE_PMU_CAPABILITIES = 28,
    PK_FEATURE_CLOCK = 29,
    PK_FEATURE_SIMPLEPERF_FILES = 128,
    PK_FEATURE_SIMPLEPERF_FACTS = 129,
    PK_FEATURE_SIMPLEPERF_FILES_2 = 132,
};

bool pk_perf_feature_is_read(uint64_t feature);

/* Does nothing for a feature that is not read. */
struct pk_error *pk_perf_feature_read(struct pk_perf_header *header, uint64_t feature,
                                      struct pk_cursor *input);

/* One entry of the build ID table. */
void pk_perf_read_build_id(struct pk_perf_header *header, struct pk_perf_record *record);

/* All that is left of `input` is tracepoint formats. */
struct pk_error *pk_perf_read_tracing_data(struct pk_perf_header *header, struct pk_cursor *input);

/* The records that perf and simpleperf write themselves, beside the kernel's. */
#pragma once

#include "readers/perf/file/session.h"
#include "readers/perf/records/record.h"

enum pk_perf_own_type {
    PK_PERF_ATTR = PK_PERF_FIRST_OWN,
    PK_PERF_EVENT_TYPE = 65,
    PK_PERF_TRACING_DATA = 66,
    PK_PERF_BUILD_ID = 67,
    PK_PERF_ROUND_END = 68,
    PK_PERF_ID_INDEX = 69,
    PK_PERF_AUXTRACE_INFO = 70,
    PK_PERF_AUXTRACE = 71,
    PK_PERF_THREAD_MAP = 73,
    PK_PERF_CPU_MAP = 74,
    PK_PERF_STAT_CONFIG = 75,
    PK_PERF_STAT = 76,
    PK_PERF_STAT_ROUND = 77,
    PK_PERF_EVENT_UPDATE = 78,
    PK_PERF_TIME_CONVERSION = 79,
    PK_PERF_FEATURE = 80,
    PK_PERF_COMPRESSED = 81,
    PK_PERF_INIT_END = 82,
    PK_PERF_COMPRESSED_2 = 83,
    PK_PERF_BPF_METADATA = 84,
};

/* Any but those that hold other records. The body of tracing data includes its payload. */
struct pk_error *pk_perf_read_own_record(struct pk_perf_session *session,
                                         struct pk_perf_record *record);

/* The fixed parts of the records that a plan's events write. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

struct pk_sample_head {
    struct perf_event_header header;
    uint64_t id, address;
    uint32_t pid, tid;
};

/* The end of every record but a sample. */
struct pk_record_trailer {
    uint32_t pid, tid;
    uint64_t time_ns;
    uint32_t cpu, reserved;
    uint64_t id;
};

struct pk_lost_record {
    struct perf_event_header header;
    uint64_t id, count;
    struct pk_record_trailer trailer;
};

/* The fixed parts of the records that a plan's events write. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

struct pk_sample_head {
    struct perf_event_header header;
    uint64_t id, address;
    int32_t pid, tid;
    uint64_t time_ns;
    uint64_t words[3]; /* the data address if asked for, the CPU, and the period if asked for */
};

static inline uint32_t pk_sample_head_cpu(const struct pk_sample_head *head, uint64_t sample_type)
{
    return (uint32_t)head->words[sample_type & PERF_SAMPLE_ADDR ? 1 : 0];
}

/* Or NULL. */
static inline uint64_t *pk_sample_head_period(struct pk_sample_head *head, uint64_t sample_type)
{
    return sample_type & PERF_SAMPLE_PERIOD ? &head->words[sample_type & PERF_SAMPLE_ADDR ? 2 : 1]
                                            : NULL;
}

/* The end of every record but a sample. */
struct pk_record_trailer {
    uint32_t pid, tid;
    uint64_t time_ns;
    uint32_t cpu, reserved;
    uint64_t id;
};

static inline const struct pk_record_trailer *
pk_record_trailer(const struct perf_event_header *record)
{
    return (const struct pk_record_trailer *)((const char *)record + record->size) - 1;
}

/* A fork or an exit. */
struct pk_task_record {
    struct perf_event_header header;
    int32_t pid, parent_pid, tid, parent_tid;
};

struct pk_comm_record {
    struct perf_event_header header;
    int32_t pid, tid;
    char comm[];
};

struct pk_lost_record {
    struct perf_event_header header;
    uint64_t id, count;
    struct pk_record_trailer trailer;
};

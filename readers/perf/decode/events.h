/* The events of a perf recording, and which of them a record belongs to. */
#pragma once

#include "format/support/map.h"
#include "format/support/vec.h"
#include "readers/perf/decode/decoder.h"
#include "readers/perf/decode/traced.h"
#include "readers/perf/records/record.h"

/* How an event's samples give their user callers. */
enum pk_perf_callers {
    PK_CALLERS_CHAIN, /* in the call chain, if at all */
    PK_CALLERS_STACK_COPY,
    PK_CALLERS_BRANCHES,
};

/* Where a field lies, in words from a sample's start and from another record's end. 0 if absent. */
struct pk_perf_field_offset {
    uint8_t in_sample, in_stamp; /* both count from 1 */
};

struct pk_perf_event_state {
    struct perf_event_attr attr;
    uint32_t in_run; /* its index there, or PK_NO_EVENT */
    bool blocking;
    bool defers;   /* its user call chains come in records of their own */
    bool bpf_wait; /* of perf record --off-cpu */
    enum pk_perf_callers callers;
    uint64_t period; /* of a sample that states none */
    struct pk_perf_field_offset id, time;
    size_t head_size;
    bool only_leaves; /* its samples are written without their callers */
    bool plain;       /* they are written, and hold only a head and perhaps such unwanted callers */
    struct pk_perf_traced_event traced;
};

/* Zeroed, it has no events. */
struct pk_perf_events {
    PK_VEC(struct pk_perf_event_state) list;
    struct pk_map by_id; /* index + 1 */
    uint32_t tracking;
    bool has_bpf_waits;
};

static inline bool pk_perf_is_dummy(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

enum pk_perf_callers pk_perf_callers_of(const struct perf_event_attr *attr);

void pk_perf_events_deinit(struct pk_perf_events *events);

/* Adds the event to the writer's run too. */
uint32_t pk_perf_events_add(struct pk_perf_events *events, struct pk_writer *writer,
                            const struct pk_perf_event *event, bool only_leaves);

/* The index, or PK_NO_EVENT. */
static inline uint32_t pk_perf_events_by_id(const struct pk_perf_events *events, uint64_t id)
{
    return (uint32_t)pk_map_get(&events->by_id, id) - 1;
}

/* The word at `where`, or 0 when the record lacks it. */
static inline __attribute__((always_inline)) uint64_t
pk_perf_field(const struct pk_perf_record *record, struct pk_perf_field_offset where)
{
    struct pk_cursor body = record->body;
    uint64_t skipped = record->type == PERF_RECORD_SAMPLE
                           ? (where.in_sample - (uint64_t)1) * sizeof(uint64_t)
                           : pk_cursor_left(&body) - where.in_stamp * sizeof(uint64_t);
    pk_cursor_take(&body, skipped);
    return pk_cursor_u64(&body);
}

/* The event of a record, or PK_NO_EVENT for a sample whose id is unknown. There must be one. */
static inline uint32_t pk_perf_events_of(const struct pk_perf_events *events,
                                         const struct pk_perf_record *record)
{
    if (events->list.count == 1)
        return 0;
    /* Events that share a recording keep their ids in one place. perf's own records have id 0. */
    uint64_t id = pk_perf_field(record, events->list.items[0].id);
    uint32_t event = id && events->by_id.count ? pk_perf_events_by_id(events, id) : 0;
    return event == PK_NO_EVENT && record->type != PERF_RECORD_SAMPLE ? 0 : event;
}

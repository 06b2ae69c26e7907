#include "readers/perf/file/own_records.h"

#include "format/command/facts.h"
#include "readers/perf/file/features.h"
#include "readers/perf/file/simpleperf.h"

enum {
    UPDATE_OF_NAME = 2
};

static struct pk_error *read_attr(struct pk_perf_header *header, struct pk_cursor *body)
{
    struct pk_cursor ahead = *body;
    pk_cursor_u32(&ahead);
    uint32_t size = pk_cursor_u32(&ahead);
    PK_TRY(pk_perf_header_add_event(header, body, size ? size : PERF_ATTR_SIZE_VER0));
    return pk_perf_header_add_ids(header, (uint32_t)header->events.count - 1, body);
}

static void read_event_update(struct pk_perf_header *header, struct pk_cursor *body)
{
    if (pk_cursor_u64(body) != UPDATE_OF_NAME)
        return;
    uint64_t id = pk_cursor_u64(body);
    const char *name = pk_perf_header_text(header, body, pk_cursor_left(body));
    pk_vec_each(entry, &header->ids)
        if (entry->id == id)
            header->events.items[entry->event].name = name;
}

/* The data follows its size, after padding in perf's record and before padding in simpleperf's. */
static struct pk_error *read_tracing_data(struct pk_perf_header *header, struct pk_cursor *body)
{
    uint32_t size = pk_cursor_u32(body);
    if (pk_cursor_left(body) == size + sizeof(uint32_t) && !*body->at)
        pk_cursor_u32(body);
    struct pk_cursor data = pk_cursor_split(body, size);
    return data.failed ? NULL : pk_perf_read_tracing_data(header, &data);
}

/* A count, and then each thread's id and name. The id is -1 where perf watched whole CPUs. */
static void read_thread_map(struct pk_perf_header *header, struct pk_cursor body)
{
    bool has_tracepoints = false;
    pk_vec_each(event, &header->events)
        has_tracepoints |= event->attr.type == PERF_TYPE_TRACEPOINT;
    if (has_tracepoints && pk_cursor_u64(&body) && (int32_t)pk_cursor_u64(&body) > 0)
        pk_perf_header_add_fact(header, PK_FACT_FOLLOWED, "own");
}

/* What to call records that hold data which is not kept; NULL for bookkeeping. */
static const char *undecoded_name(uint32_t type)
{
    switch (type) {
    case PK_PERF_ID_INDEX:
    case PK_PERF_AUXTRACE_INFO:
    case PK_PERF_CPU_MAP:
    case PK_PERF_TIME_CONVERSION:
    case PK_PERF_INIT_END:
    case PK_PERF_BPF_METADATA:
        return NULL;
    case PK_PERF_AUXTRACE:
        return "hardware trace payloads (Intel PT, CoreSight, SPE)";
    case PK_PERF_STAT_CONFIG:
    case PK_PERF_STAT:
    case PK_PERF_STAT_ROUND:
        return "perf stat records";
    default:
        return type >= PK_SIMPLEPERF_FIRST ? "simpleperf debugging records"
                                           : pk_perf_record_name(type);
    }
}

/* A fault in one of these costs no sample, so it does not stop the reading. */
static struct pk_error *read_description(struct pk_perf_session *session,
                                         struct pk_perf_record *record)
{
    struct pk_perf_header *header = &session->header;
    struct pk_cursor *body = &record->body;
    switch (record->type) {
    case PK_PERF_FEATURE:
        return pk_perf_feature_read(header, pk_cursor_u64(body), body);
    case PK_PERF_TRACING_DATA:
    case PK_SIMPLEPERF_TRACING_DATA:
        PK_TRY(read_tracing_data(header, body));
        break;
    case PK_PERF_EVENT_TYPE:
        pk_perf_header_add_event_type(header, body);
        break;
    case PK_PERF_EVENT_UPDATE:
        read_event_update(header, body);
        break;
    case PK_PERF_THREAD_MAP:
        read_thread_map(header, *body);
        break;
    case PK_PERF_BUILD_ID:
        pk_perf_read_build_id(header, record);
        break;
    case PK_SIMPLEPERF_KALLSYMS:
        pk_simpleperf_read_kallsyms(header, body);
        break;
    case PK_SIMPLEPERF_EVENT_IDS:
        pk_simpleperf_read_event_ids(header, body);
        break;
    default:
        if (undecoded_name(record->type))
            pk_perf_decoder_undecoded(pk_perf_session_decoder(session),
                                      undecoded_name(record->type), 1);
    }
    return pk_cursor_check(body, "a record that describes the recording");
}

struct pk_error *pk_perf_read_own_record(struct pk_perf_session *session,
                                         struct pk_perf_record *record)
{
    if (record->type == PK_PERF_ROUND_END)
        return pk_perf_session_end_round(session);
    if (record->type == PK_PERF_ATTR)
        return read_attr(&session->header, &record->body);
    pk_perf_header_add_damage(&session->header, read_description(session, record));
    return NULL;
}

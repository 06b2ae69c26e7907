#include "readers/perf/decode/events.h"

#include "readers/foreign/units.h"
#include "readers/perf/decode/bpf_waits.h"
#include "readers/perf/records/deferred.h"

#define NS_PER_SECOND UINT64_C(1000000000)

void pk_perf_events_deinit(struct pk_perf_events *events)
{
    pk_vec_free(&events->list);
    pk_map_deinit(&events->by_id);
}

static bool is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static const char *unit_of(const struct pk_perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    uint32_t config = (uint32_t)attr->config; /* on hybrid CPUs the high half names the PMU */
    if (is_clock(attr))
        return "ns";
    if (attr->type == PERF_TYPE_HARDWARE &&
        (config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_REF_CPU_CYCLES))
        return "cycles";
    return pk_unit_of_event(event->name);
}

enum pk_perf_callers pk_perf_callers_of(const struct perf_event_attr *attr)
{
    const uint64_t copies = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
        attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        return PK_CALLERS_BRANCHES;
    return (attr->sample_type & copies) == copies ? PK_CALLERS_STACK_COPY : PK_CALLERS_CHAIN;
}

static uint32_t flags_of(const struct pk_perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    bool dummy = pk_perf_is_dummy(attr);
    bool stacks = event->has_stacks || attr->sample_type & PERF_SAMPLE_CALLCHAIN ||
                  pk_perf_callers_of(attr) != PK_CALLERS_CHAIN ||
                  (pk_perf_is_bpf_wait(event) && attr->sample_type & PERF_SAMPLE_RAW);
    bool all_branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
                        attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY;
    return (event->tracking ? PK_EVENT_TRACKING : 0U) | (dummy ? PK_EVENT_DUMMY : 0U) |
           (attr->exclude_kernel ? PK_EVENT_NO_KERNEL : 0U) |
           (attr->exclude_user ? PK_EVENT_NO_USER : 0U) | (stacks ? PK_EVENT_STACKS : 0U) |
           (all_branches ? PK_EVENT_ALL_BRANCHES : 0U);
}

static uint32_t add_to_run(struct pk_writer *writer, const struct pk_perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    struct pk_event description = {
        .name = event->name,
        .unit = unit_of(event),
        .type = attr->type,
        .config = attr->config,
        .period = attr->freq ? 0 : attr->sample_period,
        .frequency_hz = attr->freq ? attr->sample_freq : 0,
        .sample_type = attr->sample_type,
        .branch_filter = attr->branch_sample_type,
        .flags = flags_of(event),
    };
    return pk_writer_event(writer, &description);
}

static uint64_t implied_period(const struct perf_event_attr *attr)
{
    if (!attr->freq)
        return attr->sample_period;
    return is_clock(attr) && attr->sample_freq ? NS_PER_SECOND / attr->sample_freq : 1;
}

static struct pk_perf_field_offset offset_of(const struct perf_event_attr *attr, uint64_t field,
                                             uint64_t before_in_sample, uint64_t after_in_stamp)
{
    if (!(attr->sample_type & field))
        return (struct pk_perf_field_offset){0};
    int in_sample = 1 + __builtin_popcountll(attr->sample_type & before_in_sample);
    int in_stamp = 1 + __builtin_popcountll(attr->sample_type & after_in_stamp);
    return (struct pk_perf_field_offset){(uint8_t)in_sample,
                                         attr->sample_id_all ? (uint8_t)in_stamp : 0};
}

static void locate_fields(struct pk_perf_event_state *event)
{
    const struct perf_event_attr *attr = &event->attr;
    const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    const uint64_t before_id = before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    event->time = offset_of(attr, PERF_SAMPLE_TIME, before_time, PERF_SAMPLE_ID | after_id);
    event->id = attr->sample_type & PERF_SAMPLE_IDENTIFIER
                    ? offset_of(attr, PERF_SAMPLE_IDENTIFIER, 0, 0)
                    : offset_of(attr, PERF_SAMPLE_ID, before_id, after_id);
}

uint32_t pk_perf_events_add(struct pk_perf_events *events, struct pk_writer *writer,
                            const struct pk_perf_event *event, bool only_leaves)
{
    only_leaves &= event->attr.type != PERF_TYPE_TRACEPOINT && !pk_perf_is_bpf_wait(event);
    uint64_t plain_parts =
        PK_PERF_SAMPLE_HEAD |
        (only_leaves && !pk_perf_defers(&event->attr) ? PERF_SAMPLE_CALLCHAIN : 0);
    bool unwritten = event->unwritten || (event->traced ? event->stack_only : event->blocking);
    struct pk_perf_event_state state = {
        .attr = event->attr,
        .in_run = unwritten ? PK_NO_EVENT : add_to_run(writer, event),
        .blocking = event->blocking,
        .defers = pk_perf_defers(&event->attr),
        .callers = pk_perf_callers_of(&event->attr),
        .period = implied_period(&event->attr),
        .head_size = pk_perf_head_size(&event->attr),
        .only_leaves = only_leaves,
        .plain = !(event->attr.sample_type & ~plain_parts) && !event->blocking,
    };
    if (pk_perf_is_bpf_wait(event)) {
        state.bpf_wait = events->has_bpf_waits = true;
        state.plain = false;
        state.attr.sample_max_stack = PK_PERF_BPF_WAIT_DEPTH;
    }
    locate_fields(&state);
    uint32_t index = (uint32_t)events->list.count;
    if (event->tracking)
        events->tracking = index;
    pk_vec_push(&events->list, state);
    return index;
}

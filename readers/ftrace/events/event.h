/* A tracepoint's event, whether it came as a sample, a raw trace record or a line of text. */
#pragma once

#include <linux/perf_event.h>
#include <string.h>

#include "format/pkd.h"

enum pk_payload_form {
    PK_PAYLOAD_NONE,   /* a sample of a counter, a comment, or what pksym --strip leaves */
    PK_PAYLOAD_RAW,    /* the kernel's bytes, which a format describes */
    PK_PAYLOAD_LINE,   /* ftrace text, with its columns */
    PK_PAYLOAD_FIELDS, /* what perf script prints after the event's name */
};

/* It lasts as long as its batch. */
struct pk_trace_event {
    uint64_t time_ns;
    uint32_t cpu, thread;
    uint32_t event; /* index in the run, or PK_NO_EVENT */
    uint32_t stack; /* or 0 */
    enum pk_payload_form form;
    const char *name; /* "sched:sched_switch"; text may lack the system, or have "" */
    struct pk_bytes payload;
};

/* Without its system. */
static inline const char *pk_event_short_name(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

static inline struct pk_trace_event pk_event_of_trace(const struct pk_run *run,
                                                      const struct pk_trace *trace)
{
    bool is_empty = !trace->payload.size || trace->flags & PK_TRACE_COMMENT;
    return (struct pk_trace_event){
        .time_ns = trace->time_ns,
        .cpu = trace->cpu,
        .thread = trace->thread,
        .event = trace->event,
        .form = is_empty                      ? PK_PAYLOAD_NONE
                : trace->flags & PK_TRACE_RAW ? PK_PAYLOAD_RAW
                                              : PK_PAYLOAD_LINE,
        .name = trace->event == PK_NO_EVENT ? "" : run->events[trace->event].name,
        .payload = trace->payload,
    };
}

/* The sample needs PK_WANT_COST and PK_WANT_EXTRAS. */
static inline struct pk_trace_event pk_event_of_sample(const struct pk_run *run,
                                                       const struct pk_sample *sample)
{
    const struct pk_event *event =
        sample->event == PK_NO_EVENT ? NULL : &run->events[sample->event];
    return (struct pk_trace_event){
        .time_ns = sample->time_ns,
        .cpu = sample->cpu,
        .thread = sample->thread,
        .event = sample->event,
        .stack = sample->stack,
        .form = !sample->payload.size                            ? PK_PAYLOAD_NONE
                : !event || event->sample_type & PERF_SAMPLE_RAW ? PK_PAYLOAD_RAW
                                                                 : PK_PAYLOAD_FIELDS,
        .name = event ? event->name : "",
        .payload = sample->payload,
    };
}

/* Enough of a sample to read its fields, for loops that keep to the columns. */
static inline struct pk_trace_event
pk_event_of_payload(const struct pk_run *run, const struct pk_samples *samples, size_t row)
{
    return pk_event_of_sample(
        run, &(struct pk_sample){.event = samples->event[row], .payload = samples->payload[row]});
}

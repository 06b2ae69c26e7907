/* --ftrace-event. */
#include "format/support/scanner.h"
#include "recorder/system/tracepoints.h"
#include "recorder/tracing/setup.h"

/* After a bad filter, its file says what is wrong with it. */
static struct pk_error *set_filter(struct pk_trace_setup *setup, const struct pk_tracepoint *event,
                                   const char *filter)
{
    PK_AUTO_FREE char *file = pk_format("events/%s/%s/filter", event->system, event->name);
    int errnum = pk_trace_session_set(setup->session, setup->instance, file, filter ? filter : "0");
    if (!errnum)
        return NULL;
    PK_AUTO_FREE char *report = pk_tracefs_read(setup->instance, file);
    struct pk_scanner reason = pk_scanner_over(pk_text_of(report));
    struct pk_bytes why = pk_scanner_find(&reason, "parse_error: ")
                              ? pk_text_trim(pk_scanner_line(&reason))
                              : pk_text_of(strerror(errnum));
    return pk_fail("the kernel refuses the filter \"%s\" on %s:%s: %.*s", filter ? filter : "",
                   event->system, event->name, (int)why.size, why.data);
}

static struct pk_error *enable(struct pk_trace_setup *setup, const struct pk_tracepoint *event,
                               const char *filter)
{
    uint64_t id;
    PK_TRY(pk_tracepoint_load(event, setup->catalog, &id));
    /* At the top level an event that is off may still have its user's filter. */
    if (filter || setup->instance != setup->session->instance)
        PK_TRY(set_filter(setup, event, filter));
    PK_AUTO_FREE char *file = pk_format("events/%s/%s/enable", event->system, event->name);
    return pk_trace_set(setup, file, "1");
}

static bool is_taken(const struct pk_trace_setup *setup, const struct pk_tracepoint *event)
{
    PK_AUTO_FREE char *name = pk_format("%s:%s", event->system, event->name);
    pk_vec_each(taken, setup->target->taken_events)
        if (strcmp(*taken, name) == 0)
            return true;
    return false;
}

static struct pk_error *enable_all(struct pk_trace_setup *setup, struct pk_tracepoints *events,
                                   const char *selection)
{
    const char *filter;
    PK_TRY(pk_tracepoints_select(events, selection, &filter));
    pk_vec_each(event, &events->found)
        if (!is_taken(setup, event))
            PK_TRY(enable(setup, event, filter));
    return NULL;
}

struct pk_error *pk_trace_setup_events(struct pk_trace_setup *setup)
{
    if (!setup->options->events.count)
        return NULL;
    PK_TRY(pk_trace_set_threads(setup, "set_event_pid", "options/event-fork"));
    PK_TRY(pk_trace_reset(setup, "set_event_notrace_pid", ""));
    PK_CLEANUP(pk_tracepoints_deinit) struct pk_tracepoints events = {0};
    pk_vec_each(request, &setup->options->events)
        PK_TRY(enable_all(setup, &events, *request));
    return NULL;
}

/* Gives each event of a run its role once, so that no record's name is ever looked at. */
#include <fnmatch.h>

#include "filters/spans/pairing/pairer.h"
#include "format/command/facts.h"

static const struct pk_event_role *const ROLES[] = {
    pk_state_roles,   pk_interrupt_roles, pk_thread_roles, pk_syscall_roles,
    pk_request_roles, pk_region_roles,    pk_probe_roles};

bool pk_event_marks_spans(const struct pk_event *event)
{
    /* Any name may be that of a probe's entry, which pairs only beside its return. */
    for (size_t i = 0; i < PK_COUNT(ROLES); i++)
        for (const struct pk_event_role *role = ROLES[i]; role->name; role++)
            if (strcmp(role->name, "*") != 0 &&
                !fnmatch(role->name, pk_event_short_name(event->name), 0))
                return true;
    return pk_event_is_wait(event) || pk_event_is_graph(event->name);
}

bool pk_pairer_has_event(const struct pk_spans *spans, const char *name)
{
    for (size_t i = 0; i < spans->run->event_count; i++)
        if (!strcmp(pk_event_short_name(spans->run->events[i].name), name))
            return true;
    return false;
}

static bool take_role(struct pk_spans *spans, struct pk_bound_event *bound,
                      const struct pk_event_role *role, const char *event)
{
    /* A user's function may have any name, even a tracepoint's. */
    bool is_probe = !strncmp(event, "probe", strlen("probe"));
    if (!(role->kinds & spans->options.kinds) || (is_probe && *role->name != '*') ||
        fnmatch(role->name, pk_event_short_name(event), 0) != 0 ||
        (role->accepts && !role->accepts(spans, event, &bound->name)))
        return false;
    bound->handler = role->handler;
    spans->has_probes |= role->kinds == PK_SPAN_BIT(PK_SPAN_CALL);
    for (size_t i = 0; i < PK_MOST_ROLE_FIELDS; i++)
        bound->fields[i].id = pk_trace_field(spans->decoder, role->fields[i] ?: "");
    return true;
}

static void find_role(struct pk_spans *spans, struct pk_bound_event *bound, const char *event)
{
    for (size_t i = 0; i < PK_COUNT(ROLES); i++)
        for (const struct pk_event_role *role = ROLES[i]; role->name; role++)
            if (take_role(spans, bound, role, event))
                return;
}

void pk_pairer_bind_events(struct pk_spans *spans)
{
    const struct pk_run *run = spans->run;
    pk_waits_describe(&spans->waits, run);
    bool has_fields = !pk_run_fact(run, PK_FACT_STRIPPED);
    spans->has_switch_events = has_fields && pk_pairer_has_event(spans, "sched_switch");
    spans->has_stack_records = has_fields && pk_pairer_has_event(spans, "kernel_stack") &&
                               pk_spans_wants(spans) & PK_WANT_LINES;
    spans->has_outsiders = pk_run_fact(run, PK_FACT_OUTSIDERS);
    spans->has_wakeups = has_fields && (pk_pairer_has_event(spans, "sched_waking") ||
                                        pk_pairer_has_event(spans, "sched_wakeup"));
    spans->sees_completions = !strcmp(pk_run_fact(run, PK_FACT_SOURCE) ?: "", "pkrec");
    const char *arch = pk_run_fact(run, PK_FACT_ARCH);
    spans->abi = arch ? pk_call_abi_of(arch) : PK_NATIVE_CALL_ABI;
    spans->guesses_abi = !arch && !spans->syscall_names.count;
    /* An event's role may depend on which others there are. */
    spans->events.count = 0;
    spans->has_probes = false;
    pk_vec_extend(&spans->events, run->event_count);
    for (size_t i = 0; i < run->event_count; i++) {
        struct pk_bound_event *bound = &spans->events.items[i];
        bound->has_stacks = run->events[i].flags & PK_EVENT_STACKS;
        bound->is_stack = !strcmp(pk_event_short_name(run->events[i].name), "kernel_stack");
        find_role(spans, bound, run->events[i].name);
        if (bound->handler && !has_fields) {
            spans->shortfalls |= PK_LACKS_FIELDS;
            bound->handler = NULL;
        }
        pk_regions_bind(spans, bound, run->events[i].name);
        bound->is_used =
            bound->handler || bound->begins || bound->ends ||
            (spans->waits.is_wait.items[i] && spans->options.kinds & PK_THREAD_STATE_SPANS);
        spans->uses_events |= bound->is_used;
        spans->uses_tracepoints |= bound->is_used && !spans->waits.is_wait.items[i];
    }
}

void pk_pairer_find_limits(struct pk_spans *spans)
{
    const char *followed = pk_run_fact(spans->run, PK_FACT_FOLLOWED);
    const struct pk_gaps *gaps = spans->gaps;
    spans->follows_some = spans->has_switch_events && (followed || gaps->is_by_thread);
    spans->has_only_own = spans->follows_some && (gaps->is_by_thread || !strcmp(followed, "own"));
    spans->may_hide_pairs = gaps->may_hide_pairs || (gaps->is_by_code && spans->uses_tracepoints);
    spans->has_filtered_wakeups |= spans->has_wakeups && gaps->has_unplaced;
    if (spans->has_only_own)
        spans->shortfalls |= PK_LACKS_OTHER_THREADS;
}

uint32_t pk_spans_shortfalls(const struct pk_spans *spans)
{
    return spans->shortfalls |
           (spans->has_filtered_wakeups && !spans->saw_wakeup ? PK_LACKS_WAKEUPS : 0U);
}

void pk_pairer_locate(struct pk_spans *spans, struct pk_bound_event *bound,
                      const struct pk_trace_event *event)
{
    memcpy(&bound->format, event->payload.data, PK_MIN(sizeof bound->format, event->payload.size));
    for (size_t i = 0; i < PK_MOST_ROLE_FIELDS; i++)
        bound->fields[i].location = pk_trace_locate(spans->decoder, event, bound->fields[i].id);
}

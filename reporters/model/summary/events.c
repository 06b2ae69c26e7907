#include "reporters/model/summary/events.h"

#include "readers/ftrace/events/event.h"

static size_t length_without_modifiers(const char *name)
{
    size_t length = strlen(name), end = length;
    while (end && strchr("ukhpPGHSDIW", name[end - 1]))
        end--;
    if (end && name[end - 1] == ':')
        return end - 1;
    return end && name[end - 1] == '/' ? end : length;
}

bool pk_summary_has_calls(const struct pk_summary *summary)
{
    pk_vec_each(event, &summary->events) {
        if (event->trace_records && pk_event_is_call(&event->event))
            return true;
    }
    return false;
}

bool pk_event_is_left_to_spans(const struct pk_summary *summary,
                               const struct pk_event_summary *event)
{
    if (!event->is_for_spans || summary->weight.field)
        return false;
    pk_vec_each(filter, &summary->filters)
        if (strstr(*filter, "--event ") || strstr(*filter, "--where "))
            return false;
    pk_vec_each(other, &summary->events)
        if (!other->is_for_spans && other->samples)
            return true;
    return false;
}

bool pk_event_names_match(const char *first, const char *second)
{
    if (!strcmp(pk_event_short_name(first), second) || !strcmp(first, pk_event_short_name(second)))
        return true;
    size_t length = length_without_modifiers(first);
    return length == length_without_modifiers(second) && strncmp(first, second, length) == 0;
}

/* Only an event with a sample type came from the kernel, and so has a true type and config. */
static bool count_alike(const struct pk_event *first, const struct pk_event *second)
{
    return pk_event_names_match(first->name, second->name) ||
           (first->sample_type && second->sample_type && first->type == second->type &&
            first->config == second->config);
}

bool pk_event_misses_kernel(const struct pk_summary *summary, const struct pk_event_summary *event)
{
    const uint32_t blind = PK_EVENT_NO_KERNEL | PK_EVENT_DUMMY;
    bool is_left_out = summary->samples && !event->samples;
    if (is_left_out || (event->event.flags & blind) != PK_EVENT_NO_KERNEL)
        return false;
    pk_vec_each(other, &summary->events)
        if (!(other->event.flags & blind) && count_alike(&event->event, &other->event))
            return false;
    return true;
}

bool pk_summary_misses_kernel(const struct pk_summary *summary)
{
    pk_vec_each(event, &summary->events)
        if (pk_event_misses_kernel(summary, event))
            return true;
    return false;
}

uint64_t pk_summary_samples_taken(const struct pk_summary *summary)
{
    uint64_t count = summary->samples;
    pk_vec_each(event, &summary->events)
        count +=
            pk_samples_taken(event->event.unit, event->samples, event->period) - event->samples;
    return count;
}

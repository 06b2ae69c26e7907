#include "readers/text/script_run.h"

#include <linux/perf_event.h>

#include "readers/foreign/units.h"

enum {
    ALL_FIELDS = PK_FIELD_TIME | PK_FIELD_CPU | PK_FIELD_PID | PK_FIELD_TID | PK_FIELD_COMM
};

static char *copy_of(struct pk_bytes text)
{
    return pk_format("%.*s", (int)text.size, text.data);
}

void pk_script_run_begin(struct pk_script_run *run)
{
    pk_writer_describe(run->writer, &(struct pk_run){.lacks = ALL_FIELDS});
    pk_writer_fact(run->writer, PK_FACT_SOURCE, "perf script text");
}

void pk_script_run_deinit(struct pk_script_run *run)
{
    pk_strings_deinit(&run->event_names);
}

void pk_script_run_comment(struct pk_script_run *run, struct pk_bytes line)
{
    static const struct {
        const char *label, *key;
    } facts[] = {
        {"# os release", PK_FACT_KERNEL}, {"# arch", PK_FACT_ARCH},
        {"# cpudesc", PK_FACT_CPU},       {"# nrcpus online", PK_FACT_CPU_COUNT},
        {"# cmdline", PK_FACT_COMMAND},
    };
    const struct pk_run *described = pk_writer_run(run->writer);
    struct pk_bytes label = pk_text_trim(pk_text_take_until(&line, ':'));
    PK_AUTO_FREE char *value = copy_of(pk_text_trim(line));
    if (!described || !*value)
        return;
    for (size_t i = 0; i < PK_COUNT(facts); i++)
        if (pk_text_is(label, facts[i].label) && !pk_run_fact(described, facts[i].key))
            pk_writer_fact(run->writer, facts[i].key, value);
    if (pk_text_is(label, "# hostname") && !*described->host) {
        struct pk_run changed = *described;
        changed.host = value;
        pk_writer_describe(run->writer, &changed);
    }
}

static void add_event(struct pk_script_run *run, const char *name,
                      const struct pk_script_heading *heading)
{
    bool tracepoint = pk_script_is_tracepoint(heading->event);
    struct pk_event event = {
        .name = name,
        .unit = heading->has_period ? pk_unit_of_event(name)
                : tracepoint        ? "events"
                                    : "samples",
        .type = tracepoint ? PERF_TYPE_TRACEPOINT : PERF_TYPE_SOFTWARE,
    };
    pk_writer_event(run->writer, &event);
}

struct pk_error *pk_script_run_heading(struct pk_script_run *run,
                                       const struct pk_script_heading *heading, uint32_t *event)
{
    const struct pk_run *described = pk_writer_run(run->writer);
    if (!described)
        return pk_writer_flush(run->writer);
    size_t event_count = described->event_count;
    if (described->lacks & heading->fields) {
        struct pk_run changed = *described;
        if (changed.lacks & heading->fields & PK_FIELD_TIME && heading->time_ns != PK_NO_TIME)
            changed.start_ns = heading->time_ns;
        changed.lacks &= ~heading->fields;
        pk_writer_describe(run->writer, &changed);
    }
    uint32_t id = heading->event.size ? pk_strings_intern(&run->event_names, heading->event.data,
                                                          heading->event.size)
                                      : pk_strings_intern_text(&run->event_names, "samples");
    if (id > PK_SCRIPT_EVENT_LIMIT)
        return pk_fail("the text names more than the limit of %d events", PK_SCRIPT_EVENT_LIMIT);
    if (id > event_count)
        add_event(run, pk_strings_get(&run->event_names, id).data, heading);
    *event = id - 1;
    return NULL;
}

void pk_script_run_has_stacks(struct pk_script_run *run, uint32_t event)
{
    const struct pk_run *described = pk_writer_run(run->writer);
    if (!described || event >= described->event_count ||
        described->events[event].flags & PK_EVENT_STACKS)
        return;
    PK_AUTO_FREE struct pk_event *events = pk_alloc(described->event_count, sizeof *events);
    memcpy(events, described->events, described->event_count * sizeof *events);
    events[event].flags |= PK_EVENT_STACKS;
    struct pk_run changed = *described;
    changed.events = events;
    pk_writer_describe(run->writer, &changed);
}

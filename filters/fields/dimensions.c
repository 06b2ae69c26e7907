#include "filters/fields/dimensions.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/reader/inline_chain.h"
#include "format/support/scanner.h"

static const struct pk_field_value unknown;

static struct pk_field_value text(const char *string)
{
    return string && *string ? pk_text_value(pk_text_of(string)) : unknown;
}

static struct pk_field_value number(uint64_t value)
{
    return pk_number_value(value, (struct pk_integer_type){sizeof value, false});
}

static struct pk_field_value read_host(struct pk_record *record)
{
    return text(record->run->host);
}

static struct pk_field_value read_run(struct pk_record *record)
{
    return number(record->run_number);
}

static struct pk_field_value read_event(struct pk_record *record)
{
    return record->event == PK_NO_EVENT ? unknown : text(record->run->events[record->event].name);
}

static const struct pk_thread *thread_of(const struct pk_record *record)
{
    return &record->dictionary->threads[record->thread];
}

static struct pk_field_value read_comm(struct pk_record *record)
{
    return text(pk_string(record->dictionary, thread_of(record)->comm));
}

/* Row 0 stands for no thread, not for the idle one. */
static struct pk_field_value task_id(const struct pk_record *record, int32_t id)
{
    return !record->thread || id == PK_NO_PID
               ? unknown
               : pk_number_value((uint64_t)id, (struct pk_integer_type){sizeof id, true});
}

static struct pk_field_value read_pid(struct pk_record *record)
{
    return task_id(record, thread_of(record)->pid);
}

static struct pk_field_value read_tid(struct pk_record *record)
{
    return task_id(record, thread_of(record)->tid);
}

static struct pk_field_value read_cpu(struct pk_record *record)
{
    return record->cpu == PK_NO_CPU ? unknown : number(record->cpu);
}

static struct pk_field_value read_period(struct pk_record *record)
{
    return number(record->period);
}

static struct pk_field_value read_state(struct pk_record *record)
{
    return text(record->wait_state == PK_WAIT_SLEEPING   ? "sleeping"
                : record->wait_state == PK_WAIT_RUNNABLE ? "runnable"
                                                         : NULL);
}

static struct pk_field_value read_wait(struct pk_record *record)
{
    return text(record->blocking_call);
}

static struct pk_field_value read_waker(struct pk_record *record)
{
    return text(record->waker);
}

static uint32_t frame_of(const struct pk_record *record)
{
    return record->dictionary->stacks[record->stack].frame;
}

/* 0 for code in no object, and for a marker such as [truncated]. */
static uint32_t object_of(const struct pk_record *record)
{
    const struct pk_dictionary *dictionary = record->dictionary;
    uint32_t object = dictionary->symbols[dictionary->frames[frame_of(record)].symbol].object;
    const struct pk_object *row = &dictionary->objects[object];
    return row->path && row->kind != PK_OBJECT_MARKER ? object : 0;
}

static struct pk_field_value read_dso(struct pk_record *record)
{
    uint32_t object = object_of(record);
    return object ? text(pk_object_name(record->dictionary, object)) : unknown;
}

static struct pk_field_value read_symbol(struct pk_record *record)
{
    struct pk_frame_level level = pk_frame_first_level(record->dictionary, frame_of(record), true);
    return text(pk_string(record->dictionary, level.function));
}

static struct pk_field_value read_srcline(struct pk_record *record)
{
    struct pk_frame_level level = pk_frame_first_level(record->dictionary, frame_of(record), true);
    if (!level.file || !level.line)
        return unknown;
    snprintf(record->text, sizeof record->text, "%.*s:%" PRIu32, NAME_MAX,
             basename(pk_string(record->dictionary, level.file)), level.line);
    return text(record->text);
}

static struct pk_field_value read_offset(struct pk_record *record)
{
    return object_of(record) ? number(pk_frame_offset(record->dictionary, frame_of(record)))
                             : unknown;
}

enum {
    ROWS = PK_USE_GROUP | PK_USE_COMPARE,
    SPANS = PK_USE_SELECT_SPANS | PK_USE_GROUP_SPANS,
    USUAL = PK_USE_SELECT | ROWS | SPANS,
};

#define TEXT .is_text = true
#define NUMBER .is_text = false

const struct pk_dimension pk_dimensions[] = {
    {"host", "Host", USUAL, 0, read_host, TEXT, PK_OF_SPAN_RUN},
    {"run", "Run", USUAL & ~PK_USE_COMPARE, 0, read_run, NUMBER, PK_OF_SPAN_RUN},
    {"event", "Event", USUAL & ~SPANS, PK_PART_EVENT, read_event, TEXT},
    {"kind", "Kind", SPANS, 0, NULL, TEXT, PK_OF_SPAN_KIND},
    {"name", "Name", SPANS, 0, NULL, TEXT, PK_OF_SPAN_NAME},
    {"comm", "Command", USUAL, PK_PART_THREAD, read_comm, TEXT, PK_OF_SPAN_COMM, PK_FIELD_COMM},
    {"pid", "Pid", USUAL, PK_PART_THREAD, read_pid, NUMBER, PK_OF_SPAN_PID, PK_FIELD_PID},
    {"tid", "Tid", USUAL, PK_PART_THREAD, read_tid, NUMBER, PK_OF_SPAN_TID, PK_FIELD_TID},
    {"cpu", "CPU", USUAL, PK_PART_CPU, read_cpu, NUMBER, PK_OF_SPAN_CPU, PK_FIELD_CPU},
    {"state", "State", USUAL, PK_PART_WAIT_STATE, read_state, TEXT, PK_OF_SPAN_STATE},
    {"wait", "Wait", ROWS, PK_PART_WAIT_STATE | PK_PART_BLOCKING_CALL, read_wait, TEXT},
    {"waker", "Waker", ROWS | SPANS, PK_PART_WAIT_STATE | PK_PART_WAKER, read_waker, TEXT,
     PK_OF_SPAN_WAKER},
    {"error", "Error", SPANS, 0, NULL, TEXT, PK_OF_SPAN_ERROR},
    {"start_ns", NULL, PK_USE_SELECT_SPANS, 0, NULL, NUMBER, PK_OF_SPAN_START},
    {"duration_ns", NULL, PK_USE_SELECT_SPANS, 0, NULL, NUMBER, PK_OF_SPAN_DURATION},
    {"field:NAME", NULL, ROWS | PK_USE_WEIGH | PK_USE_GROUP_SPANS, PK_PART_PAYLOAD, NULL, NUMBER},
    {"dso", "Shared Object", USUAL, PK_PART_OBJECT, read_dso, TEXT, PK_OF_SPAN_OBJECT},
    {"symbol", "Symbol", USUAL, PK_PART_FUNCTION, read_symbol, TEXT, PK_OF_SPAN_FUNCTION,
     .alias = "sym"},
    {"srcline", "Source:Line", USUAL, PK_PART_LINE, read_srcline, TEXT, PK_OF_SPAN_LINE},
    {"offset", "Offset", USUAL & ~SPANS, PK_PART_OFFSET, read_offset, NUMBER},
    {"period", NULL, PK_USE_SELECT | PK_USE_WEIGH, PK_PART_PERIOD, read_period, NUMBER},
    {0},
};

static bool is_called(const struct pk_dimension *dimension, struct pk_bytes name)
{
    if (dimension->parts & PK_PART_PAYLOAD)
        return pk_text_starts(name, PK_FIELD_PREFIX) && name.size > strlen(PK_FIELD_PREFIX);
    return pk_text_is(name, dimension->name) ||
           (dimension->alias && pk_text_is(name, dimension->alias));
}

const struct pk_dimension *pk_dimension_find(struct pk_bytes name, uint32_t uses)
{
    for (const struct pk_dimension *dimension = pk_dimensions; dimension->name; dimension++)
        if (dimension->uses & uses && is_called(dimension, name))
            return dimension;
    return NULL;
}

void pk_dimensions_list(uint32_t uses, struct pk_output *out)
{
    const char *separator = "";
    for (const struct pk_dimension *dimension = pk_dimensions; dimension->name; dimension++) {
        if (!(dimension->uses & uses))
            continue;
        pk_output_printf(out, "%s%s", separator, dimension->name);
        separator = ", ";
    }
}

uint32_t pk_record_parts_want(uint32_t parts)
{
    uint32_t of_cost = PK_PART_EVENT | PK_PART_PERIOD | PK_PART_WAIT_STATE | PK_PART_PAYLOAD;
    return (parts & of_cost ? PK_WANT_COST : 0U) |
           (parts & PK_PART_THREAD ? PK_WANT_THREAD | PK_WANT_NAMES : 0U) |
           (parts & PK_PART_WAKER ? PK_WANT_WAKERS | PK_WANT_TIME | PK_WANT_THREAD : 0U) |
           (parts & PK_PART_CPU ? PK_WANT_CPU : 0U) |
           (parts & PK_PART_PAYLOAD ? PK_WANT_EXTRAS | PK_WANT_NAMES | PK_WANT_FORMATS : 0U) |
           (parts & PK_PARTS_OF_FRAME ? PK_WANT_STACK | PK_WANT_NAMES : 0U) |
           (parts & (PK_PART_FUNCTION | PK_PART_LINE) ? PK_WANT_LINES | PK_WANT_SETTLED : 0U);
}

#include "filters/select/weigher.h"

#include <assert.h>

#include "filters/fields/dimensions.h"
#include "format/support/scanner.h"

static struct pk_error *parse_weight(const char *text, void *field)
{
    const struct pk_dimension *dimension = pk_dimension_find(pk_text_of(text), PK_USE_WEIGH);
    if (!dimension) {
        PK_CLEANUP(pk_output_deinit) struct pk_output list = PK_OUTPUT_IN_MEMORY;
        pk_dimensions_list(PK_USE_WEIGH, &list);
        return pk_fail_usage("'%s' is not one of %s", text, pk_output_string(&list));
    }
    assert(dimension->parts == PK_PART_PAYLOAD || dimension->parts == PK_PART_PERIOD);
    *(const char **)field =
        dimension->parts == PK_PART_PAYLOAD ? text + strlen(PK_FIELD_PREFIX) : NULL;
    return NULL;
}

const struct pk_option pk_weight_option_table[] = {
    {"weight", 0, "field:NAME", "add up a field of the events in place of the period", parse_weight,
     0},
    {0},
};

void pk_weigher_init(struct pk_weigher *weigher, const char *field, enum pk_trace_counting counting)
{
    assert(!field || counting != PK_TRACES_IF_ALONE);
    *weigher = (struct pk_weigher){.counting = counting};
    if (field)
        pk_field_reader_add(&weigher->reader, field);
}

void pk_weigher_deinit(struct pk_weigher *weigher)
{
    pk_field_reader_deinit(&weigher->reader);
    pk_vec_free(&weigher->keep);
    pk_vec_free(&weigher->periods);
    pk_vec_free(&weigher->times);
    pk_vec_free(&weigher->numbers);
    pk_vec_free(&weigher->payloads);
}

static bool has_field(const struct pk_weigher *weigher)
{
    return weigher->reader.fields.count;
}

uint32_t pk_weigher_wants(const struct pk_weigher *weigher)
{
    return (has_field(weigher) ? pk_record_parts_want(PK_PART_PAYLOAD) : 0U) |
           (weigher->counting ? PK_WANT_TRACES : 0U);
}

static uint64_t weight_of(const struct pk_field_value *value)
{
    return value->kind == PK_VALUE_NUMBER && !pk_value_is_negative(value) ? value->number : 0;
}

void pk_weigher_set_periods(struct pk_weigher *weigher, const struct pk_item *item,
                            struct pk_samples *samples)
{
    if (!has_field(weigher))
        return;
    struct pk_field_reader *reader = &weigher->reader;
    pk_field_reader_update(reader, item->dictionary);
    for (size_t i = 0; i < samples->count; i++) {
        struct pk_trace_event event = pk_event_of_payload(item->run, samples, i);
        struct pk_field_value value =
            pk_trace_value(reader->decoder, &event, reader->fields.items[0].id);
        samples->period[i] = weight_of(&value);
    }
}

/* False when the event has no number in the field. */
static bool weigh_event(struct pk_weigher *weigher, const struct pk_trace_event *event,
                        struct pk_weight_summary *summary, uint64_t *weight)
{
    struct pk_field_value value = pk_field_reader_value(&weigher->reader, event, 0);
    bool is_number = value.kind == PK_VALUE_NUMBER;
    *weight = weight_of(&value);
    weigher->has_number |= is_number;
    summary->lacking += !is_number;
    summary->negative += is_number && pk_value_is_negative(&value);
    summary->overflowed |= __builtin_add_overflow(summary->sum, *weight, &summary->sum);
    return is_number;
}

static void weigh_samples(struct pk_weigher *weigher, const struct pk_run *run,
                          struct pk_batch *batch, struct pk_summary *summary)
{
    struct pk_samples *samples = &batch->samples;
    size_t before = samples->count;
    pk_vec_reserve(&weigher->keep, before);
    for (size_t i = 0; i < before; i++) {
        struct pk_trace_event event = pk_event_of_payload(run, samples, i);
        weigher->keep.items[i] =
            weigh_event(weigher, &event, &summary->weight, &samples->period[i]);
    }
    pk_batch_keep(batch,
                  (const uint8_t *[PK_RECORD_TYPES]){[PK_RECORD_SAMPLE] = weigher->keep.items});
    summary->removed += before - samples->count;
}

static void make_columns(struct pk_weigher *weigher, size_t length)
{
    struct pk_samples *rows = &weigher->traces;
    uint32_t **columns[] = {&rows->event, &rows->thread, &rows->cpu, &rows->flags, &rows->stack};
    pk_vec_reserve(&weigher->periods, length);
    pk_vec_reserve(&weigher->times, length);
    pk_vec_reserve(&weigher->payloads, length);
    pk_vec_reserve(&weigher->numbers, length * PK_COUNT(columns));
    rows->period = weigher->periods.items;
    rows->time_ns = weigher->times.items;
    rows->payload = weigher->payloads.items;
    for (size_t i = 0; i < PK_COUNT(columns); i++)
        *columns[i] = weigher->numbers.items + i * length;
}

static void weigh_traces(struct pk_weigher *weigher, const struct pk_run *run,
                         const struct pk_batch *batch, struct pk_summary *summary)
{
    struct pk_samples *rows = &weigher->traces;
    make_columns(weigher, batch->trace_count);
    pk_vec_reserve(&weigher->keep, run->event_count);
    for (size_t i = 0; i < run->event_count; i++)
        weigher->keep.items[i] = !weigher->skips_calls || !pk_event_is_call(&run->events[i]);
    for (const struct pk_trace *trace = batch->traces; trace < batch->traces + batch->trace_count;
         trace++) {
        if (trace->flags & PK_TRACE_COMMENT || trace->event == PK_NO_EVENT ||
            !weigher->keep.items[trace->event])
            continue;
        uint64_t weight = 1;
        if (has_field(weigher)) {
            struct pk_trace_event event = pk_event_of_trace(run, trace);
            if (!weigh_event(weigher, &event, &summary->weight, &weight))
                continue;
        }
        size_t row = rows->count++;
        rows->period[row] = weight;
        rows->time_ns[row] = trace->time_ns;
        rows->event[row] = trace->event;
        rows->thread[row] = trace->thread;
        rows->cpu[row] = trace->cpu;
        rows->flags[row] = trace->flags & PK_TRACE_RAW;
        rows->stack[row] = 0;
        rows->payload[row] = trace->payload;
    }
    pk_summary_count_traces(summary, rows);
}

struct pk_error *pk_weigher_weigh(struct pk_weigher *weigher, const struct pk_item *item,
                                  struct pk_batch *batch, struct pk_summary *summary)
{
    weigher->traces.count = 0;
    if (weigher->counting == PK_TRACES_IF_ALONE && batch->samples.count) {
        weigher->counting = PK_TRACES_UNCOUNTED;
        pk_summary_uncount_traces(summary);
    }
    pk_field_reader_update(&weigher->reader, item->dictionary);
    if (has_field(weigher) && batch->samples.count)
        weigh_samples(weigher, item->run, batch, summary);
    if (weigher->counting && batch->traces && batch->trace_count)
        weigh_traces(weigher, item->run, batch, summary);
    if (summary->weight.overflowed)
        return pk_fail("--weight: the sum of '%s' needs more than 64 bits; leave out addresses and "
                       "error codes with --where",
                       summary->weight.field);
    return NULL;
}

struct pk_error *pk_weigher_check(const struct pk_weigher *weigher,
                                  const struct pk_summary *summary)
{
    if (!has_field(weigher) || weigher->has_number)
        return NULL;
    if (!weigher->counting && summary->trace_records)
        return pk_fail("--weight: no sample of %s has the field '%s', and its trace records "
                       "have no stacks; a flat table of pkreport adds them up",
                       summary->name, summary->weight.field);
    PK_TRY(pk_error_wrap(pk_field_reader_check(&weigher->reader, summary->name), "--weight"));
    if (summary->weight.lacking)
        return pk_fail("--weight: '%s' is no number in %s; --sort " PK_FIELD_PREFIX
                       "%s counts its values",
                       summary->weight.field, summary->name, summary->weight.field);
    return NULL;
}

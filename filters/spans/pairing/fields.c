/* The fields of a span. They are decoded only when asked for, or when their batch is about to go.
 */
#include "filters/spans/pairing/pairer.h"
#include "format/support/scanner.h"

static struct pk_bytes append(pk_u8_vec *bytes, struct pk_bytes text)
{
    const char *copy = (const char *)bytes->items + bytes->count;
    pk_vec_append(bytes, text.data, text.size);
    return (struct pk_bytes){copy, text.size};
}

/* Nothing in the copy points at the decoder, which overwrites its values with each event. */
static void copy_fields(struct pk_spans *spans, const struct pk_trace_event *event,
                        pk_field_entry_vec *fields, pk_u8_vec *bytes)
{
    const pk_field_entry_vec *values = pk_trace_values(spans->decoder, event);
    size_t size = 1;
    pk_vec_each(field, values)
        size += field->name.size + field->value.bytes.size;
    fields->count = bytes->count = 0;
    pk_vec_reserve(bytes, size);
    pk_vec_append(fields, values->items, values->count);
    pk_vec_each(field, fields) {
        field->name = append(bytes, field->name);
        field->value.bytes = append(bytes, field->value.bytes);
    }
}

void pk_span_edge_save(struct pk_spans *spans, struct pk_span_edge *edge)
{
    if (edge->event.form != PK_PAYLOAD_NONE)
        copy_fields(spans, &edge->event, &edge->fields, &edge->bytes);
    edge->event.form = PK_PAYLOAD_NONE;
}

void pk_span_edge_deinit(struct pk_span_edge *edge)
{
    pk_vec_free(&edge->fields);
    pk_vec_free(&edge->bytes);
}

static const struct pk_field_entry *find(const pk_field_entry_vec *fields, struct pk_bytes name)
{
    pk_vec_each(field, fields)
        if (field->name.size == name.size && !memcmp(field->name.data, name.data, name.size))
            return field;
    return NULL;
}

const pk_field_entry_vec *pk_span_fields(struct pk_spans *spans, const struct pk_span *span)
{
    pk_field_entry_vec *fields = &spans->scratch.fields;
    fields->count = 0;
    if (!(spans->options.details & PK_DETAIL_FIELDS))
        return fields;
    if (span->begin && span->begin->event.form != PK_PAYLOAD_NONE)
        copy_fields(spans, &span->begin->event, fields, &spans->scratch.bytes);
    else if (span->begin)
        pk_vec_append(fields, span->begin->fields.items, span->begin->fields.count);
    if (span->end) {
        const pk_field_entry_vec *added = pk_trace_values(spans->decoder, span->end);
        pk_vec_each(field, added)
            if (!find(fields, field->name))
                pk_vec_push(fields, *field);
    }
    return fields;
}

uint32_t pk_spans_field(struct pk_spans *spans, const char *name)
{
    return pk_trace_field(spans->decoder, name);
}

struct pk_field_value pk_span_value(struct pk_spans *spans, const struct pk_span *span,
                                    uint32_t field)
{
    struct pk_field_value value = {0};
    if (!(spans->options.details & PK_DETAIL_FIELDS))
        return value;
    if (span->begin)
        value = span->begin->event.form == PK_PAYLOAD_NONE
                    ? pk_trace_value_among(spans->decoder, &span->begin->fields, field)
                    : pk_trace_value(spans->decoder, &span->begin->event, field);
    return value.kind || !span->end ? value : pk_trace_value(spans->decoder, span->end, field);
}

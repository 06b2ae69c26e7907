#include "readers/ftrace/events/values.h"

#include "readers/ftrace/events/decoder_state.h"

uint32_t pk_trace_field(struct pk_trace_decoder *decoder, const char *name)
{
    pk_vec_each(known, &decoder->wanted)
        if (!strcmp(known->name, name))
            return (uint32_t)(known - decoder->wanted.items);
    struct pk_wanted_field wanted = {.name = pk_strdup(name)};
    struct pk_scanner text = pk_scanner_over(pk_text_of(name));
    size_t word_size = pk_scanner_word(&text).size;
    wanted.is_element = pk_scanner_take(&text, "[") &&
                        pk_scanner_digits(&text, 10, &wanted.index) &&
                        pk_text_is(pk_scanner_rest(&text), "]");
    wanted.bare = pk_text_field_name(
        (struct pk_bytes){wanted.name, wanted.is_element ? word_size : strlen(name)});
    pk_vec_push(&decoder->wanted, wanted);
    return (uint32_t)decoder->wanted.count - 1;
}

/* ---- Raw events ---- */

/* Binds the fields that were asked for since the format's last event. NULL without a format. */
static __attribute__((noinline)) const struct pk_field_binding *
bind_format(struct pk_trace_decoder *decoder, struct pk_bytes payload, uint16_t id)
{
    const struct pk_event_format *format = pk_attachments_format(&decoder->attachments, payload);
    if (!format)
        return NULL;
    pk_vec_extend(&decoder->bindings, (size_t)id + 1);
    struct pk_field_binding *binding = &decoder->bindings.items[id];
    binding->format = format;
    for (size_t i = binding->fields.count; i < decoder->wanted.count; i++)
        pk_vec_push(&binding->fields,
                    pk_fields_find(&format->fields, decoder->wanted.items[i].bare.text));
    return binding;
}

static inline struct pk_field_value raw_value(const struct pk_event_format *format,
                                              const struct pk_event_field *field,
                                              struct pk_bytes payload, struct pk_trace_abi abi)
{
    if (field->shape == PK_SHAPE_SCALAR)
        return (size_t)field->offset + field->type.size > payload.size
                   ? (struct pk_field_value){0}
                   : pk_number_value(pk_field_number(field, payload, abi), field->type);
    /* A tracer's last array runs to the event's end, whatever size its format claims. */
    struct pk_bytes bytes = pk_field_bytes(
        field == format->items ? &(struct pk_event_field){.offset = field->offset} : field, payload,
        abi);
    if (field->is_text)
        return pk_text_value(field == format->items ? pk_text_chomped(pk_text_until_nul(bytes))
                                                    : pk_text_until_nul(bytes));
    return (struct pk_field_value){PK_VALUE_ARRAY, field->type, abi.big_endian, .bytes = bytes};
}

static inline struct pk_field_value find_raw(struct pk_trace_decoder *decoder,
                                             struct pk_bytes payload, uint32_t field)
{
    struct pk_trace_abi abi = decoder->attachments.abi;
    uint16_t id = pk_event_header(payload, abi).id;
    const struct pk_field_binding *binding =
        id < decoder->bindings.count && field < decoder->bindings.items[id].fields.count
            ? &decoder->bindings.items[id]
            : bind_format(decoder, payload, id);
    if (!binding || !binding->fields.items[field])
        return (struct pk_field_value){0};
    return raw_value(binding->format, binding->fields.items[field], payload, abi);
}

struct pk_field_location pk_trace_locate(struct pk_trace_decoder *decoder,
                                         const struct pk_trace_event *event, uint32_t field)
{
    struct pk_trace_abi abi = decoder->attachments.abi;
    const struct pk_field_binding *binding =
        event->form == PK_PAYLOAD_RAW
            ? bind_format(decoder, event->payload, pk_event_header(event->payload, abi).id)
            : NULL;
    const struct pk_event_field *found = binding ? binding->fields.items[field] : NULL;
    if (!found || decoder->wanted.items[field].is_element)
        return (struct pk_field_location){true, .is_absent = binding && !found};
    bool is_fixed_text = found->shape == PK_SHAPE_ARRAY && found->is_text;
    return (struct pk_field_location){.is_known = true,
                                      .is_scalar = found->shape == PK_SHAPE_SCALAR,
                                      .big_endian = abi.big_endian,
                                      .type = found->type,
                                      .offset = found->offset,
                                      .text_size = is_fixed_text ? found->size : 0};
}

static bool is_common(const struct pk_event_field *field)
{
    return !strncmp(field->name, "common_", strlen("common_"));
}

static void read_raw(struct pk_trace_decoder *decoder, struct pk_bytes payload)
{
    const struct pk_event_format *format = pk_attachments_format(&decoder->attachments, payload);
    if (!format)
        return;
    pk_vec_each(field, &format->fields) {
        if (is_common(field))
            continue;
        struct pk_field_value value = raw_value(format, field, payload, decoder->attachments.abi);
        if (value.kind)
            pk_vec_push(&decoder->fields.values, {pk_text_of(field->name), value});
    }
}

/* ---- Text ---- */

static const struct pk_text_syntax *syntax_of(struct pk_trace_decoder *decoder,
                                              const struct pk_trace_event *event)
{
    if (event->event == PK_NO_EVENT)
        return pk_text_syntax_of(pk_event_short_name(event->name));
    pk_vec_extend(&decoder->syntaxes, (size_t)event->event + 1);
    const struct pk_text_syntax **syntax = &decoder->syntaxes.items[event->event];
    if (!*syntax)
        *syntax = pk_text_syntax_of(pk_event_short_name(event->name));
    return *syntax;
}

static void read_text(struct pk_trace_decoder *decoder, const struct pk_trace_event *event)
{
    if (event->form == PK_PAYLOAD_FIELDS) {
        pk_text_fields_parse(&decoder->fields, syntax_of(decoder, event), event->payload);
    } else {
        struct pk_text_line line;
        pk_text_record_parse(event->payload, &line);
        pk_text_fields_of_line(&decoder->fields, syntax_of(decoder, event), &line);
    }
    decoder->parsed = event->payload;
}

static struct pk_field_value find_named(const pk_field_entry_vec *values, struct pk_bytes name)
{
    pk_vec_each(field, values)
        if (field->name.size == name.size && !memcmp(field->name.data, name.data, name.size))
            return field->value;
    return (struct pk_field_value){0};
}

/* ---- Either ---- */

static bool is_text(const struct pk_trace_event *event)
{
    return event->form == PK_PAYLOAD_LINE || event->form == PK_PAYLOAD_FIELDS;
}

static bool is_parsed(const struct pk_trace_decoder *decoder, const struct pk_trace_event *event)
{
    return is_text(event) && decoder->parsed.data == event->payload.data &&
           decoder->parsed.size == event->payload.size;
}

const pk_field_entry_vec *pk_trace_values(struct pk_trace_decoder *decoder,
                                          const struct pk_trace_event *event)
{
    if (is_parsed(decoder, event))
        return &decoder->fields.values;
    decoder->parsed = (struct pk_bytes){0};
    decoder->fields.values.count = 0;
    if (is_text(event))
        read_text(decoder, event);
    else if (event->form == PK_PAYLOAD_RAW)
        read_raw(decoder, event->payload);
    return &decoder->fields.values;
}

static struct pk_field_value find_whole(struct pk_trace_decoder *decoder,
                                        const struct pk_trace_event *event, uint32_t field)
{
    const struct pk_text_field_name *name = &decoder->wanted.items[field].bare;
    if (event->form == PK_PAYLOAD_RAW)
        return find_raw(decoder, event->payload, field);
    if (is_parsed(decoder, event) ||
        (is_text(event) && pk_text_may_have(syntax_of(decoder, event), event->payload, name)))
        return find_named(pk_trace_values(decoder, event), name->text);
    return (struct pk_field_value){0};
}

struct pk_field_value pk_trace_value(struct pk_trace_decoder *decoder,
                                     const struct pk_trace_event *event, uint32_t field)
{
    const struct pk_wanted_field *wanted = &decoder->wanted.items[field];
    if (!wanted->is_element)
        return find_whole(decoder, event, field);
    struct pk_field_value array = find_whole(decoder, event, field);
    return pk_value_element(&array, wanted->index);
}

struct pk_field_value pk_trace_value_among(const struct pk_trace_decoder *decoder,
                                           const pk_field_entry_vec *values, uint32_t field)
{
    const struct pk_wanted_field *wanted = &decoder->wanted.items[field];
    struct pk_field_value value = find_named(values, wanted->bare.text);
    return wanted->is_element ? pk_value_element(&value, wanted->index) : value;
}

struct pk_bytes pk_trace_label(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                               uint32_t field)
{
    struct pk_field_value value = pk_trace_value(decoder, event, field);
    if (event->form != PK_PAYLOAD_RAW || value.kind != PK_VALUE_NUMBER)
        return pk_text_of("");
    decoder->parsed = (struct pk_bytes){0};
    decoder->printed.text.count = 0;
    pk_trace_print_fields(decoder, event, &decoder->printed);
    pk_text_fields_parse(
        &decoder->fields, syntax_of(decoder, event),
        (struct pk_bytes){pk_output_string(&decoder->printed), decoder->printed.text.count});
    struct pk_field_value printed =
        find_named(&decoder->fields.values, decoder->wanted.items[field].bare.text);
    if (printed.kind == PK_VALUE_TEXT)
        return printed.bytes;
    const struct pk_kernel_view *kernel = &decoder->attachments.kernel;
    const char *text = kernel->string(kernel->context, value.number);
    text = text ? text : pk_trace_symbol(decoder, value.number);
    return pk_text_of(text ? text : "");
}

void pk_trace_list_fields(struct pk_trace_decoder *decoder, const struct pk_trace_event *event,
                          struct pk_strings *names)
{
    const pk_field_entry_vec *values = pk_trace_values(decoder, event);
    pk_vec_each(field, values)
        pk_strings_intern(names, field->name.data, field->name.size);
}

void pk_trace_list_declared_fields(struct pk_trace_decoder *decoder, struct pk_strings *names)
{
    const struct pk_dictionary *dictionary = decoder->attachments.dictionary;
    for (uint32_t row = 1; dictionary && row < dictionary->attachment_count; row++) {
        const struct pk_attachment *attachment = &dictionary->attachments[row];
        if (attachment->kind != PK_ATTACH_TRACE_FORMAT)
            continue;
        const struct pk_event_format *format =
            pk_attachments_format_of_id(&decoder->attachments, attachment->key);
        pk_vec_each(field, &format->fields)
            if (!is_common(field))
                pk_strings_intern_text(names, field->name);
    }
}

#include "readers/ftrace/events/decoder.h"

#include "format/command/escape.h"
#include "readers/ftrace/events/decoder_state.h"

struct pk_trace_decoder *pk_trace_decoder_create(void)
{
    struct pk_trace_decoder *decoder = PK_NEW(struct pk_trace_decoder);
    decoder->scratch = decoder->printed = PK_OUTPUT_IN_MEMORY;
    return decoder;
}

void pk_trace_decoder_destroy(struct pk_trace_decoder *decoder)
{
    if (!decoder)
        return;
    pk_trace_decoder_forget(decoder);
    pk_vec_each(wanted, &decoder->wanted)
        free(wanted->name);
    pk_vec_free(&decoder->wanted);
    pk_vec_free(&decoder->fields.values);
    pk_output_deinit(&decoder->scratch);
    pk_output_deinit(&decoder->printed);
    free(decoder);
}

void pk_trace_decoder_show_nanoseconds(struct pk_trace_decoder *decoder)
{
    decoder->nanoseconds = true;
}

void pk_trace_decoder_update(struct pk_trace_decoder *decoder,
                             const struct pk_dictionary *dictionary)
{
    pk_attachments_update(&decoder->attachments, dictionary);
    decoder->parsed = (struct pk_bytes){0};
}

void pk_trace_decoder_forget(struct pk_trace_decoder *decoder)
{
    memset(&decoder->labels, 0, sizeof decoder->labels);
    pk_vec_each(binding, &decoder->bindings)
        pk_vec_free(&binding->fields);
    pk_vec_free(&decoder->bindings);
    pk_vec_free(&decoder->syntaxes);
    pk_attachments_deinit(&decoder->attachments);
}

static struct pk_raw_event raw_event(struct pk_trace_decoder *decoder, struct pk_bytes payload)
{
    return (struct pk_raw_event){payload, decoder->attachments.abi, &decoder->attachments.kernel,
                                 &decoder->scratch};
}

static void print_event(struct pk_trace_decoder *decoder, struct pk_bytes payload, bool with_name,
                        struct pk_output *out)
{
    const struct pk_event_format *format = pk_attachments_format(&decoder->attachments, payload);
    struct pk_raw_event event = raw_event(decoder, payload);
    if (!format) {
        pk_output_printf(out, "Unknown type %u", pk_event_header(payload, event.abi).id);
        return;
    }
    if (with_name && format->role == PK_TRACED_ORDINARY) {
        pk_output_text(out, format->name);
        pk_output_text(out, ": ");
    }
    pk_event_format_print(format, &event, out);
}

void pk_trace_print_fields(struct pk_trace_decoder *decoder, struct pk_bytes payload,
                           struct pk_output *out)
{
    print_event(decoder, payload, false, out);
}

static struct pk_function_event raw_function(struct pk_trace_decoder *decoder,
                                             struct pk_bytes payload)
{
    const struct pk_event_format *format = pk_attachments_format(&decoder->attachments, payload);
    struct pk_function_event call = {.duration_ns = PK_NO_TIME};
    if (!format || format->role == PK_TRACED_ORDINARY || format->role > PK_TRACED_GRAPH_EXIT)
        return call;
    struct pk_raw_event event = raw_event(decoder, payload);
    call.kind = PK_FUNCTION_HIT;
    call.address = pk_raw_number(&event, format->function);
    if (format->role == PK_TRACED_FUNCTION)
        return call;
    int64_t depth = (int64_t)pk_raw_number(&event, format->depth);
    call.depth = (uint32_t)PK_MIN(PK_MAX(depth, 0), PK_MAX_CALL_DEPTH);
    call.kind = format->role == PK_TRACED_GRAPH_ENTRY ? PK_FUNCTION_ENTRY : PK_FUNCTION_EXIT;
    if (call.kind == PK_FUNCTION_EXIT) {
        /* A thread that has migrated can read an earlier time from the other CPU's clock. */
        uint64_t called = pk_raw_number(&event, format->call_time);
        uint64_t returned = pk_raw_number(&event, format->return_time);
        call.duration_ns = returned > called ? returned - called : 0;
    }
    return call;
}

struct pk_function_event pk_trace_function(struct pk_trace_decoder *decoder,
                                           const struct pk_trace *trace)
{
    if (trace->flags & PK_TRACE_RAW)
        return raw_function(decoder, trace->payload);
    struct pk_text_line line;
    pk_text_record_parse(trace->payload, &line);
    return line.kind == PK_LINE_RECORD ? pk_text_line_function(&line)
                                       : (struct pk_function_event){0};
}

const char *pk_trace_symbol(struct pk_trace_decoder *decoder, uint64_t address)
{
    const struct pk_kernel_view *kernel = &decoder->attachments.kernel;
    struct pk_traced_symbol symbol;
    return kernel->symbol(kernel->context, address, &symbol) ? symbol.name : NULL;
}

static struct pk_trace_columns columns_of(struct pk_trace_decoder *decoder,
                                          const struct pk_trace *trace)
{
    const struct pk_dictionary *dictionary = decoder->attachments.dictionary;
    return (struct pk_trace_columns){
        .labels = &decoder->labels,
        .scratch = &decoder->scratch,
        .thread = trace->thread,
        .comm = dictionary->strings[dictionary->threads[trace->thread].comm],
        .header = pk_event_header(trace->payload, decoder->attachments.abi),
        .cpu = trace->cpu,
        .time_ns = trace->time_ns,
        .nanoseconds = decoder->nanoseconds,
    };
}

static void print_call(const struct pk_trace_decoder *decoder, const struct pk_function_event *call,
                       struct pk_output *out)
{
    pk_print_duration_column(out, call->duration_ns, call->depth);
    if (call->kind != PK_FUNCTION_EXIT) {
        pk_print_function(out, &decoder->attachments.kernel, call->address);
        pk_output_text(out, call->kind == PK_FUNCTION_LEAF ? "();" : "() {");
    } else if (call->address) {
        pk_output_text(out, "} /* ");
        pk_print_function(out, &decoder->attachments.kernel, call->address);
        pk_output_text(out, " */");
    } else {
        pk_output_char(out, '}');
    }
}

void pk_trace_print_graph_line(struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                               const struct pk_function_event *call, struct pk_output *out)
{
    struct pk_trace_columns columns = columns_of(decoder, trace);
    pk_print_graph_columns(out, &columns);
    if (call->kind >= PK_FUNCTION_ENTRY) {
        print_call(decoder, call, out);
        return;
    }
    pk_print_duration_column(out, PK_NO_TIME, call->depth);
    pk_output_text(out, "/* ");
    print_event(decoder, trace->payload, true, out);
    pk_output_text(out, " */");
}

void pk_trace_print_record(struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                           struct pk_output *out)
{
    if (!(trace->flags & PK_TRACE_RAW)) {
        pk_output_bytes(out, trace->payload.data, pk_text_chomped(trace->payload).size);
        return;
    }
    struct pk_function_event call = raw_function(decoder, trace->payload);
    if (call.kind >= PK_FUNCTION_ENTRY) {
        pk_trace_print_graph_line(decoder, trace, &call, out);
        return;
    }
    struct pk_trace_columns columns = columns_of(decoder, trace);
    pk_print_flat_columns(out, &columns);
    print_event(decoder, trace->payload, true, out);
}

void pk_trace_print_message(struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                            struct pk_output *out)
{
    if (!(trace->flags & PK_TRACE_RAW)) {
        struct pk_text_line line;
        pk_text_record_parse(trace->payload, &line);
        pk_output_bytes(out, line.message.data, line.message.size);
        return;
    }
    struct pk_function_event call = raw_function(decoder, trace->payload);
    if (call.kind >= PK_FUNCTION_ENTRY)
        print_call(decoder, &call, out);
    else
        print_event(decoder, trace->payload, true, out);
}

void pk_trace_print_stripped_columns(struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                                     struct pk_output *out)
{
    struct pk_trace_columns columns = columns_of(decoder, trace);
    columns.header.tid = decoder->attachments.dictionary->threads[trace->thread].tid;
    pk_print_known_columns(out, &columns);
}

void pk_trace_print_stripped_message(const struct pk_run *run, const struct pk_trace *trace,
                                     struct pk_output *out)
{
    if (trace->event != PK_NO_EVENT) {
        const char *name = run->events[trace->event].name;
        const char *colon = strchr(name, ':');
        name = colon ? colon + 1 : name;
        pk_escape_plain(out, name, strlen(name));
        pk_output_text(out, ": ");
    }
    pk_output_text(out, "[stripped]");
}

static const struct pk_event_field *find_field(struct pk_trace_decoder *decoder,
                                               const struct pk_trace *trace, const char *name)
{
    const struct pk_event_format *format =
        pk_attachments_format(&decoder->attachments, trace->payload);
    return format ? pk_fields_find(&format->fields, pk_text_of(name)) : NULL;
}

bool pk_trace_text(struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                   const char *field, struct pk_bytes *text)
{
    if (!(trace->flags & PK_TRACE_RAW)) {
        struct pk_text_line line;
        pk_text_record_parse(trace->payload, &line);
        return pk_text_line_field(&line, field, text);
    }
    const struct pk_event_field *found = find_field(decoder, trace, field);
    if (!found || !found->is_text)
        return false;
    *text = pk_text_until_nul(pk_field_bytes(found, trace->payload, decoder->attachments.abi));
    return true;
}

bool pk_trace_number(struct pk_trace_decoder *decoder, const struct pk_trace *trace,
                     const char *field, int64_t *value)
{
    if (!(trace->flags & PK_TRACE_RAW)) {
        struct pk_bytes text = {0};
        pk_trace_text(decoder, trace, field, &text);
        struct pk_scanner scanner = pk_scanner_over(text);
        return pk_scanner_integer(&scanner, value);
    }
    const struct pk_event_field *found = find_field(decoder, trace, field);
    if (!found || found->shape != PK_SHAPE_SCALAR)
        return false;
    *value = (int64_t)pk_field_number(found, trace->payload, decoder->attachments.abi);
    return true;
}

bool pk_trace_has_format(struct pk_trace_decoder *decoder, struct pk_bytes payload)
{
    return payload.size && pk_attachments_format(&decoder->attachments, payload);
}
